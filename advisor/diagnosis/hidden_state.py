"""History, or a field of `info`, predicts what follows far better than the observation does."""

from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.envs.actions import action_levels
from advisor.evaluation.playing import Episode
from advisor.tasks.task import Task
from metafeatures import Walk, regression, walking

KIND = "hidden-state"
_MOST_FIELDS, _MOST_INPUTS, _MOST_STEPS = 24, 64, 2500
_LEFT, _LEAST_GAIN = 0.3, 0.03  # of the error without it; of the variance of what follows
_LEAST_UNKNOWN = 0.05  # of a field's variance, given the observation
# A field that keeps one value through each episode is a parameter. It cannot stand in for a misfit of the model, as a
# field that moves with the state can, so less is asked of it.
_OF_A_PARAMETER = 0.5, 0.003, 0.02
_SURE_OF_THE_PROBE = 0.4


def check(evidence: Evidence) -> Iterator[Finding]:
    task, remedy = evidence.player.task, "Until then, a policy needs history or the approximator recurrent."
    fields, gain = _telling(task, evidence.random)
    for key, (target, before, after) in list(fields.items())[:3]:
        yield Finding(
            KIND,
            key,
            f"With info[{key!r}], the error in predicting {target} falls from {before:.0%} of its variance to "
            f"{after:.1%}. The observation does not show that field.",
            f"Add {key} to the observation, if it will be known when the policy is used. {remedy}",
        )
    gain = max(gain, (task.profile.hidden_state or 0) * ((task.profile.hidden_state or 0) > _SURE_OF_THE_PROBE))
    if gain and not fields:
        distance = task.profile.cue_distance
        yield Finding(
            KIND,
            "history",
            f"Earlier steps explain {gain:.0%} more of what follows than the observation does."
            + (f" The reward depends on what was observed about {distance:.0f} steps before." if distance else ""),
            f"Observe what is missing, such as a velocity or something that was shown earlier. {remedy}",
        )


def _telling(task: Task, episodes: list[Episode]) -> tuple[dict[str, tuple[str, float, float]], float]:
    """Each field that tells much, best first, with what it predicts and the two errors. Also what the past tells."""
    if sum(map(len, episodes)) < regression.FEWEST_STEPS:
        if task.profile.hidden_state is None:
            raise CannotTellError
        return {}, 0.0
    walk, infos = _as_walk(task, episodes)
    varying = np.flatnonzero(walk.span > 0)
    if not 0 < len(varying) <= min(_MOST_INPUTS, len(infos) // 20) or (walk.categorical & (walk.levels > 3)).any():
        return {}, 0.0
    keys = list(dict.fromkeys(key for info in infos for key in info))[:_MOST_FIELDS]
    values = [np.array([info.get(key, 0.0) for info in infos]) for key in keys]
    plain, errors, unknown = regression.errors_with(walk, action_levels(task.interface.actions), values)
    is_parameter = [*(not np.diff(each)[walk.ages[1:] > 0].any() for each in values), False]
    left, least_gain, least_unknown = np.where(
        np.c_[is_parameter], _OF_A_PARAMETER, (_LEFT, _LEAST_GAIN, _LEAST_UNKNOWN)
    ).T
    gains = np.where((errors < left[:, None] * plain) & (plain - errors > least_gain[:, None]), plain - errors, 0)
    names = [*(f"the change of {task.interface.observations.name_of(int(j))}" for j in varying), "the reward"]
    found = {}
    for i in np.argsort(-gains.max(axis=1)[:-1], kind="stable"):
        if gains[i].any() and unknown[i] > least_unknown[i]:
            target = gains[i].argmax()
            found[keys[i]] = names[target], min(plain[target], 1), errors[i, target]
    # A smooth model fits discrete states badly, and the past makes up for that. The probe tests those by counts.
    return found, 0.0 if walk.discrete.all() else float(min(gains[-1].max(), 1))


def _as_walk(task: Task, episodes: list[Episode]) -> tuple[Walk, list[dict[str, float]]]:
    """From each episode's second step on, since `info` is known only from there. Also the `info` before each step."""
    kept, steps = [], 0
    for episode in (each for each in episodes if len(each) > 1 and steps < _MOST_STEPS):
        kept.append((episode, count := min(len(episode) - 1, _MOST_STEPS - steps)))
        steps += count
    if not kept:
        kept = [(episodes[0], 0)]
    arrivals = 1 + np.arange(steps) + np.repeat(np.arange(len(kept)), [count for _, count in kept])
    walk = Walk(
        np.vstack([each.observations[1 : count + 2] for each, count in kept]),
        arrivals,
        np.vstack([each.actions[1 : count + 1] for each, count in kept]),
        np.concatenate([each.rewards[1 : count + 1] for each, count in kept]),
        np.array(task.interface.scales.levels),
        task.interface.categorical,
        [walking.Episode(0, count, 0.0, terminated=False, ended=False) for _, count in kept],
        [],
        0.0,
    )
    return walk, [info for each, count in kept for info in each.infos[:count]]
