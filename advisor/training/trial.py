"""One design trained on one task from one seed."""

import math
import time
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
from advisor.envs.simulator import PAUSES, RUNNING, STATUS
from advisor.evaluation.goals import ONLINE, Goal, Point
from advisor.evaluation.scoring import Score
from advisor.evaluation.seeds import TRAINING, derive_seed
from advisor.evaluation.validating import better_form, is_no_better_than_random, value_error
from advisor.kernels import DoubleTable
from advisor.learners import LEARNERS
from advisor.learners.batch.collecting import next_fit
from advisor.learners.deep.collecting import share_of
from advisor.learners.interface import Agent, Batch, LearnerConfig, OutOfTimeError, pausing
from advisor.learners.team import ALONE, Team, TeamEndedError
from advisor.policies.acting import Actor
from advisor.policies.description import Description
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import Adapter, keeping_steady
from advisor.preprocessing.scaling import earned_in_all
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.given_rows import table_rows
from advisor.training.imitation import can_imitate, imitate, lessons_from
from advisor.training.lagrange import Pricing, new_prices
from advisor.training.stability import DIVERGED, stability
from advisor.training.streams import Streams
from metafeatures import Allowance

_GRACE_SECONDS = 0.25  # by which training may overrun its time, to finish an episode
_ONE_INSTANCE = "There can be no further instance of the environment, so one stood in for all of n_envs."


