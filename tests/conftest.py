import os
import pkgutil
from importlib import import_module

import pytest
from hypothesis import settings

COMPILED = ("approximators", "learners", "suite", "tasks", "trials")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def share_of_the_compiling():
    """With an empty cache, each of xdist's workers would otherwise compile the same kernels at the same time."""
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        import advisor
        from advisor.kernels import Kernel

        names = [module.name for module in pkgutil.walk_packages(advisor.__path__, "advisor.")]
        modules = [import_module(name) for name in names if name.split(".")[1] in COMPILED]
        for module in modules[int(worker.removeprefix("gw")) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])]:
            for value in list(vars(module).values()):
                if isinstance(value, Kernel) and value.function.__module__ == module.__name__:
                    value.compile()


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
