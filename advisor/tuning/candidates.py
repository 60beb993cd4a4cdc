"""Which of the ranked designs enter the race."""

import statistics
from collections import Counter
from dataclasses import replace

from advisor.learners import LEARNERS
from advisor.tuning.advice import Advice, Ranking
from advisor.tuning.amounts import left
from advisor.tuning.events import Candidate
from advisor.tuning.state import State


def race_candidates(state: State, ranking: Ranking) -> tuple[Candidate, ...]:
    """As many as the race can train far enough to tell apart. A large budget admits more, and larger networks."""
    rules = state.rules
    size = min(rules.candidates + rules.candidates_per_doubling * int(state.budget_scale), rules.most_candidates)
    ordered = sorted(ranking, key=lambda advice: advice.race_order)
    if state.cost(rules.recorded_steps) < state.total:
        ordered = _varied(ordered, rules.designs_of_one_pair)
    ordered.sort(key=lambda advice: advice.score is None and advice.race_order >= 0)
    found = [
        Candidate(each.design, each.seconds_per_step, _prior(each), each.steps_to_learn) for each in ordered[:size]
    ]
    found += _larger_networks(state, found)
    usual_run = statistics.median(
        state.cost(max(each.steps_to_learn / 4, 10 * state.task.horizon), each.seconds_per_step) for each in found
    )
    return tuple(found[: max(state.parallel, int(left(state) * state.parallel * rules.race_share / usual_run))])


def _prior(advice: Advice) -> float:
    """A design that the task's form calls for is the favourite, which stays in the race while nothing has learned."""
    return 1.0 if advice.race_order < 0 else advice.score or 0.0


def _varied(ordered: list[Advice], most_alike: int) -> list[Advice]:
    first, later, seen = list[Advice](), list[Advice](), Counter[tuple[str, bool, bool]]()
    for advice in ordered:
        kind = advice.design.pair, advice.params["history"] > 1, advice.params["action_repeat"] > 1
        seen[kind] += 1
        (first if seen[kind] <= most_alike else later).append(advice)
    return first + later


def _larger_networks(state: State, candidates: list[Candidate]) -> list[Candidate]:
    """The records' runs are short, so their networks are small, and Optuna does not vary the width."""
    if "net_arch" in state.space.params:
        return []
    networks, larger = [each for each in candidates if "minibatch" in LEARNERS[each.design.learner].needs], []
    for factor in (2, 4)[: int(state.budget_scale / 2)]:
        for each in networks[:2]:
            design = each.design.with_params({"net_arch": [factor * width for width in each.design.params["net_arch"]]})
            if not design.objection(state.task.profile, state.most_steps()):
                larger.append(replace(each, design=design, seconds_per_step=each.seconds_per_step * factor**2))
    return larger
