"""One design trained on one task from one seed."""

import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from advisor.adapters.adapter import Adapter
from advisor.adapters.scaling import reward_gain
from advisor.approximators import APPROXIMATORS
from advisor.learners import LEARNERS
from advisor.learners.interface import Agent, Blueprint
from advisor.tasks.simulator import Sim
from advisor.trials.acting import Actor, act, in_chunks, play
from advisor.trials.design import Design
from advisor.trials.policy import Policy, adapter_for
from advisor.trials.recipe import Recipe
from advisor.trials.scoring import Score
from advisor.trials.stability import Point, stability
from advisor.trials.task import Bench, Task
from metafeatures import Allowance

TRAINING, VALIDATION, PLAYOFF, SCORING, TRIAL = range(5)


def derive_seed(seed: int, purpose: int, index: int = 0) -> int:
    """Independent streams, so that no episode both chooses a policy and scores it."""
    return int(np.random.SeedSequence(seed, spawn_key=(purpose, index)).generate_state(1)[0] >> 1)


@dataclass(eq=False)
class Trial:
    """Between calls of `train` it can move to another process, and so each call starts a new episode."""

    design: Design
    seed: int
    planned_steps: int
    steps: int = 0
    validation_steps: int = 0
    train_seconds: float = 0.0
    diverged: bool = False  # its numbers blew up, so it cannot go on
    random_return: float | None = None
    checkpoints: list[int] = field(default_factory=list)
    curve: list[Point] = field(default_factory=list)
    best: Policy | None = None  # at the curve's highest point
    learning: tuple[Adapter, Agent] | None = None

    def train(
        self, bench: Bench, task: Task, allowance: Allowance, parts: int = 1, between: Callable[[], object] = str
    ) -> None:
        """`between` is called after each of so many equal parts, which does not disturb the training."""
        self.learning = self.learning or self.begin(task)
        sim, before = bench.start(task, derive_seed(self.seed, TRAINING, self.steps)), self.steps
        if allowance.steps_left < np.inf:  # at once, since growing means copying, and untouched pages cost nothing
            self._reserve(int(allowance.steps_left))
        LEARNERS[self.design.learner].kernels[0](sim, *self.learning, 0)  # the one call that has its types checked
        for parts_left in range(parts, 0, -1):
            self._advance(sim, allowance.share(1 / parts_left))
            if self.diverged:
                break
            between()
        if self.steps > before:
            self.checkpoints.append(self.steps)

    def validate(
        self, bench: Bench, task: Task, policy: Policy, seed: int, episodes: int, allowance: Allowance
    ) -> None:
        """Add a point to the curve, for the policy as it is now or as it was."""
        played, steps = play(bench.start(task, seed), policy.actor, episodes, allowance), policy.recipe.steps or 0
        self.validation_steps += played.steps
        score = Score(played.returns.tolist())
        if score.mean_return is not None:
            norm = float(np.linalg.norm(policy.actor.model.weights.astype(float)))
            self.curve.append(Point(steps, score.mean_return, score.standard_error, norm, _value_error(policy, task)))
        if not self.curve or score.mean_return == self.peak:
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
            checkpoints=[checkpoint for checkpoint in self.checkpoints if checkpoint < self.steps],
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

    @property
    def stability(self) -> str:
        return stability(self.curve, self.diverged, self.random_return)

    def begin(self, task: Task) -> tuple[Adapter, Agent]:
        design, example, self.random_return = self.design, task.counterexample, task.random_return
        adapter, inputs = adapter_for(design, task.interface)
        rng, approximator = np.random.default_rng([self.seed, 2]), APPROXIMATORS[design.approximator]
        behaviour = example.behaviour if example else None
        plan = Blueprint(
            design.params, approximator, inputs, adapter.decoder, rng, self.planned_steps, task.limit, behaviour
        )
        agent = LEARNERS[design.learner].build(plan)
        if example and design.approximator == example.approximator:
            example.set_weights(agent.model.weights, agent.model.block)
        return adapter, agent

    def _reserve(self, steps: int) -> tuple[Adapter, Agent]:
        assert self.learning
        self.learning = self.learning[0], LEARNERS[self.design.learner].reserve(self.learning[1], steps)
        return self.learning

    def _advance(self, sim: Sim, allowance: Allowance) -> None:
        run = LEARNERS[self.design.learner].kernels[0].compile()

        def advance(steps: int) -> bool:
            self.diverged = not run(sim, *self._reserve(steps), steps)
            return not self.diverged

        started = time.perf_counter()
        self.steps += in_chunks(sim, advance, allowance)
        self.train_seconds += time.perf_counter() - started
        self.diverged |= not np.isfinite(self._reserve(0)[1].model.weights).all()
        self.learning = None if self.diverged else self.learning


def _value_error(policy: Policy, task: Task) -> float | None:
    example, actor = task.counterexample, policy.actor
    if not (example and LEARNERS[policy.design.learner].outputs_values):
        return None
    values = []
    for observation in example.observations:
        act(actor, np.array(observation, float, ndmin=1), np.ones(actor.adapter.decoder.levels.sum(), bool), True)
        values.append(float(actor.outputs.max()) / reward_gain(actor.adapter.rewards))
    return float(np.sqrt(np.mean((np.array(values) - example.values) ** 2)))
