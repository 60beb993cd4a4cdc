"""The samples that all features share, and what is computed from them once."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metafeatures import regression
from metafeatures.branching import Branches, Fan, branch
from metafeatures.counting import Counts
from metafeatures.cues import Cue, find_cue
from metafeatures.notes import HIDDEN_STATE_GAIN
from metafeatures.protocol import Allowance, Array, Probeable
from metafeatures.relevance import Roles, find_roles
from metafeatures.walking import Walk, deviation, standardised

_WELL_COUNTED, _MOST_NOVELTY = 0.9, 0.2
_SPREAD_STEPS = 600


class UnmeasurableError(Exception):
    """Its message is the reason why a feature is missing."""


@dataclass
class Samples:
    walk: Walk
    action_levels: Array
    branches: Branches

    @classmethod
    def gather(cls, task: Probeable, walk: Walk, rng: np.random.Generator, allowance: Allowance) -> Samples:
        samples = cls(walk, task.action_levels, Branches())
        samples.branches = branch(task, walk, rng, allowance, samples.well_counted)
        return samples

    @property
    def fans(self) -> list[Fan]:
        return self.required(self.branches.fans)

    @property
    def rollouts(self) -> list[Array]:
        """In units of the largest reward among them."""
        rollouts = [each.rewards for each in self.required(self.branches.rollouts)]
        unit = max(np.abs(rewards).max() for rewards in rollouts) or 1
        return [rewards / unit for rewards in rollouts]

    def required[T](self, branched: list[T]) -> list[T]:
        if not branched:
            raise UnmeasurableError(self.branches.reason)
        return branched

    @cached_property
    def roles(self) -> Roles:
        cues = np.zeros(len(self.walk.span), bool)
        with suppress(UnmeasurableError):
            cues[list(self.cue.inputs)] = self.cue.gain > HIDDEN_STATE_GAIN
        return find_roles(self.walk, self.action_levels, self.branches, cues)

    @cached_property
    def relevant(self) -> Samples:
        """The same, without the inputs that do not matter."""
        kept = ~self.roles.irrelevant
        if kept.all():
            return self
        return Samples(self.walk.only(kept), self.action_levels, self.branches.only(kept))

    @cached_property
    def cue(self) -> Cue:
        if len(self.walk.rewards) < regression.FEWEST_STEPS:
            raise UnmeasurableError("the budget was too small to fit a model of one step")
        return find_cue(self.walk, self.action_levels)

    @cached_property
    def reward_deviation(self) -> float:
        return float(
            deviation(np.concatenate([self.walk.rewards, *(fan.rewards.ravel() for fan in self.branches.fans)]))
        )

    @cached_property
    def counts(self) -> Counts | None:
        return Counts.of(self.walk, self.action_levels)

    @cached_property
    def counted_entropies(self) -> tuple[Array, Array]:
        return self.counts.local_entropies() if self.counts else (np.zeros((0, 2)), np.zeros(0))

    @cached_property
    def counted_memory_gain(self) -> float | None:
        return self.counts.memory_gain() if self.counts else None

    @cached_property
    def well_counted(self) -> bool:
        """Whether the walk alone gives the entropy. Hidden state would pass for chance in it."""
        if not self.counts or self.counted_entropies[1].sum() < _WELL_COUNTED or self.counts.novelty() > _MOST_NOVELTY:
            return False
        return (self.counted_memory_gain or 0) <= HIDDEN_STATE_GAIN

    @cached_property
    def unexplained(self) -> regression.Unexplained:
        self._require_quantities()
        if (self.walk.span > 0).sum() > regression.MOST_INPUTS:
            raise UnmeasurableError(f"a model of one step is fitted for at most {regression.MOST_INPUTS} inputs")
        if len(self.walk.rewards) < max(regression.FEWEST_STEPS, 10 * int((self.walk.span > 0).sum())):
            raise UnmeasurableError("the budget was too small to fit a model of one step")
        return regression.fit_one_step(self.walk, self.action_levels, np.random.default_rng(0))

    @cached_property
    def spread_steps(self) -> tuple[Array, Array]:
        """The standardised observations before and after steps from all over the walk."""
        self._require_quantities()
        if len(self.walk.arrivals) < 20:
            raise UnmeasurableError("the budget allowed too few steps")
        arrivals = self.walk.arrivals[:: -(-len(self.walk.arrivals) // _SPREAD_STEPS)]
        both = standardised(self.walk.observations[np.concatenate([arrivals - 1, arrivals])])
        return both[: len(arrivals)], both[len(arrivals) :]

    def _require_quantities(self) -> None:
        walk = self.walk
        if not walk.span.any():
            raise UnmeasurableError("the observation never changed")
        if (walk.categorical & (walk.levels > 2))[walk.span > 0].all():
            raise UnmeasurableError("the observations are categories, which have no distances")
