import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def pytest_addoption(parser):
    parser.addoption("--all-pairs", action="store_true", help="Hold every learner and approximator to the contract.")


def pytest_generate_tests(metafunc):
    if "pair" in metafunc.fixturenames and metafunc.module.__name__.endswith("test_every_pair"):
        from advisor.trials.design import all_pairs
        from tests.support import covering_pairs

        metafunc.parametrize(
            "pair", all_pairs() if metafunc.config.option.all_pairs else covering_pairs(), ids="+".join
        )
