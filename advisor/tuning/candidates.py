"""Which of the ranked designs enter the race."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from advisor.designs.design import Design
from advisor.errors import InputError
from advisor.learners import LEARNERS
from advisor.training.imitation import IMITATORS
from advisor.tuning.advice import Advice, Ranking
from advisor.tuning.amounts import left
from advisor.tuning.events import Candidate
from advisor.tuning.state import State
from knowledge_base import Run
from metafeatures import Profile

_LONGEST_HISTORY = 4  # of the recorded designs
_IMITATORS_SECONDS = 3e-5  # for a step
_SPARSE = 0.98  # the share of steps that pay the same
_MOST_TILED_INPUTS = 4  # up to here, optimistic values explore as well as counts do


def race_candidates(state: State, ranking: Ranking) -> tuple[Candidate, ...]:
    """As many as the race can train far enough to tell apart. A large budget admits more, and larger networks."""
    rules = state.rules
    size = min(rules.candidates + rules.candidates_per_doubling * int(state.budget_scale), rules.most_candidates)
    found = list(map(_candidate, _in_order(state, ranking)[:size]))
    found += _larger_networks(state, found)
    usual_run = statistics.median(
        state.cost(max(each.steps_to_learn * rules.first_rung, 10 * state.task.horizon), each.seconds_per_step)
        for each in found
    )
    count = int(left(state) * rules.race_share / usual_run) * state.parallel
    return tuple(found[: max(state.parallel, count)])


def reserves(state: State, ranking: Ranking, racing: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    """The first design of each kind that is not racing."""
    kinds, found = {_kind(each.design) for each in racing}, []
    for advice in _in_order(state, ranking):
        if _kind(advice.design) not in kinds and advice.score is not None:
            kinds.add(_kind(advice.design))
            found.append(_candidate(advice))
    return tuple(found[: state.rules.explore_rounds * max(1, state.parallel - 1)])


def _in_order(state: State, ranking: Ranking) -> list[Advice]:
    """After the favourite comes the best design with each ingredient that the task calls for."""
    ordered = sorted(ranking, key=lambda advice: advice.race_order)
    trains_long = state.by_clock and not state.task.compiled and state.total >= state.rules.long_run_seconds
    if trains_long:
        ranking = Ranking(sorted(ranking, key=_is_hasty), [], [])
        ordered = _without_hasty(ordered, ranking)
    if trains_long or state.cost(state.rules.recorded_steps) < state.total:
        ordered = _varied(ordered, state.rules.designs_of_one_pair)
    ordered.sort(key=lambda advice: advice.score is None)
    firsts = ordered[:1]
    for has_it in _ingredients(state.task.profile):
        if not any(has_it(advice.design) for advice in firsts):
            firsts += [advice for advice in ranking if has_it(advice.design)][:1]
    firsts.sort(key=lambda advice: not advice.params.get("hindsight"))
    return firsts + [advice for advice in ordered if advice not in firsts]


def _is_hasty(advice: Advice) -> bool:
    """A network that was tuned and recorded only in short runs starts fast, and ends low in a long one."""
    return "minibatch" in LEARNERS[advice.learner].needs and not advice.has_outside_records


def _without_hasty(ordered: list[Advice], ranking: Ranking) -> list[Advice]:
    """Each hands its place to the best design of its learner that has long records and a later place."""
    found = list[Advice]()
    for advice in ordered:
        if _is_hasty(advice):
            heirs = (each for each in ranking if each.learner == advice.learner and each.has_outside_records)
            advice = next((each for each in heirs if each not in found), advice)
        if advice not in found:
            found.append(advice)
    return sorted(found + [advice for advice in ordered if advice not in found], key=_is_hasty)


def _ingredients(profile: Profile) -> Iterator[Callable[[Design], object]]:
    if profile.goal_inputs:
        yield lambda design: design.params.get("hindsight")
    if profile.hides_state and (profile.cue_distance or 0) >= _LONGEST_HISTORY:
        yield lambda design: design.approximator == "recurrent"
    elif profile.hides_state:
        yield lambda design: design.approximator == "recurrent" or design.params["history"] > 1
    if profile.grid_inputs:
        yield lambda design: design.approximator == "cnn"
    if (profile.reward_sparsity or 0) > _SPARSE and profile.state_dimension > _MOST_TILED_INPUTS:
        yield lambda design: design.params.get("count_bonus")


def _candidate(advice: Advice) -> Candidate:
    """Few known tasks have goals. Hindsight is made the favourite, which trains on while nothing has learned."""
    prior = 1.0 if advice.params.get("hindsight") else advice.score or 0.0
    expected = tuple(point[:2] for point in advice.expected_curve)
    return Candidate(advice.design, advice.seconds_per_step, prior, advice.steps_to_learn, expected=expected)


def _kind(design: Design) -> tuple[object, ...]:
    params = design.params
    switches = params.get("count_bonus"), params.get("hindsight"), params["history"] > 1, params["action_repeat"] > 1
    return design.pair, *map(bool, switches)


def _varied(ordered: list[Advice], most_alike: int) -> list[Advice]:
    first, later, seen = list[Advice](), list[Advice](), Counter[tuple[object, ...]]()
    for advice in ordered:
        kind = _kind(advice.design)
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


def winners_run(state: State) -> Run:
    """About what the winner of a search will have had."""
    if not state.by_clock:
        return Run(steps=state.total / 2, step_seconds=state.task.step_seconds)
    share = 1 if state.allows_teams and not state.task.compiled else 1 / 2
    return Run(seconds=share * state.total, step_seconds=state.task.step_seconds)


def imitators(state: State) -> tuple[Candidate, ...]:
    """With a start to imitate, these are the favourites."""
    if (IMITATORS[0].learner, IMITATORS[0].approximator) not in state.space.pairs():
        raise InputError(f"Only {IMITATORS[0].pair} can start from something, and the options rule it out.")
    return tuple(Candidate(state.space.narrowed(design), _IMITATORS_SECONDS, prior=1.1) for design in IMITATORS)
