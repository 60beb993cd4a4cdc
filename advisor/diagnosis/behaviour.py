"""What a policy does: some of its episodes, its actions, the inputs that they depend on, and a small tree like it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advisor.diagnosis.evidence import Evidence
from advisor.evaluation.playing import Episode, score_of
from advisor.evaluation.scoring import Score, actor_for
from advisor.kernels import Doubles, DoubleTable
from advisor.policies.acting import act

_MOST_ROWS, _MOST_INPUTS, _SHUFFLED_ROWS, _PLOTTED_STEPS = 2000, 200, 1500, 400
_MOST_WORK = 200_000  # inputs that are shuffled, times all inputs
_DEPTH, _LEAST_GAIN = 3, 0.01


class Branch(NamedTuple):
    input: int
    threshold: float
    at_most: Branch | Doubles  # a leaf is a canonical action
    above: Branch | Doubles


class Shown(NamedTuple):
    """An episode to plot, in the user's units."""

    total: float
    steps: np.ndarray
    inputs: DoubleTable  # those that the policy depends on most
    actions: DoubleTable
    rewards: Doubles


@dataclass(frozen=True)
class Behaviour:
    episodes: dict[str, Shown]
    actions: DoubleTable  # a sample, in the user's units
    dependence: dict[str, float]  # how much the action changes when an input is shuffled, as a share; most first
    tree: str
    tree_score: Score
    policy_score: Score  # on the same episodes


def behaviour_of(evidence: Evidence) -> Behaviour:
    player, score = evidence.player, evidence.scored(evidence.own, fewest=1)
    episodes, space = evidence.own[: score.episodes], player.task.interface.observations
    stride = 1 + sum(map(len, episodes)) // _MOST_ROWS
    seen = np.vstack([each.observations[:-1] for each in episodes])[::stride]
    taken = np.vstack([each.actions for each in episodes])[::stride]
    inputs = np.flatnonzero(np.ptp(seen, axis=0) > 0)
    inputs = inputs[:: 1 + len(inputs) // (min(_MOST_INPUTS, _MOST_WORK // space.size) + 1)]
    dependence = _dependence(evidence, seen, inputs)
    order = np.argsort(-dependence, kind="stable")[:12]
    tree = _grown(seen, taken, inputs, player.action_levels, _DEPTH, None)

    def follow_tree(_step: int) -> Doubles:
        node = tree
        while isinstance(node, Branch):
            node = node.at_most if player.sim.observation[node.input] <= node.threshold else node.above
        return player.nearest_legal(node)

    def shown(episode: Episode) -> Shown:
        steps = np.arange(0, len(episode), 1 + len(episode) // _PLOTTED_STEPS)
        values, earned = episode.observations[steps][:, inputs[order[:4]]], np.cumsum(episode.rewards)[steps]
        return Shown(episode.total, steps, values, player.in_users_units(episode.actions[steps]), earned)

    ranked = sorted(episodes, key=lambda each: each.total)
    chosen = {"Typical": ranked[len(ranked) // 2], "Good": ranked[-1], "Bad": ranked[0]}
    tree_score = score_of(player.play_many(follow_tree, score.episodes, evidence.share(0.3)))
    return Behaviour(
        {name: shown(episode) for name, episode in list(chosen.items())[: len(ranked)]},
        player.in_users_units(taken),
        {space.name_of(int(inputs[place])): float(dependence[place]) for place in order},
        "\n".join(_lines(evidence, tree, "")),
        tree_score,
        Score(score.returns[: tree_score.episodes]),
    )


def _dependence(evidence: Evidence, seen: DoubleTable, inputs: np.ndarray) -> Doubles:
    """Each observation is shown as an episode's first, so a memory plays no part."""
    actor, rng = actor_for(evidence.policy.in_form(stochastic=False), evidence.player.task), np.random.default_rng(0)
    choose, mask, levels = act.compile(), np.ones_like(evidence.player.sim.mask), evidence.player.action_levels
    rows = seen[rng.integers(len(seen), size=int(np.clip(_SHUFFLED_ROWS // max(len(inputs), 1), 20, 300)))]

    def actions_at(observations: DoubleTable) -> DoubleTable:
        actions = np.zeros((len(observations), len(levels)))
        for action, observation in zip(actions, observations, strict=True):
            choose(actor, observation, mask, True)  # noqa: FBT003 (a kernel takes no keywords)
            action[:] = actor.adapter.decoder.action
        return actions

    usual, changes = actions_at(rows), np.zeros(len(inputs))
    for place, j in enumerate(inputs):
        shuffled = rows.copy()
        shuffled[:, j] = seen[rng.integers(len(seen), size=len(rows)), j]
        gaps = np.abs(actions_at(shuffled) - usual)
        changes[place] = np.where(levels > 0, gaps > 0, gaps).mean()
    return changes / (changes.sum() or 1)


def _grown(
    seen: DoubleTable, taken: DoubleTable, inputs: np.ndarray, levels: np.ndarray, depth: int, least: float | None
) -> Branch | Doubles:
    """CART. Importing scikit-learn for it would take longer than the whole review."""
    codes = [
        column[:, None] == np.unique(column)[:16] if count else column[:, None]
        for column, count in zip(taken.T, levels, strict=True)
    ]
    targets = np.hstack(codes).astype(float)
    targets -= targets.mean(axis=0)
    least = _LEAST_GAIN * (targets**2).sum() + 1e-9 if least is None else least
    best, split = least, None
    for j in inputs if depth else ():
        order = np.argsort(seen[:, j], kind="stable")
        values, counts = seen[order, j], np.arange(1, len(seen))
        gains = (np.cumsum(targets[order], axis=0)[:-1] ** 2).sum(axis=1) * len(seen) / (counts * counts[::-1])
        gains[values[1:] == values[:-1]] = 0
        if len(gains) and gains.max() > best:
            best, split = gains.max(), (int(j), _roundest(*values[gains.argmax() :][:2]))
    if split is None:
        modes = [
            np.bincount(part.astype(int)).argmax() if n else part.mean()
            for part, n in zip(taken.T, levels, strict=True)
        ]
        return np.array(modes, float)
    is_low = seen[:, split[0]] <= split[1]
    low, high = (_grown(seen[side], taken[side], inputs, levels, depth - 1, least) for side in (is_low, ~is_low))
    is_idle = not isinstance(low, Branch) and not isinstance(high, Branch) and np.array_equal(low, high)
    return low if is_idle else Branch(*split, low, high)


def _roundest(low: float, high: float) -> float:
    """A threshold between the two with few digits, so that the tree which is shown is the one that is scored."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next((value for value in rounded if low <= value < high), float(low))


def _lines(evidence: Evidence, node: Branch | Doubles, indent: str) -> Iterator[str]:
    if not isinstance(node, Branch):
        yield f"{indent}action = {evidence.action_in_words(node)}"
        return
    yield f"{indent}if {evidence.player.task.interface.observations.name_of(node.input)} <= {node.threshold}:"
    yield from _lines(evidence, node.at_most, indent + "    ")
    yield f"{indent}else:"
    yield from _lines(evidence, node.above, indent + "    ")
