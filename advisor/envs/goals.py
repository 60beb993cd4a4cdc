"""A goal environment's own judgement of goals that it did not set."""

from typing import Any

import numpy as np

from advisor.envs.blame import users_code
from advisor.envs.host import Host, layers
from advisor.envs.structure import DESIRED, goal_coordinates, method_of
from advisor.kernels import Doubles, DoubleTable

_COMPARED_ROWS = 3


class GoalJudge:
    def __init__(self, host: Host) -> None:
        coordinates = goal_coordinates(host.observations)
        assert coordinates
        self.achieved, self.desired = (each.ravel() for each in coordinates)
        self._part = next(part for part in host.observations.parts if part.path == [DESIRED])
        self._methods = {name: method_of(layers(host.env), f"compute_{name}") for name in ("reward", "terminated")}
        self._takes_batches = dict.fromkeys(self._methods, True)

    def rewards(self, achieved: DoubleTable, desired: DoubleTable, infos: list[Any]) -> Doubles:
        return self._compute("reward", achieved, desired, infos)

    def terminations(self, achieved: DoubleTable, desired: DoubleTable, infos: list[Any]) -> np.ndarray | None:
        """None if the environment does not say."""
        return self._compute("terminated", achieved, desired, infos) != 0 if self._methods["terminated"] else None

    def _compute(self, name: str, achieved: DoubleTable, desired: DoubleTable, infos: list[Any]) -> Doubles:
        """In one call, for as long as that agrees with calls on single rows."""
        method, count = self._methods[name], len(infos)
        pairs = [each.reshape(-1, *self._part.shape).astype(self._part.dtype) for each in (achieved, desired)]

        def singly(rows: Any) -> Doubles:
            with users_code(f"in compute_{name}"):
                return np.array([method(pairs[0][row], pairs[1][row], infos[row]) for row in rows], float).ravel()

        if self._takes_batches[name]:
            compared = np.linspace(0, count - 1, _COMPARED_ROWS).astype(int)
            try:
                answer = np.asarray(method(*pairs, np.array(infos, object)), float).ravel()
            except Exception:  # it may fail in any way on what it was not written for
                answer = np.zeros(0)
            if len(answer) == count and np.allclose(answer[compared], singly(compared)):
                return answer
            self._takes_batches[name] = False
        return singly(range(count))
