"""Hindsight replay (Andrychowicz et al. 2017): each episode is stored again, as if it had aimed where it came."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from advisor.envs.goals import GoalJudge
from advisor.envs.host import Host
from advisor.envs.simulator import STATUS, TERMINATED
from advisor.errors import InputError
from advisor.kernels import Bools, Doubles, Ints
from advisor.learners.deep.collecting import LASTING_SUCCESSES
from advisor.learners.experience import Transitions
from advisor.learners.interface import Agent
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import in_first_units
from advisor.training.given_rows import steady_rows


class Hindsight:
    """For one environment."""

    def __init__(self, host: Host, adapter: Adapter, copies: int) -> None:
        self._host, self._adapter, self._copies, self._judge = host, adapter, copies, GoalJudge(host)
        self._steps: list[tuple[Any, ...]] = []

    def recording(self) -> AbstractContextManager[None]:
        return self._host.stepping_through(self._note)

    def relabelled(self, agent: Agent) -> Transitions:
        """The episode that has just ended, with goals that were achieved at or after each step."""
        judge, adapter, decoder = self._judge, self._adapter, self._adapter.decoder
        before, allowed, decisions, rewards, infos = map(list, zip(*self._steps, strict=True))
        self._steps, seen = [], np.array([*before, self._host.sim.observation])
        achieved, steps = seen[1:, judge.achieved], np.tile(np.arange(len(before)), self._copies)
        if not np.allclose(judge.rewards(achieved, seen[:-1, judge.desired], infos), rewards, rtol=1e-3, atol=1e-5):
            raise InputError(
                "hindsight cannot be used here: compute_reward(achieved_goal, desired_goal, info) does not give the "
                "reward that step does. A wrapper may change one of them."
            )
        here, ahead, goals = seen[steps], seen[steps + 1], achieved[agent.rng.integers(steps, len(before))]
        here[:, judge.desired] = ahead[:, judge.desired] = goals
        asked = achieved[steps], goals, [infos[step] for step in steps]
        earned, terminal = judge.rewards(*asked), judge.terminations(*asked)
        if terminal is None:
            terminal = self._guess_terminal(agent, judge.rewards(achieved, achieved, infos), rewards, earned, steps)
        size = float(np.abs(earned).max())
        scaled = (earned * (in_first_units(adapter.rewards, size) / size if size else 0.0)).astype(np.float32)
        flags = np.array([*allowed, decoder.allowed])[:, : len(decoder.allowed) * decoder.masked]
        first = steady_rows(adapter, here), flags[steps], np.array(decisions)[steps]
        return Transitions(
            *first, scaled, steady_rows(adapter, ahead), flags[steps + 1], terminal, np.zeros(len(steps), bool)
        )

    def _guess_terminal(self, agent: Agent, best: Doubles, real: list[float], earned: Doubles, steps: Ints) -> Bools:
        """A success ends its episode, until a real one is seen not to. A failure ends it whatever the goal."""
        succeeded, ended, counts = real >= best, np.zeros(len(real), bool), agent.collection.counts
        ended[-1] = self._host.sim.clock[STATUS] == TERMINATED
        counts[LASTING_SUCCESSES] += (succeeded & ~ended).sum()
        return ((earned >= best[steps]) & (counts[LASTING_SUCCESSES] == 0)) | (ended & ~succeeded)[steps]

    def _note(self, step: Callable[[], None]) -> None:
        decoder = self._adapter.decoder
        before = self._host.sim.observation.copy(), decoder.allowed.copy(), decoder.decision.copy()
        step()
        self._steps.append((*before, self._host.reward, self._host.info))
