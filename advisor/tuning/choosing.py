"""The end of a search: a playoff among the best policies, and the winner's score on episodes that chose nothing."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from advisor.trials.baselines import Comparison, compare
from advisor.trials.design import Design
from advisor.trials.policy import Policy
from advisor.trials.scoring import Score, score
from advisor.trials.trial import PLAYOFF, SCORING, derive_seed
from advisor.tuning.arena import Arena
from advisor.tuning.entries import Entry

_PEAKS, _PLAYOFF_EPISODES, _PLAYOFF_STEPS = 4, 200_000, 1e6
_SCORE_EPISODES, _SCORE_SHARE, _MOST_SHARE = 1000, 0.04, 0.3


@dataclass(frozen=True)
class Outcome:
    winner: Entry
    policy: Policy
    score: Score
    objective: Score  # the same, unless the objective is another
    comparison: Comparison | None
    still_rising: bool = False
    rival: Design | None = None  # another pair, which the playoff could not tell from the winner


def scoring_reserve(arena: Arena) -> float:
    """Enough for a good interval where steps are cheap, and for a few episodes where they are dear."""
    players, total = 1 if arena.source.baseline is None else 3, arena.budget.total
    episode = players * arena.budget.cost(arena.task.horizon, arena.task.profile.step_seconds)
    ample = min(_SCORE_EPISODES * episode / arena.lanes, players * _SCORE_SHARE * total)
    return max(ample, min(4 * episode, _MOST_SHARE * total))


def playoff(arena: Arena, leaders: list[Entry], amount: float) -> tuple[Entry, Policy, Design | None]:
    """A peak among many validations is partly luck, so the best policies and the most trained play new episodes."""
    rivals = [(entry, entry.trial.best) for entry in arena.by_peak()[:_PEAKS] if entry.trial.best]
    for place, entry in enumerate(leaders[:2]):
        trial = entry.trial
        if (
            trial.learning
            and trial.best
            and (trial.best.recipe.steps or 0) < trial.steps - 1
            and not arena.stopped_early
        ):
            rivals.insert(1 + 2 * place, (entry, trial.policy(arena.task).in_form(bool(trial.best.recipe.stochastic))))
    champion = arena.champion
    if champion and champion.trial.best and (champion, champion.trial.best) not in rivals[:2]:
        rivals = [
            rivals[0],
            (champion, champion.trial.best),
            *(rival for rival in rivals[1:] if rival[0] is not champion),
        ]
    rivals = rivals[: max(1, int(amount * arena.lanes / arena.cost(10 * arena.task.horizon)))]
    scores, rounds = {policy: Score([]) for _, policy in rivals}, 2 if len(rivals) > 3 else int(len(rivals) > 1)
    for number in range(rounds):
        rivals = rivals[:2] if number else rivals
        steps, seconds = arena.budget.limits(amount / rounds / math.ceil(len(rivals) / arena.lanes))
        arguments = _PLAYOFF_EPISODES, min(steps, _PLAYOFF_STEPS * 2**arena.widening), seconds, False, arena.goal.gamma
        jobs = [
            (score, arena.task, policy, derive_seed(arena.seed, PLAYOFF, number), *arguments) for _, policy in rivals
        ]
        played = _results(arena, jobs)
        arena.budget.env_steps += sum(each.steps for each in played)
        shared = min((each.episodes for each in played if each.episodes), default=0)
        for (_, policy), each in zip(rivals, played, strict=True):
            scores[policy] += Score(arena.goal.measured(each).returns[:shared])
        rivals = _by_result(rivals, scores)
    (winner, policy), others = rivals[0], [(e, p) for e, p in rivals if p.design.pair != rivals[0][1].design.pair]
    gap = (scores[policy] - scores[others[0][1]]).ci95 if others else None
    return winner, policy, others[0][1].design if gap and gap[0] <= 0 else None


def _by_result(rivals: list[tuple[Entry, Policy]], scores: dict[Policy, Score]) -> list[tuple[Entry, Policy]]:
    """Best first. Within the noise of comparing the best two, the policy that has had more training leads."""
    means = {policy: -math.inf if score.mean_return is None else score.mean_return for policy, score in scores.items()}
    first, second, *_ = sorted((policy for _, policy in rivals), key=means.__getitem__, reverse=True)
    spent = {policy: entry.spent * (policy.recipe.steps or 0) / entry.trial.steps for entry, policy in rivals}
    worth = 1.5 * (scores[first] - scores[second]).standard_error / max(*spent.values(), 1e-9)
    return sorted(rivals, key=lambda rival: means[rival[1]] + worth * spent[rival[1]], reverse=True)


def conclude(arena: Arena, winner: Entry, policy: Policy, reserve: float) -> Outcome:
    budget, compares = arena.budget, arena.source.baseline is not None
    count = arena.lanes if budget.by_clock else arena.workers.count
    amount = reserve if budget.by_clock and arena.stopped_early else max(budget.left, reserve * budget.by_clock)
    if not budget.by_clock:  # a few steps are better spent on whole episodes than spread over the workers
        count = max(1, min(count, int(amount / (10 * arena.task.horizon))))
    episodes = _SCORE_EPISODES * max(1, min(10, int(20 / (arena.task.profile.episode_length or 20))))
    limits = math.ceil(episodes / count), *budget.limits(amount if budget.by_clock else amount // count)
    job, last = (compare, [arena.goal.gamma]) if compares else (score, [True, arena.goal.gamma])
    seeds = [derive_seed(arena.seed, SCORING, 2 + part) for part in range(count)]
    parts = _results(arena, [(job, arena.task, policy, seed, *limits, *last) for seed in seeds])
    final = reduce(add, (part.ours if compares else part for part in parts))
    budget.env_steps += final.steps
    comparison = None
    if compares:
        comparison = Comparison(*map(arena.goal.measured, (final, reduce(add, (part.rule for part in parts)))))
    return Outcome(winner, policy, final, arena.goal.measured(final), comparison)


def _results(arena: Arena, jobs: list[tuple[Any, ...]]) -> list[Any]:
    return list(map(arena.workers.result, [arena.workers.submit(arena.source, *job) for job in jobs]))
