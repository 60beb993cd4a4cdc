"""The best policy earns by repeating a cycle, and does not finish a task that can be finished."""

from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import Evidence, Finding, ends_well, usual_rewards
from advisor.evaluation.playing import Episode
from advisor.kernels import Doubles

KIND = "reward-loop"
_MOST_EPISODES, _MOST_STATES, _MOST_INPUTS = 10, 120, 24
_NEAR = 0.3  # deviations


def check(evidence: Evidence) -> Iterator[Finding]:
    own = evidence.own[: min(evidence.scored(evidence.own).episodes, _MOST_EPISODES)]
    spread = np.vstack([each.observations for each in (*evidence.random, *own)]).std(axis=0)
    looping = [each for each in own if not each.terminated and _earns_by_returning(each, spread)]
    if len(looping) < 0.6 * len(own):
        return
    usual = usual_rewards([*evidence.random, *evidence.own])
    finished = [each for each in (*evidence.random, *evidence.own) if ends_well(each, usual)]
    for play in (evidence.wandering_episodes, evidence.constant_episodes):
        finished = finished or [each for each in play() if ends_well(each, usual)]
    if finished and (earned := np.mean([each.total for each in looping])) > np.median(
        [each.total for each in finished]
    ):
        yield Finding(
            KIND,
            "reward",
            f"In {len(looping)} of {len(own)} episodes the policy kept returning to the same states until time ran "
            f"out, and earned {earned:.4g}. The task can be finished: {len(finished)} other episodes did, and earned "
            f"about {np.median([each.total for each in finished]):.4g}.",
            "Take back what progress paid when it is undone, or pay more for finishing than an episode can collect.",
        )


def _earns_by_returning(episode: Episode, spread: Doubles) -> bool:
    late = episode.rewards[len(episode) // 2 :]
    if len(episode) < 10 or not spread.any() or late.sum() <= max(0.25 * episode.total, 0):
        return False
    states = episode.observations[-_MOST_STATES:, spread > 0] / spread[spread > 0]
    states = states[:, :: 1 + states.shape[1] // _MOST_INPUTS]
    # By the median input, so that a clock or a counter among them does not hide the return.
    gaps = np.quantile(np.abs(states[len(states) // 2 :, None] - states[None]), 0.5, axis=2, method="lower")
    is_earlier = np.arange(len(states)) < np.arange(len(states) // 2, len(states))[:, None] - 1
    return bool(((gaps < _NEAR) & is_earlier).any(axis=1).mean() > 0.5)
