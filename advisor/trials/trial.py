"""One design trained on one task from one seed."""

import time
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from advisor.adapters.adapter import Adapter
from advisor.approximators import APPROXIMATORS
from advisor.learners import LEARNERS
from advisor.learners.interface import Agent, Blueprint
from advisor.trials.acting import Actor, in_chunks, play
from advisor.trials.design import Design
from advisor.trials.policy import Policy, adapter_for
from advisor.trials.recipe import Recipe
from advisor.trials.task import Bench, Task
from metafeatures import Allowance

TRAINING, VALIDATION, PLAYOFF, SCORING, TRIAL = range(5)


def derive_seed(seed: int, purpose: int, index: int = 0) -> int:
    """Independent streams, so that no episode both chooses a policy and scores it."""
    return int(np.random.SeedSequence(seed, spawn_key=(purpose, index)).generate_state(1)[0] >> 1)


class Point(NamedTuple):
    steps: int
    mean_return: float


@dataclass(eq=False)
class Trial:
    """Between calls of `train` it can move to another process, and so each call starts a new episode."""

    design: Design
    seed: int
    planned_steps: int
    steps: int = 0
    validation_steps: int = 0
    train_seconds: float = 0.0
    diverged: bool = False
    checkpoints: list[int] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)
    best: Policy | None = None  # at the curve's highest point
    learning: tuple[Adapter, Agent] | None = None

    def train(self, bench: Bench, task: Task, allowance: Allowance) -> None:
        learner = LEARNERS[self.design.learner]
        adapter, agent = self.learning or self._begin(task)
        sim, run = bench.start(task, derive_seed(self.seed, TRAINING, self.steps)), learner.kernels[0]
        run(sim, adapter, agent, 0)  # the one call that has its types checked
        run_unchecked = run.compile()
        if allowance.steps_left < np.inf:  # at once, since growing means copying, and untouched pages cost nothing
            agent = learner.reserve(agent, int(allowance.steps_left))

        def advance(steps: int) -> bool:
            nonlocal agent
            agent = learner.reserve(agent, steps)
            self.diverged = not run_unchecked(sim, adapter, agent, steps)
            return not self.diverged

        started = time.perf_counter()
        taken = in_chunks(sim, advance, allowance)
        self.train_seconds += time.perf_counter() - started
        self.diverged |= not np.isfinite(agent.model.weights).all()
        self.learning = None if self.diverged else (adapter, agent)
        if taken:
            self.steps += taken
            self.checkpoints.append(self.steps)

    def validate(self, bench: Bench, task: Task, seed: int, episodes: int, allowance: Allowance) -> None:
        policy = self.policy(task)
        played = play(bench.start(task, seed), policy.actor, episodes, allowance)
        self.validation_steps += played.steps
        if len(played.returns):
            self.curve.append(Point(self.steps, float(played.returns.mean())))
        if not self.curve or (self.curve[-1].steps == self.steps and self.curve[-1].mean_return == self.peak):
            self.best = policy

    def policy(self, task: Task) -> Policy:
        """A copy of the policy as it is now."""
        assert self.learning
        adapter, agent = self.learning
        recipe = Recipe(
            self.design,
            max_episode_steps=task.limit,
            seed=self.seed,
            steps=self.steps,
            planned_steps=self.planned_steps,
            checkpoints=self.checkpoints[:-1],
            scales=task.interface.scales,
        )
        return Policy(recipe, task.interface, deepcopy(Actor(adapter, agent.model, agent.outputs)))

    @property
    def peak(self) -> float:
        return max((point.mean_return for point in self.curve), default=-np.inf)

    @property
    def merit(self) -> float:
        """What designs are compared by: the peak alone rewards luck, and the late mean alone punishes one dip."""
        if self.diverged or not self.curve:
            return -np.inf
        return (self.peak + float(np.mean([point.mean_return for point in self.curve[-2:]]))) / 2

    def _begin(self, task: Task) -> tuple[Adapter, Agent]:
        design = self.design
        adapter, inputs = adapter_for(design, task.interface)
        rng, approximator = np.random.default_rng([self.seed, 2]), APPROXIMATORS[design.approximator]
        plan = Blueprint(design.params, approximator, inputs, adapter.decoder, rng, self.planned_steps)
        return adapter, LEARNERS[design.learner].build(plan)
