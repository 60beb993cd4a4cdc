"""The winning policy as an MLflow model. It is logged as code and arrays, so it holds no pickle."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy from mlflow import MlflowException
lazy from mlflow.entities import LoggedModelOutput
lazy from mlflow.models import Model
lazy from mlflow.pyfunc import save_model

NAME = "policy"
_OURS = ("MLmodel", "artifacts", "conda.yaml", "policy_model.py", "python_env.yaml", "requirements.txt")


def log_policy(client: Any, run: Any, policy: Path) -> None:
    """Through the client, since MLflow's own `log_model` would change the user's active run and environment."""
    model = _logged_model(client, run)
    with tempfile.TemporaryDirectory() as folder:
        save_model(
            folder,
            mlflow_model=Model(model.artifact_location, run.run_id, model_id=model.model_id)
            if model
            else Model(NAME, run.run_id),
            python_model=str(Path(__file__).with_name("policy_model.py")),
            artifacts={NAME: str(policy)},
            pip_requirements=[f"rl-advisor>={version('rl-advisor')}"],
        )
        for path in Path(folder).iterdir():  # MLflow adds files from the working directory, and names of variables
            if path.name not in _OURS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        if model:
            client.log_model_artifacts(model.model_id, folder)
            client.finalize_logged_model(model.model_id, "READY")
        else:
            client.log_artifacts(run.run_id, folder, NAME)


def _logged_model(client: Any, run: Any) -> Any:
    """None on a server from before MLflow 3, where a model is a folder among the run's artifacts."""
    if (outputs := client.get_run(run.run_id).outputs) and outputs.model_outputs:  # of a try that failed halfway
        return client.get_logged_model(outputs.model_outputs[0].model_id)
    try:
        model = client.create_logged_model(run.experiment_id, name=NAME, source_run_id=run.run_id)
    except MlflowException as error:
        if error.get_http_status_code() not in (404, 405) and "404" not in str(error):
            raise
        return None
    client.log_outputs(run.run_id, [LoggedModelOutput(model.model_id, step=0)])
    return model
