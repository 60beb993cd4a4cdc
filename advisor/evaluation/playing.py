"""Episodes that are played step by step in Python, so that all of each can be kept. Anyone may be the player."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advisor import watchdog
from advisor.envs.actions import action_levels, action_units
from advisor.envs.info import numbers_in
from advisor.envs.rules import load_rule, probability_count, rule_caller
from advisor.envs.simulator import RUNNING, STEP, TERMINATED, reset_once, step_once
from advisor.evaluation.kpis import Totals, add_info
from advisor.evaluation.scoring import Score, actor_for
from advisor.evaluation.seeds import episode_seeds
from advisor.kernels import Bools, Doubles, DoubleTable
from advisor.policies.acting import act
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle, seeder
from advisor.tasks.task import Task
from metafeatures import Allowance, random_action

type Agent = Callable[[int], Doubles]  # from the number of the step in its episode to a canonical action


@dataclass(frozen=True)
class Episode:
    number: int
    observations: DoubleTable  # with one more row than there are steps
    actions: DoubleTable
    rewards: Doubles
    infos: list[dict[str, float]]
    status: int  # RUNNING if it was broken off

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def terminated(self) -> bool:
        return self.status == TERMINATED

    @cached_property
    def total(self) -> float:
        return float(np.cumsum([0, *self.rewards])[-1])  # in order, as `score` adds them


def score_of(episodes: list[Episode], gamma: float = 1.0) -> Score:
    """Of those that came to an end."""
    ended, totals = [each for each in episodes if each.status != RUNNING], list[Totals]()
    for episode in ended:
        totals.append({})
        for info in episode.infos:
            add_info(totals[-1], info)
    discounted = [float(each.rewards @ gamma ** np.arange(len(each))) for each in ended]
    return Score([each.total for each in ended], 0, sum(map(len, episodes)), discounted, totals=totals)


class Player:
    """Episode `number` is the one that `score` plays under the same seed."""

    def __init__(self, handle: EnvHandle, task: Task, seed: int) -> None:
        (self.sim, self._seed_env), self._host = handle.evaluation(task, real=True), handle.evaluation_host
        self.task, self.limits, self._seed, self.steps = task, handle.env_spec.limits, seed, 0
        self.action_levels, self.rng = action_levels(task.interface.actions), np.random.default_rng(0)
        self._seed_agent, self._reset, self._step = seeder(self.rng), reset_once.compile(), step_once.compile()

    def mask(self) -> Bools:
        return self.sim.mask

    def start(self, number: int) -> None:
        of_env, of_agent = episode_seeds(self._seed, number)
        self._seed_env(of_env)
        self._seed_agent(of_agent)
        self._reset(self.sim)

    def step(self, action: Doubles, allowance: Allowance) -> tuple[float, int]:
        self.sim.action[:] = action
        self.steps += 1
        allowance.spend(1)
        watchdog.beat()
        return self._step(self.sim)

    def play(self, agent: Agent, number: int, allowance: Allowance, *, keeps_inputs: bool = True) -> Episode:
        """It is broken off where the allowance ends."""
        if not allowance.exhausted:  # a reset may be slow too
            self.start(number)
        sim, status = self.sim, RUNNING
        seen, actions, rewards, infos = [sim.observation.copy()], [], [], []
        while status == RUNNING and not allowance.exhausted:
            actions.append(np.array(agent(int(sim.clock[STEP]))))
            reward, status = self.step(actions[-1], allowance)
            rewards.append(reward)
            infos.append(dict(numbers_in(self._host.info)))
            if keeps_inputs:
                seen.append(sim.observation.copy())
        taken = np.reshape(actions, (len(actions), len(sim.action)))
        return Episode(number, np.array(seen), taken, np.array(rewards), infos, status)

    def play_many(self, agent: Agent, count: int, allowance: Allowance) -> list[Episode]:
        """The last may have been broken off. Later ones begin only if there is room for the usual length."""
        episodes, starting = list[Episode](), allowance.share(0.75)
        while len(episodes) < count and not starting.exhausted:
            episodes.append(self.play(agent, len(episodes), allowance))
            starting.steps_left -= len(episodes[-1])
        return [episode for episode in episodes if len(episode)]

    def at_random(self, _step: int) -> Doubles:
        return random_action(self, self.rng)  # type: ignore[arg-type]

    def in_users_units(self, actions: DoubleTable) -> DoubleTable:
        offset, gain, *_ = action_units(self.task.interface.actions).reshape(-1, 5).T
        return offset + gain * actions

    def nearest_legal(self, action: Doubles) -> Doubles:
        if not self.task.interface.masked:
            return action
        action, at = action.copy(), 0
        for part, levels in enumerate(self.action_levels.tolist()):
            if len(legal := np.flatnonzero(self.sim.mask[at : at + levels])):
                action[part] = legal[np.abs(legal - action[part]).argmin()]
            at += levels
        return action

    def constant(self, action: Doubles) -> Agent:
        return lambda _step: self.nearest_legal(action)

    def agent_for(self, given: Any, name: str = "policy") -> Agent:
        """For a Policy, or for the user's rule."""
        return self._policy_agent(given) if isinstance(given, Policy) else self._rule_agent(given, name)

    def _policy_agent(self, policy: Policy) -> Agent:
        actor, choose, sim = actor_for(policy, self.task)._replace(rng=self.rng), act.compile(), self.sim

        def agent(step: int) -> Doubles:
            choose(actor, sim.observation, sim.mask, step == 0)
            return actor.adapter.decoder.action

        return agent

    def _rule_agent(self, given: Any, name: str) -> Agent:
        (rule, reset), interface = load_rule(given, name), self.task.interface
        probabilities, action = np.zeros(probability_count(interface.actions)), np.zeros(len(self.action_levels))
        spaces = interface.observations, interface.actions
        consult = rule_caller(rule, name, spaces, self.sim.observation, action, probabilities)

        def agent(step: int) -> Doubles:
            if step == 0:
                reset()
            if consult():
                action[0] = self.rng.choice(len(probabilities), p=probabilities / probabilities.sum())
            return action

        return agent
