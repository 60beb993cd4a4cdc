"""One design trained on one task from one seed."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from advisor import watchdog
from advisor.adapters.adapter import Adapter
from advisor.adapters.scaling import earned_in_all
from advisor.approximators import APPROXIMATORS
from advisor.learners import LEARNERS
from advisor.learners.batch import next_fit
from advisor.learners.interface import Agent, Batch, Blueprint, OutOfTimeError, pausing
from advisor.tasks.simulator import EPISODE, Sim
from advisor.trials.acting import Actor, in_chunks
from advisor.trials.design import Design
from advisor.trials.given_rows import table_rows
from advisor.trials.goals import ONLINE, Goal
from advisor.trials.policy import Policy
from advisor.trials.recipe import Recipe
from advisor.trials.scoring import Score
from advisor.trials.stability import DIVERGED, Point, stability
from advisor.trials.task import Bench, Task
from advisor.trials.validating import better_form, value_error
from metafeatures import Allowance

TRAINING, VALIDATION, PLAYOFF, SCORING, TRIAL = range(5)
_OFTEN_SECONDS = 5.0


def derive_seed(seed: int, purpose: int, index: int = 0) -> int:
    """Independent streams, so that no episode both chooses a policy and scores it."""
    return int(np.random.SeedSequence(seed, spawn_key=(purpose, index)).generate_state(1)[0] >> 1)


@dataclass(eq=False)
class Trial:
    """Between calls of `train` it can move to another process, and so each call starts a new episode."""

    design: Design
    seed: int
    planned_steps: int
    goal: Goal = field(default_factory=Goal)
    steps: int = 0
    episodes: int = 0
    recent: float = -math.inf  # the mean return of the last stretch of training
    validation_seconds: float = 0.0  # of the last one
    latest: Score = field(default_factory=lambda: Score([]))
    validation_steps: int = 0
    train_seconds: float = 0.0
    diverged: bool = False  # its numbers blew up, so it cannot go on
    random_return: float | None = None
    checkpoints: list[int] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)
    best: Policy | None = None  # at the curve's highest point
    learning: tuple[Adapter, Agent] | None = None
    fit_due: float = math.inf  # of a batch learner, as are these from its last fit:
    memory: Any = None
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)

    def train(
        self,
        bench: Bench,
        task: Task,
        allowance: Allowance,
        parts: int = 1,
        between: Callable[[], object] = str,
        often: Callable[[], object] = str,
    ) -> None:
        """`between` is called after each of so many equal parts, and `often` by the clock. Neither disturbs it."""
        self.learning = self.learning or self.begin(task)
        sim, before = bench.start(task, derive_seed(self.seed, TRAINING, self.steps)), self.steps
        if allowance.steps_left < np.inf:  # at once, since growing means copying, and untouched pages cost nothing
            self._reserve(int(min(allowance.steps_left, self.fit_due - self.steps)))
        LEARNERS[self.design.learner].kernels[0](sim, *self.learning, 0)  # the one call that has its types checked
        for parts_left in range(parts, 0, -1):
            self._advance(bench, task, sim, allowance.share(1 / parts_left), allowance, often)
            if self.diverged:
                break
            between()
        if self.steps > before:
            self.checkpoints.append(self.steps)

    def validate(
        self, bench: Bench, task: Task, policy: Policy, seed: int, episodes: int, allowance: Allowance
    ) -> None:
        """Add a point to the curve, for the policy as it is now or as it was."""
        if self.goal.objective == ONLINE:
            self.latest = Score([earned_in_all(policy.actor.adapter.rewards) / max(self.episodes, 1)])
        else:
            policy, self.latest, steps = better_form(
                bench, task, policy, self.goal, seed, episodes, allowance, self.recent
            )
            self.validation_steps += steps
        if (mean := self.latest.mean_return) is not None:
            norm, error = float(np.linalg.norm(policy.actor.model.weights.astype(float))), value_error(policy, task)
            self.curve.append(Point(policy.recipe.steps or 0, mean, self.latest.standard_error, norm, error))
        if not self.curve or mean == self.peak:
            self.best = policy

    def policy(self, task: Task) -> Policy:
        """A copy of the policy as it is now."""
        assert self.learning
        adapter, agent = self.learning
        steps = self.steps - (self.steps == self.fit_due)  # the last step would bring a fit that has not been made
        recipe = Recipe(
            self.design,
            episode_limit=task.limit,
            seed=self.seed,
            steps=steps,
            planned_steps=self.planned_steps,
            checkpoints=[checkpoint for checkpoint in self.checkpoints if checkpoint < steps],
            scales=task.interface.scales,
            stochastic=False,
        )
        return Policy(recipe, task.interface, deepcopy(Actor(adapter, agent.model, agent.outputs)))

    @property
    def peak(self) -> float:
        """What was earned while learning counts only in full."""
        points = self.curve[-1:] if self.goal.objective == ONLINE else self.curve
        return max((point.mean_return for point in points), default=-np.inf)

    @property
    def is_over(self) -> bool:
        return self.diverged or self.steps == self.goal.online_steps

    @property
    def reached_target(self) -> bool:
        """With a margin, since a search looks often."""
        if self.goal.target is None or not self.curve or self.steps < (self.goal.online_steps or 0):
            return False
        return self.curve[-1].mean_return - 2 * self.curve[-1].standard_error >= self.goal.target

    @property
    def merit(self) -> float:
        """What designs are compared by: the peak alone rewards luck, and the late mean alone punishes one dip."""
        if self.diverged or not self.curve:
            return -np.inf
        if self.goal.objective == ONLINE:
            return self.peak
        return (self.peak + fmean(point.mean_return for point in self.curve[-2:])) / 2

    @property
    def stability(self) -> str:
        return stability(self.curve, self.diverged, self.random_return, self.verdict)

    def begin(self, task: Task) -> tuple[Adapter, Agent]:
        design, example, self.random_return = self.design, task.counterexample, task.random_objective
        adapter, plan = self._plan(task, np.random.default_rng([self.seed, 2]))
        agent = LEARNERS[design.learner].build(plan)
        if example and design.approximator == example.approximator:
            example.set_weights(agent.model.weights, agent.model.block)
        if LEARNERS[design.learner].refit:
            self.fit_due = next_fit(design.params, 0, self.planned_steps)
        return adapter, agent

    def _plan(self, task: Task, rng: np.random.Generator) -> tuple[Adapter, Blueprint]:
        design, behaviour = self.design, task.counterexample.behaviour if task.counterexample else None
        (adapter, inputs), approximator = design.build_adapter(task.interface), APPROXIMATORS[design.approximator]
        lengths = self.planned_steps, task.limit
        return adapter, Blueprint(design.params, approximator, inputs, adapter.decoder, rng, *lengths, behaviour)

    def _reserve(self, steps: int) -> tuple[Adapter, Agent]:
        assert self.learning
        self.learning = self.learning[0], LEARNERS[self.design.learner].reserve(self.learning[1], steps)
        return self.learning

    def _advance(
        self, bench: Bench, task: Task, sim: Sim, allowance: Allowance, whole: Allowance, often: Callable[[], object]
    ) -> None:
        run = LEARNERS[self.design.learner].kernels[0].compile()

        def advance(steps: int) -> bool:
            self.diverged = not run(sim, *self._reserve(steps), steps)
            return not self.diverged

        rewards, started = self._reserve(0)[0].rewards, time.perf_counter()
        episodes, earned = int(sim.clock[EPISODE]), earned_in_all(rewards)
        with suppress(OutOfTimeError):
            while not self.diverged and (self.steps == self.fit_due or not allowance.exhausted):
                if self.steps == self.fit_due:
                    self._refit(bench, task, whole)
                else:
                    self.steps += in_chunks(sim, advance, allowance.up_to(self.fit_due - self.steps, _OFTEN_SECONDS))
                    often()
        self.train_seconds += time.perf_counter() - started
        if begun := int(sim.clock[EPISODE]) - episodes:
            self.episodes, self.recent = self.episodes + begun, (earned_in_all(rewards) - earned) / begun
        self.diverged |= not np.isfinite(self._reserve(0)[1].model.weights).all()
        self.learning = None if self.diverged else self.learning

    def _refit(self, bench: Bench, task: Task, allowance: Allowance) -> None:
        """Whole or not at all, so that the clock cannot change what is learned from so many steps."""
        (adapter, agent), refit = self._reserve(0), LEARNERS[self.design.learner].refit
        if refit and agent.experience.added[0]:
            plan = self._plan(task, np.random.default_rng([self.seed, 3, self.steps]))[1]
            with watchdog.watching(0):
                *_, last = refit(
                    Batch(plan, agent, self.memory, pausing(allowance), True, partial(table_rows, bench, adapter))
                )
                fit = last()
            self.learning, self.memory, self.verdict = (adapter, fit.agent), fit.memory, fit.verdict
            self.notes, self.diverged = [fit.note] * bool(fit.note), fit.verdict == DIVERGED
        self.fit_due = next_fit(self.design.params, self.steps, self.planned_steps)
