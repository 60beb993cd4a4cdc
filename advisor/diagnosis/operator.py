"""What only a log has: how the operator acted, as seen by a clone of it on episodes that the clone never saw."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from advisor.data.dataset import Dataset
from advisor.diagnosis import hidden_state
from advisor.diagnosis.evidence import Finding
from advisor.envs.actions import action_levels
from advisor.evaluation.estimates import actions_of, are_same
from advisor.kernels import DoubleTable, FloatTable
from advisor.learners.log_steps import Steps
from advisor.nn.regression import Regression, softmax
from advisor.policies.policy import Policy

_RARE, _RARE_OF_EVEN = 0.02, 0.1  # a probability, and a share of the even one
_FAR, _SAME = 0.99, 0.1  # a quantile of the operator's own distances from the clone; deviations
_VARIED, _PERSISTS, _EXPLAINS = 0.15, 0.4, 0.25
_FEWEST_STEPS, _MOST_LISTED = 200, 20


@dataclass(frozen=True)
class Operator:
    clone: Policy
    steps: Steps  # encoded as the clone's inputs are

    @cached_property
    def variety(self) -> float:
        """The share of steps on which it did not do what it usually does in that state."""
        is_usual = (
            are_same(self._log.actions, self._usual) if self.chooses else self._distances(self._log.actions) < _SAME
        )
        return float(1 - is_usual.mean())

    def unsupported(self, policy: Policy) -> float:
        """The share of steps on which the operator would hardly ever have done as the policy does."""
        actions = actions_of(policy, self._log)
        if not self.chooses:
            return float(
                (self._distances(actions) > max(np.quantile(self._distances(self._log.actions), _FAR), _SAME)).mean()
            )
        return float(((self._probabilities * self._one_hot(actions)).sum(axis=1) < self._least).mean())

    def profile(self, whole: Dataset) -> dict[str, Any]:
        rare = float((self._probabilities < self._least).mean()) if self.chooses else None
        return {"action_variety": self.variety, "rare_share": rare, "untried_actions": _untried(whole)}

    def findings(self) -> list[Finding]:
        """Signs that it acted on something that the observation lacks."""
        log, found = self._log, []
        if len(log) < _FEWEST_STEPS or self.variety < _VARIED:
            return []
        residuals = self._one_hot(log.actions) - self._probabilities if self.chooses else self._gaps(log.actions)
        for name, share in zip(log.other_names, _explained(residuals, log.others, self.steps.inputs), strict=True):
            if share > _EXPLAINS:
                evidence = (
                    f"The column {name} explains {share:.0%} of what the observation leaves open about the action."
                )
                remedy = "If it was known before the action was taken, add it with --column observation=..."
                found.append(Finding(hidden_state.KIND, name, evidence, remedy))
        if (correlation := _persistence(residuals, log)) > _PERSISTS:
            evidence = (
                f"Where the operator departs from its usual action, it departs the same way on the next step "
                f"(correlation {correlation:.2f}). It may have known something that the log lacks."
            )
            remedy = (
                "Ask what else was looked at, and add it. Until then, the effect of an action cannot be told from it."
            )
            found.append(Finding(hidden_state.KIND, "history", evidence, remedy))
        return found

    @property
    def _log(self) -> Dataset:
        return self.steps.log

    @property
    def chooses(self) -> bool:
        """Whether it has few actions, of which the clone gives the probabilities."""
        return self.clone.description.head.logged_actions is not None

    @property
    def _least(self) -> float:
        return min(_RARE, _RARE_OF_EVEN / self._probabilities.shape[1])

    @cached_property
    def _usual(self) -> DoubleTable:
        return actions_of(self.clone, self._log)

    @cached_property
    def _probabilities(self) -> FloatTable:
        model, grid = self.clone.actor.model, self.clone.description.head.grid
        logits = Regression(model.layout, model.weights, 256, np.random.default_rng(0)).outputs(self.steps.inputs)
        return softmax(logits - 1e4 * ~self._log.masks[:, grid[:, 0].astype(int)] if self._log.masks.size else logits)

    def _one_hot(self, actions: DoubleTable) -> Any:
        logged = self.clone.description.head.logged_actions
        assert logged is not None
        return np.transpose([are_same(actions, each[None]) for each in logged])

    def _gaps(self, actions: DoubleTable) -> DoubleTable:
        spread = self._log.actions.std(axis=0)
        return (actions - self._usual) / np.where(spread > 0, spread, 1)

    def _distances(self, actions: DoubleTable) -> Any:
        return np.sqrt((self._gaps(actions) ** 2).mean(axis=1))


def _untried(log: Dataset) -> list[Any] | None:
    """The first few. None unless the actions can be counted."""
    levels, space = action_levels(log.action_space), log.action_space
    if not levels.all() or math.prod(levels.tolist()) > len(log):
        return None
    taken = set(map(tuple, np.unique(log.actions[:: 1 + len(log) // 10**6], axis=0).tolist()))
    every = product(*(range(int(low), int(low) + count) for low, count in zip(space.low, levels, strict=True)))
    return [
        list(each) if len(each) > 1 else each[0] for each in islice((a for a in every if a not in taken), _MOST_LISTED)
    ]


def _explained(residuals: DoubleTable, others: DoubleTable, inputs: FloatTable) -> Any:
    """By each other column, once what the inputs say of it is taken out."""
    known = np.hstack([np.ones((len(inputs), 1)), inputs[:, :: 1 + 20 * inputs.shape[1] // len(inputs)]])
    others = np.nan_to_num(others.astype(float), posinf=0, neginf=0)
    left = others - known @ np.linalg.lstsq(known, others)[0]
    sizes = (left**2).sum(axis=0)
    shares = ((left.T @ residuals) ** 2).sum(axis=1) / np.maximum(sizes * (residuals**2).sum(), 1e-30)
    return np.where(sizes > 1e-6 * len(others) * others.var(axis=0) + 1e-20, shares, 0)


def _persistence(residuals: DoubleTable, log: Dataset) -> float:
    """Within episodes, since a log of several operators differs between them, and that is harmless."""
    means = np.transpose([np.bincount(log.pieces, part) for part in residuals.T]) / np.bincount(log.pieces)[:, None]
    centred, rows = residuals - means[log.pieces], np.flatnonzero(log.continues)
    return float((centred[rows] * centred[rows + 1]).sum() / max((centred[rows] ** 2).sum(), 1e-30))