@dataclass(eq=False)
class Trial:
    """What it learns depends on its steps alone. Evaluating it, pausing it and moving it change nothing.

    The exception is a pause in the middle of an episode of a Python environment, or with several environments or
    workers, which cuts the episodes.
    """

    design: Design
    seed: int
    planned_steps: int
    goal: Goal = field(default_factory=Goal)
    by_clock: bool = False  # whether its budget is one of time
    steps: int = 0
    episodes: int = 0
    recent: float = -math.inf  # the mean return of the last stretch of training
    train_seconds: float = 0.0
    diverged: bool = False  # its numbers blew up, so it cannot go on
    episode_cuts: list[int] = field(default_factory=list)
    workers: list[list[int]] = field(default_factory=list)  # each step at which their number changed, and that number
    team: Team = ALONE
    learning: tuple[Adapter, Agent] | None = None
    suspended: Any = None  # its environment, while it is paused
    validations: int = 0
    validation_steps: int = 0
    validation_seconds: float = 0.0  # of the last one
    latest: Score = field(default_factory=lambda: Score([]))
    curve: list[Point] = field(default_factory=list)
    best: Policy | None = None  # at the curve's highest point
    best_is_stochastic: bool = False
    greedy_was_stuck: bool = False  # at the last validation
    fit_due: float = math.inf  # of a batch learner, as are these from its last fit:
    memory: Any = None
    verdict: str | None = None
    notes: list[str] = field(default_factory=list)
    prices: DoubleTable | None = None  # of what the user has limited
    has_imitated: bool = False
    _streams: Streams | None = None
    _team_owner: object = None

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
        streams = self._streams = self._streams or self._take_environments(handle, task)
        if allowance.steps_left < np.inf:  # at once, since growing means copying, and untouched pages cost nothing
            self._with_room(int(min(allowance.steps_left, self.fit_due - self.steps)))
        rewards = self._learning[0].rewards
        episodes, earned = streams.episodes, earned_in_all(rewards)
        try:
            if to_episode_end and self._is_single and not handle.dynamics:
                self._advance_to_episode_end(handle, task, streams, allowance)
            else:
                self._advance(handle, task, streams, allowance, fitting or allowance)
        except OutOfTimeError:
            pass
        except TeamEndedError:  # another worker's numbers blew up. Whoever started them reports any other cause
            self.diverged = True
        streams.sims[0].clock[PAUSES] = False
        if begun := streams.episodes - episodes:
            self.episodes, self.recent = self.episodes + begun, (earned_in_all(rewards) - earned) / begun
        self.diverged |= not np.isfinite(self._learning[1].model.weights).all()
        if self.diverged:
            self.learning = self._streams = None

    def take_lessons(self, handle: EnvHandle, task: Task) -> int:
        """Once, if there is a start that it can imitate. Return the steps taken, which count as validation's."""
        if self.has_imitated or handle.env_spec.start is None or not can_imitate(self.design):
            return 0
        self.learning, self.has_imitated = self.learning or self.begin(task), True
        with globals_restored():
            lessons = lessons_from(handle, task, derive_seed(self.seed, TRAINING, 2**40), self.planned_steps)
        with watchdog.watching(0):
            imitate(*self.learning, lessons)
        self.validation_steps += (steps := sum(map(len, lessons.episodes)))
        return steps

    def pause(self, handle: EnvHandle) -> None:
        """Let go of the environment, so that something else may use it."""
        if self._streams:
            self.suspended, self._streams = handle.suspend(self._streams.sims[0]) if self._is_single else None, None
            if self.suspended is None:
                self.cut_episode()

    def cut_episode(self) -> None:
        self.suspended = self._streams = None
        if self.steps not in (0, *self.episode_cuts[-1:]):
            self.episode_cuts.append(self.steps)

    def can_pause_unchanged(self, handle: EnvHandle) -> bool:
        if self._streams is None:
            return True
        return self._is_single and bool(handle.dynamics or self._streams.sims[0].clock[STATUS] != RUNNING)

    def join(self, team: Team, owner: object = None) -> None:
        """Go on as one of this team. A rollout that is not complete is dropped.

        A team knows its `idle` function only by an id, so the function's `owner` must live as long.
        """
        self._team_owner = owner
        (adapter, agent), join = self._learning, LEARNERS[self.design.learner].join
        assert join
        self.cut_episode()
        self.learning, self.team = (adapter, join(agent, self.design.params, team)), team
        self.workers = [change for change in self.workers if change[0] < self.steps]
        if team.size != (self.workers[-1][1] if self.workers else 1):
            self.workers.append([self.steps, team.size])

    def validate(
        self, handle: EnvHandle, task: Task, policy: Policy, seed: int, episodes: int, allowance: Allowance
    ) -> None:
        """Add a point to the curve, for the policy as it is now or as it was."""
        self.validations, started = self.validations + 1, time.monotonic()
        if self.goal.objective == ONLINE:
            self.latest = Score([earned_in_all(policy.actor.adapter.rewards) / max(self.episodes, 1)])
        else:
            if self._streams and not handle.evaluates_apart(task):
                self.pause(handle)
            with globals_restored():
                policy, self.latest, steps = better_form(
                    handle,
                    task,
                    policy,
                    self.goal,
                    seed,
                    episodes,
                    allowance,
                    self.recent,
                    only_sampled=self.greedy_was_stuck,
                )
            self.validation_steps += steps
            # It may have used up the allowance, so the other form has the next validation to itself.
            lags = self.latest.mean_return is None or self.latest.mean_return < self.recent
            is_stuck = lags and is_no_better_than_random(task, self.latest) and math.isfinite(self.recent)
            self.greedy_was_stuck = is_stuck and any(policy.randomness) and not policy.stochastic
        if (mean := self.latest.mean_return) is not None:
            norm, error = float(np.linalg.norm(policy.actor.model.weights.astype(float))), value_error(policy, task)
            self.curve.append(Point(policy.recipe.steps or 0, mean, self.latest.standard_error, norm, error))
        if not self.curve or mean == self.goal.score_of(self.curve):
            self.best, self.best_is_stochastic = policy, policy.stochastic
        self.validation_seconds = time.monotonic() - started

    def policy(self, task: Task) -> Policy:
        """A copy of the policy as it is now."""
        adapter, agent = self._learning
        measured = LEARNERS[self.design.learner].measured_params(agent, self.design.params)
        steps = self.steps - (self.steps == self.fit_due)  # the last step would bring a fit that has not been made
        recipe = Recipe(
            self.design.with_params(measured) if measured else self.design,
            episode_limit=task.limit,
            seed=self.seed,
            steps=steps,
            planned_steps=self.planned_steps,
            episode_cuts=[cut for cut in self.episode_cuts if cut < steps],
            workers=[change for change in self.workers if change[0] < steps],
            scales=task.interface.scales,
            stochastic=False,
        )
        actor = deepcopy(Actor(adapter._replace(keeps_steady=False), agent.model, agent.outputs))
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
        if "n_envs" in design.params:
            adapter = keeping_steady(adapter)
        rest = self.planned_steps, task.limit, behaviour, task.step_seconds if self.by_clock else None
        return adapter, LearnerConfig(design.params, approximator, inputs, adapter.decoder, rng, *rest)

    @property
    def _learning(self) -> tuple[Adapter, Agent]:
        assert self.learning
        return self.learning

    @property
    def _is_single(self) -> bool:
        return self.team.size == 1 and self.design.params.get("n_envs", 1) == 1

    def _with_room(self, steps: int) -> Agent:
        adapter, agent = self._learning
        self.learning = adapter, LEARNERS[self.design.learner].reserve(agent, steps)
        return self.learning[1]

    def _take_environments(self, handle: EnvHandle, task: Task) -> Streams:
        adapter, agent = self.learning = self.learning or self.begin(task)
        self.take_lessons(handle, task)
        count, seed = (
            share_of(self.design.params.get("n_envs", 1), self.team),
            derive_seed(self.seed, TRAINING, self.steps),
        )
        places = range(self.team.rank * count, (self.team.rank + 1) * count)
        if self.suspended is None:
            sims = handle.start_several(
                task, [derive_seed(seed, TRAINING, place) if place else seed for place in places]
            )
        else:
            sims = [handle.resume(task, self.suspended)]
        if len(sims) < count:
            self.notes = [_ONE_INSTANCE]
        streams = Streams(sims, adapter, self.team)
        if copies := self.design.params.get("hindsight"):
            streams.relabel_goals(handle.training_hosts(task, len(sims)), copies)
        if limits := handle.env_spec.limits:
            self.prices = new_prices(limits) if self.prices is None else self.prices
            hosts = handle.training_hosts(task, len(sims))
            streams.pricings = [Pricing(host, limits, self.prices, self.planned_steps) for host in hosts]
        LEARNERS[self.design.learner].kernels[0](sims[0], adapter, agent, 0)  # the one call that has its types checked
        return streams

    def _advance_to_episode_end(self, handle: EnvHandle, task: Task, streams: Streams, allowance: Allowance) -> None:
        grace = min(_GRACE_SECONDS, allowance.seconds_left / 2)
        self._advance(handle, task, streams, allowance.share(0.5), allowance)
        episode_seconds = task.horizon * self.train_seconds / max(self.steps, 1)
        room = allowance.steps_left - task.horizon, allowance.seconds_left - episode_seconds
        self._advance(handle, task, streams, allowance.up_to(*room), allowance)
        streams.sims[0].clock[PAUSES], steps = True, self.steps
        rest = Allowance(allowance.steps_left, allowance.seconds_left + grace)
        self._advance(handle, task, streams, rest, rest)
        allowance.spend(self.steps - steps)

    def _advance(
        self, handle: EnvHandle, task: Task, streams: Streams, allowance: Allowance, fitting: Allowance
    ) -> None:
        run, started = LEARNERS[self.design.learner].kernels[0].compile(), time.perf_counter()
        clock = streams.sims[0].clock

        def goes_on() -> bool:
            return not (self.diverged or (clock[PAUSES] and clock[STATUS] != RUNNING))

        def advance(steps: int) -> bool:
            self.diverged = not streams.advance(run, self._with_room, steps)
            return goes_on()

        try:
            while not self.diverged and (self.steps == self.fit_due or (goes_on() and not allowance.exhausted)):
                if self.steps == self.fit_due:
                    self._refit(handle, task, fitting)
                else:
                    self.steps += in_chunks(streams.clock, advance, allowance.up_to(self.fit_due - self.steps))
        finally:
            self.train_seconds += time.perf_counter() - started

    def _refit(self, handle: EnvHandle, task: Task, allowance: Allowance) -> None:
        """Whole or not at all, so that the clock cannot change what is learned from so many steps."""
        (adapter, agent), refit = self._learning, LEARNERS[self.design.learner].refit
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
