"""The episodes that the checks share, and what a check gives."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from advisor.evaluation.playing import Episode, Player, score_of
from advisor.evaluation.scoring import Score
from advisor.kernels import Doubles
from advisor.policies.policy import Policy
from metafeatures import Allowance

_EPISODES, _RANDOM_STEPS, _MOST_NUMBERS = 40, 3000, 5e6
_MOST_CONSTANTS, _HELD_STEPS = 10, 8
_SUCCESS = re.compile(r"(?i)(^|[._])(success|succeeded|solved|won)$")
_FAILURE = re.compile(r"(?i)(^|[._])(crash|collision|collided|fail|failure|dead|died|fell|bankrupt)(ed)?$")


class Finding(NamedTuple):
    kind: str
    subject: str
    evidence: str
    suggestion: str


class CannotTellError(Exception):
    """The budget was too short for this check."""


@dataclass
class Evidence:
    player: Player
    policy: Policy
    allowance: Allowance
    is_trained: bool  # whether more training would change little, so that the policy stands for the best one

    def share(self, fraction: float, most_steps: float = np.inf) -> Allowance:
        """Of what is left, and no more steps than can be kept."""
        return self.allowance.share(fraction).up_to(min(most_steps, _MOST_NUMBERS / len(self.player.sim.observation)))

    @cached_property
    def random(self) -> list[Episode]:
        steps = max(_RANDOM_STEPS, 8 * (self.player.task.profile.episode_length or 0)) / 0.75
        return self.player.play_many(self.player.at_random, 25 * _EPISODES, self.share(0.35, steps))

    @cached_property
    def own(self) -> list[Episode]:
        """The policy's."""
        return self.player.play_many(self.player.agent_for(self.policy), _EPISODES, self.share(0.3))

    @cached_property
    def best_constant(self) -> tuple[Doubles, list[Episode]]:
        """By successive halving, on the policy's episodes."""
        actions, count = self._constants(), len(self.scored(self.own).returns)
        played, left, episodes = [list[Episode]() for _ in actions], list(range(len(actions))), 2
        allowance = self.share(0.6)
        while True:
            for place in left:
                agent = self.player.constant(actions[place])
                for number in range(len(played[place]), episodes if len(left) > 1 else count):
                    played[place].append(self.player.play(agent, number, allowance))
            if len(left) == 1:
                return actions[left[0]], played[left[0]]
            if allowance.exhausted:
                raise CannotTellError
            left.sort(key=lambda place: -np.mean([episode.total for episode in played[place]]))
            left, episodes = left[: -(-len(left) // 3)], min(2 * episodes, count)

    def constant_episodes(self) -> list[Episode]:
        allowance = self.share(0.3)
        agents = list(map(self.player.constant, self._constants()))
        return [self.player.play(agent, number, allowance) for number in range(3) for agent in agents]

    def wandering_episodes(self) -> list[Episode]:
        """Random actions that are each held for a while get further than random play does."""
        held = self.player.at_random(0).copy()

        def wander(step: int) -> Doubles:
            if not step or self.player.rng.random() < 1 / _HELD_STEPS:
                held[:] = self.player.at_random(step)
            return self.player.nearest_legal(held)

        return self.player.play_many(wander, _EPISODES, self.share(0.4))

    def scored(self, episodes: list[Episode], fewest: int = 4) -> Score:
        if (score := score_of(episodes)).episodes < fewest:
            raise CannotTellError
        return score

    def action_in_words(self, action: Doubles) -> str:
        values = self.player.in_users_units(action)
        shown = ", ".join(f"{value:.3g}" for value in values[:8]) + (", ..." if len(values) > 8 else "")
        return shown if len(values) == 1 else f"[{shown}]"

    def _constants(self) -> list[Doubles]:
        levels, taken = self.player.action_levels, np.vstack([episode.actions for episode in self.own])
        usual = np.quantile(taken, 0.5, axis=0, method="lower")
        if len(levels) == 1 and 0 < levels[0] <= _MOST_CONSTANTS:
            return list(np.arange(levels[0], dtype=float)[:, None])
        ends = np.where(levels, 0.0, -1.0), np.where(levels, levels // 2, 0.0), np.where(levels, levels - 1, 1.0)
        return list(np.unique([usual, *ends, np.where(levels, usual, np.sign(usual))], axis=0))


def verdict_of(episode: Episode) -> tuple[bool, str] | None:
    """Whether its last `info` calls it a success, and under which key."""
    last = episode.infos[-1] if episode.infos else {}
    for key, value in last.items():
        if _SUCCESS.search(key):
            return bool(value), key
    return next(((False, key) for key, value in last.items() if value and _FAILURE.search(key)), None)


def ends_well(episode: Episode, usual_rewards: Doubles) -> bool:
    """`info` says so or, if that is silent, the last step pays more than other steps do."""
    if verdict := verdict_of(episode):
        return episode.terminated and verdict[0]
    return episode.terminated and episode.rewards[-1] > max(np.quantile(usual_rewards, 0.99), 0) * 1.2


def usual_rewards(episodes: list[Episode]) -> Doubles:
    """Those of steps that ended nothing."""
    rewards = np.concatenate([each.rewards[: len(each) - each.terminated] for each in episodes])
    return rewards if len(rewards) else np.zeros(1)
