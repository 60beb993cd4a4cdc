"""The environments that one worker trains a trial on. The learner says whose turn it is."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from advisor.envs.host import Host
from advisor.envs.simulator import EPISODE, NO_LIMIT, RUNNING, STATUS, TOTAL_STEPS, Sim, new_clock
from advisor.learners.deep.collecting import share_of, whose_turn
from advisor.learners.experience import append
from advisor.learners.interface import Agent
from advisor.learners.team import Team
from advisor.preprocessing.adapter import Adapter, for_another_environment
from advisor.training.hindsight import Hindsight
from advisor.training.lagrange import Pricing


class Streams:
    def __init__(self, sims: list[Sim], adapter: Adapter, team: Team) -> None:
        self.sims, self._team = sims, team
        self.clock = new_clock(NO_LIMIT)  # whose steps are those of the whole team
        self._adapters = [adapter, *(for_another_environment(adapter) for _ in sims[1:])]
        self._hindsight: list[Hindsight] = []
        self.pricings: list[Pricing] = []

    @property
    def episodes(self) -> int:
        return sum(int(sim.clock[EPISODE]) for sim in self.sims)

    def relabel_goals(self, hosts: list[Host], copies: int) -> None:
        self._hindsight = [Hindsight(*each, copies) for each in zip(hosts, self._adapters, strict=True)]

    def advance(self, run: Callable[..., Any], with_room: Callable[[int], Agent], steps: int) -> bool:
        """Take up to so many steps, from one environment. Return False on divergence."""
        agent = with_room(own := share_of(steps, self._team))
        turn = whose_turn(agent.collection) % len(self.sims) if len(self.sims) > 1 else 0
        sim = self.sims[turn]
        before = sim.clock[TOTAL_STEPS]
        if self._hindsight:
            with self._hindsight[turn].recording():
                is_sound = self._run(run, turn, agent, own)
            if sim.clock[STATUS] != RUNNING and sim.clock[TOTAL_STEPS] > before:
                rows = self._hindsight[turn].relabelled(agent)
                append(with_room(len(rows.rewards)).experience, rows)
        else:
            is_sound = self._run(run, turn, agent, own)
        self.clock[TOTAL_STEPS] += (sim.clock[TOTAL_STEPS] - before) * self._team.size
        return is_sound

    def _run(self, run: Callable[..., Any], turn: int, agent: Agent, steps: int) -> bool:
        with self.pricings[turn].charging() if self.pricings else nullcontext():
            return run(self.sims[turn], self._adapters[turn], agent, steps)
