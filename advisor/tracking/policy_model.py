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
        """An action for each row. To a policy with memory, the rows are the steps of one episode.

        With masks, the input is {"observations": rows, "action_masks": rows}.
        """
        rows: Any = model_input
        masks = None
        if isinstance(rows, dict) and "observations" in rows:
            rows, masks = rows["observations"], rows.get("action_masks")
        actions, state = [], None
        for place, observation in enumerate(rows.to_numpy() if hasattr(rows, "to_numpy") else rows):
            action, state = self.policy.predict(
                observation, state, action_masks=None if masks is None else masks[place]
            )
            actions.append(action)
        return np.array(actions, dtype=None if self.policy.interface.actions.nesting == 0 else object)


set_model(PolicyModel())
