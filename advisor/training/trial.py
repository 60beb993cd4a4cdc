"""One design trained on one task from one seed."""

import math
import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from advisor import watchdog
from advisor.approximators import APPROXIMATORS
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.envs.chunks import in_chunks
from advisor.envs.randomness import globals_restored
from advisor.envs.simulator import EPISODE, PAUSES, RUNNING, STATUS, Sim
from advisor.evaluation.goals import ONLINE, Goal, Point
from advisor.evaluation.scoring import Score
from advisor.evaluation.seeds import TRAINING, derive_seed
from advisor.evaluation.validating import better_form, value_error
from advisor.learners import LEARNERS
from advisor.learners.batch.collecting import next_fit
from advisor.learners.interface import Agent, Batch, LearnerConfig, OutOfTimeError, pausing
from advisor.policies.acting import Actor
from advisor.policies.description import Description
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import earned_in_all
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.given_rows import table_rows
from advisor.training.stability import DIVERGED, stability
from metafeatures import Allowance

_GRACE_SECONDS = 0.25  # by which training may overrun its time, to finish an episode


@dataclass(eq=False)
class Trial:
    """What it learns depends on its steps alone. Evaluating it, pausing it and moving it change nothing.

    The exception is a pause in the middle of an episode of a Python environment, which cuts that episode.
    """

    design: Design
    seed: int
    planned_steps: int
    goal: Goal = field(default_factory=Goal)
    steps: int = 0
    episodes: int = 0
    recent: float = -math.inf  # the mean return of the last stretch of training
    train_seconds: float = 0.0
    diverged: bool = False  # its numbers blew up, so it cannot go on
    episode_cuts: list[int] = field(default_factory=list)
    learning: tuple[Adapter, Agent] | None = None
    suspended: Any = None  # its environment, while it is paused
    validations: int = 0
    validation_steps: int = 0
    validation_seconds: float = 0.0  # of the last one
    latest: Score = field(default_factory=lambda: Score([]))
    curve: list[Point] = field(default_factory=list)
    best: Policy | None = None  # at the curve's highest point
    best_is_stochastic: bool = False
    fit_due: float = math.inf  # of a batch learner, as are these from its last fit:
    memory: Any = None
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)
    _sim: Sim | None = None

    def train(
        self,
        handle: EnvHandle,
        task: Task,
        allowance: Allowance,
        *,
        fitting: Allowance | None = None,
        to_episode_end: bool = False,
    ) -> None:
        """With `to_episode_end`, it stops at the last end of an episode that the allowance leaves room for.

        A batch learner's fit may use `fitting`, if that is given: a fit that is cut short is lost.
        """
        sim = self._sim = self._sim or self._take_environment(handle, task)
        if allowance.steps_left < np.inf:  # at once, since growing means copying, and untouched pages cost nothing
            self._reserve(int(min(allowance.steps_left, self.fit_due - self.steps)))
        rewards = self._reserve(0)[0].rewards
        episodes, earned = int(sim.clock[EPISODE]), earned_in_all(rewards)
        with suppress(OutOfTimeError):
            if to_episode_end and not handle.dynamics:
                self._advance_to_episode_end(handle, task, sim, allowance)
            else:
                self._advance(handle, task, sim, allowance, fitting or allowance)
        sim.clock[PAUSES] = False
        if begun := int(sim.clock[EPISODE]) - episodes:
            self.episodes, self.recent = self.episodes + begun, (earned_in_all(rewards) - earned) / begun
        self.diverged |= not np.isfinite(self._reserve(0)[1].model.weights).all()
        if self.diverged:
            self.learning = self._sim = None

    def pause(self, handle: EnvHandle) -> None:
        """Let go of the environment, so that something else may use it."""
        if self._sim:
            self.suspended, self._sim = handle.suspend(self._sim), None
            if self.suspended is None:
                self.cut_episode()

    def cut_episode(self) -> None:
        self.suspended = self._sim = None
        if self.steps not in (0, *self.episode_cuts[-1:]):
            self.episode_cuts.append(self.steps)

    @property
    def can_pause_unchanged(self) -> bool:
        return self._sim is None or self._sim.clock[STATUS] != RUNNING

    def validate(
        self, handle: EnvHandle, task: Task, policy: Policy, seed: int, episodes: int, allowance: Allowance
    ) -> None:
        """Add a point to the curve, for the policy as it is now or as it was."""
        self.validations, started = self.validations + 1, time.monotonic()
        if self.goal.objective == ONLINE:
            self.latest = Score([earned_in_all(policy.actor.adapter.rewards) / max(self.episodes, 1)])
        else:
            if self._sim and not handle.evaluates_apart(task):
                self.pause(handle)
            with globals_restored():
                policy, self.latest, steps = better_form(
                    handle, task, policy, self.goal, seed, episodes, allowance, self.recent
                )
            self.validation_steps += steps
        if (mean := self.latest.mean_return) is not None:
            norm, error = float(np.linalg.norm(policy.actor.model.weights.astype(float))), value_error(policy, task)
            self.curve.append(Point(policy.recipe.steps or 0, mean, self.latest.standard_error, norm, error))
        if not self.curve or mean == self.goal.score_of(self.curve):
            self.best, self.best_is_stochastic = policy, policy.stochastic
        self.validation_seconds = time.monotonic() - started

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
            episode_cuts=[cut for cut in self.episode_cuts if cut < steps],
            scales=task.interface.scales,
            stochastic=False,
        )
        actor = deepcopy(Actor(adapter, agent.model, agent.outputs))
        return Policy(Description.of(recipe, task.interface, actor), actor)

    def stability(self, task: Task | None) -> str:
        return stability(self.curve, self.diverged, task.random_objective if task else None, self.verdict)

    def begin(self, task: Task) -> tuple[Adapter, Agent]:
        design, example = self.design, task.counterexample
        adapter, config = self._configure(task, np.random.default_rng([self.seed, 2]))
        agent = LEARNERS[design.learner].build(config)
        if example and design.approximator == example.approximator:
            example.set_weights(agent.model.weights, agent.model.block)
        if LEARNERS[design.learner].refit:
            self.fit_due = next_fit(design.params, 0, self.planned_steps)
        return adapter, agent

    def _configure(self, task: Task, rng: np.random.Generator) -> tuple[Adapter, LearnerConfig]:
        design, behaviour = self.design, task.counterexample.behaviour if task.counterexample else None
        (adapter, inputs), approximator = design.build_adapter(task.interface), APPROXIMATORS[design.approximator]
        lengths = self.planned_steps, task.limit
        return adapter, LearnerConfig(design.params, approximator, inputs, adapter.decoder, rng, *lengths, behaviour)

    def _reserve(self, steps: int) -> tuple[Adapter, Agent]:
        assert self.learning
        self.learning = self.learning[0], LEARNERS[self.design.learner].reserve(self.learning[1], steps)
        return self.learning

    def _take_environment(self, handle: EnvHandle, task: Task) -> Sim:
        self.learning = self.learning or self.begin(task)
        if self.suspended is None:
            sim = handle.start(task, derive_seed(self.seed, TRAINING, self.steps))
        else:
            sim = handle.resume(task, self.suspended)
        LEARNERS[self.design.learner].kernels[0](sim, *self.learning, 0)  # the one call that has its types checked
        return sim

    def _advance_to_episode_end(self, handle: EnvHandle, task: Task, sim: Sim, allowance: Allowance) -> None:
        grace = min(_GRACE_SECONDS, allowance.seconds_left / 2)
        self._advance(handle, task, sim, allowance.share(0.5), allowance)
        episode_seconds = task.horizon * self.train_seconds / max(self.steps, 1)
        room = allowance.steps_left - task.horizon, allowance.seconds_left - episode_seconds
        self._advance(handle, task, sim, allowance.up_to(*room), allowance)
        sim.clock[PAUSES], steps = True, self.steps
        rest = Allowance(allowance.steps_left, allowance.seconds_left + grace)
        self._advance(handle, task, sim, rest, rest)
        allowance.spend(self.steps - steps)

    def _advance(self, handle: EnvHandle, task: Task, sim: Sim, allowance: Allowance, fitting: Allowance) -> None:
        run, started = LEARNERS[self.design.learner].kernels[0].compile(), time.perf_counter()

        def goes_on() -> bool:
            return not (self.diverged or (sim.clock[PAUSES] and sim.clock[STATUS] != RUNNING))

        def advance(steps: int) -> bool:
            self.diverged = not run(sim, *self._reserve(steps), steps)
            return goes_on()

        try:
            while not self.diverged and (self.steps == self.fit_due or (goes_on() and not allowance.exhausted)):
                if self.steps == self.fit_due:
                    self._refit(handle, task, fitting)
                else:
                    self.steps += in_chunks(sim, advance, allowance.up_to(self.fit_due - self.steps))
        finally:
            self.train_seconds += time.perf_counter() - started

    def _refit(self, handle: EnvHandle, task: Task, allowance: Allowance) -> None:
        """Whole or not at all, so that the clock cannot change what is learned from so many steps."""
        (adapter, agent), refit = self._reserve(0), LEARNERS[self.design.learner].refit
        if refit and agent.experience.added[0]:
            config = self._configure(task, np.random.default_rng([self.seed, 3, self.steps]))[1]
            with watchdog.watching(0):
                *_, last = refit(
                    Batch(
                        config,
                        agent,
                        self.memory,
                        pausing(allowance),
                        goes_on=True,
                        given=partial(table_rows, handle, adapter),
                    )
                )
                fit = last()
            self.learning, self.memory, self.verdict = (adapter, fit.agent), fit.memory, fit.verdict
            self.notes, self.diverged = [fit.note] if fit.note else [], fit.verdict == DIVERGED
        self.fit_due = next_fit(self.design.params, self.steps, self.planned_steps)
