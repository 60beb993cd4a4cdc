"""MLflow stores this file with a policy, and runs it to load the model."""

from typing import Any

import numpy as np
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import advisor


class PolicyModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.policy = advisor.load(context.artifacts["policy"])

    # MLflow reads the annotations, and this one makes it pass on any input as it is.
    def predict(self, context: Any, model_input: np.ndarray, params: Any = None) -> np.ndarray:
        """An action for each row. To a policy with memory, the rows are the steps of one episode."""
        actions, state = [], None
        for observation in model_input.to_numpy() if hasattr(model_input, "to_numpy") else model_input:
            action, state = self.policy.predict(observation, state)
            actions.append(action)
        return np.array(actions, dtype=None if self.policy.interface.actions.nesting == 0 else object)


set_model(PolicyModel())
