"""The user's present rule, scored on the same episodes as a policy."""

from dataclasses import dataclass, replace
from typing import Any

from advisor.envs.simulator import RUNNING
from advisor.errors import unknown
from advisor.evaluation.playing import Player, score_of
from advisor.evaluation.scoring import Score
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance

_MOST_EPISODES = 100


@dataclass(frozen=True)
class Comparison:
    ours: Score
    rule: Score

    @property
    def difference(self) -> Score:
        """Ours minus the rule's, episode by episode."""
        return self.ours - self.rule

    @property
    def winner(self) -> str | None:
        """None if the episodes cannot tell."""
        low, high = self.difference.ci95 or (0, 0)
        return "policy" if low > 0 else "baseline" if high < 0 else None

    def to_data(self) -> dict[str, Any]:
        return {
            "mean_return": self.rule.mean_return,
            "ci95": self.rule.ci95,
            "difference": self.difference.mean_return,
            "difference_ci95": self.difference.ci95,
            "worst_5_percent": {"policy": self.ours.worst_returns, "baseline": self.rule.worst_returns},
            "winner": self.winner,
            "episodes": self.rule.episodes,
        }


def try_rules(handle: EnvHandle, task: Task, allowance: Allowance) -> int:
    """So that a faulty rule, or a limit on nothing, is reported before the work. Return the steps taken."""
    env_spec, player, episodes = handle.env_spec, Player(handle, task, 0), []
    if env_spec.baseline is not None:
        agent = player.agent_for(env_spec.baseline, "baseline")
        episodes.append(player.play(agent, 0, allowance.share(0.5), keeps_inputs=False))
    missing, seen = {limit.key for limit in env_spec.limits}, set[str]()
    while missing - seen and len(episodes) < _MOST_EPISODES and not (allowance.exhausted and episodes):
        episodes.append(player.play(player.at_random, len(episodes), allowance, keeps_inputs=False))
        seen |= {key for info in episodes[-1].infos for key in info}
    if missing - seen and any(episode.status != RUNNING for episode in episodes):
        raise unknown("number in info", min(missing - seen), sorted(seen))
    return player.steps


def compare(
    handle: EnvHandle, task: Task, policy: Policy, seed: int, episodes: range, allowance: Allowance, *, gamma: float
) -> Comparison:
    player, starting = Player(handle, task, seed), allowance.share(0.8)
    agents = player.agent_for(policy), player.agent_for(handle.env_spec.baseline, "baseline")
    ours, theirs = [], []
    for number in episodes:
        if starting.exhausted:
            break
        pair = [player.play(agent, number, allowance, keeps_inputs=False) for agent in agents]
        starting.steps_left -= sum(map(len, pair))
        if all(episode.status != RUNNING for episode in pair):
            capped = int(len(pair[0]) == task.limit and not pair[0].terminated)
            ours.append(replace(score_of(pair[:1], gamma), capped=capped))
            theirs.append(score_of(pair[1:], gamma))
    return Comparison(replace(_joined(ours), steps=player.steps), _joined(theirs))


def _joined(scores: list[Score]) -> Score:
    """In halves, since adding one at a time copies all that came before."""
    half = len(scores) // 2
    return _joined(scores[:half]) + _joined(scores[half:]) if half else sum(scores, Score([]))
