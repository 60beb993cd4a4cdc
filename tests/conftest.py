import gc
import os
import pkgutil
import shutil
from importlib import import_module

import pytest
from hypothesis import settings
lazy from mlflow import MlflowClient

from advisor.execution import YOUNG_OBJECTS
from advisor.execution.workers import Workers
from tests import support

COMPILED = ("approximators", "envs", "evaluation", "learners", "nn", "policies", "prediction", "suite", "training")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
gc.set_threshold(YOUNG_OBJECTS)


@pytest.fixture(autouse=True, scope="session")
def share_of_the_compiling():
    """With an empty cache, each of xdist's workers would otherwise compile the same kernels at the same time."""
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        import advisor
        from advisor.kernels import Kernel

        names = [module.name for module in pkgutil.walk_packages(advisor.__path__, "advisor.")]
        modules = [import_module(name) for name in names if name.split(".")[1] in COMPILED]
        kernels = [
            value
            for module in modules
            for value in vars(module).values()
            if isinstance(value, Kernel) and value.function.__module__ == module.__name__
        ]
        for each in kernels[int(worker.removeprefix("gw")) :: int(os.environ["PYTEST_XDIST_WORKER_COUNT"])]:
            each.compile()


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture(autouse=True)
def workers_in_this_process(request, monkeypatch):
    """Starting a process takes seconds, and under a budget of steps it changes no result. So only end_to_end does."""
    if request.path.parent.name != "end_to_end":
        start = Workers.__init__

        def start_here(self, count, cluster=None):
            start(self, 0)
            self.count = count or 1

        monkeypatch.setattr(Workers, "__init__", start_here)
        monkeypatch.setattr(support, "run_command", support.run_here)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    MlflowClient(f"sqlite:///{(path := tmp_path_factory.mktemp('store') / 'mlflow.db')}")
    return path


@pytest.fixture
def ready_store(empty_store):
    """Copying one is far quicker than making one."""
    shutil.copy(empty_store, "mlflow.db")


def pytest_addoption(parser):
    parser.addoption("--all-pairs", action="store_true", help="Hold every learner and approximator to the contract.")


def pytest_generate_tests(metafunc):
    if "pair" in metafunc.fixturenames and metafunc.module.__name__.endswith("test_every_pair"):
        from advisor.designs.design import all_pairs
        from tests.support import covering_pairs

        metafunc.parametrize(
            "pair", all_pairs() if metafunc.config.option.all_pairs else covering_pairs(), ids="+".join
        )
