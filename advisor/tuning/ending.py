"""The end of a search: select one of the best policies on new episodes, and score it on others."""

import math

from advisor.evaluation.goals import ONLINE
from advisor.tuning import online
from advisor.tuning.amounts import afterwards, early_stop, scoring_reserve, training_limit
from advisor.tuning.events import (
    FINISHED,
    SCORING,
    SELECTION,
    Abort,
    BeginStage,
    Command,
    Compare,
    Compared,
    Evaluate,
    Evaluated,
    PolicyKey,
    Select,
)
from advisor.tuning.state import State


def begin(state: State) -> BeginStage | Abort:
    if not (state.with_policy or state.incumbent):
        return Abort(cause) if (cause := last_failure(state)) else BeginStage(FINISHED)
    if state.goal.objective == ONLINE and state.with_policy:
        trial = online.winner(state)
        return BeginStage(SELECTION, stopped_early=early_stop(state), chosen=(trial.number, trial.policy_steps))
    # The leaders stay open, so that the winner among them can train on if the search is extended.
    leaders = state.members + [trial for trial in state.open.values() if trial not in state.members]
    return BeginStage(SELECTION, waiting=tuple(trial.number for trial in leaders), stopped_early=early_stop(state))


def next_command(state: State) -> Command | None:
    stage, happened = state.stage, state.ending
    if stage.name == SELECTION:
        if Select in happened:
            return BeginStage(SCORING, waiting=stage.waiting, stopped_early=stage.stopped_early)
        if Compare in happened:
            return _selected(state, happened[Compare], happened[Compared]) if Compared in happened else None
        return Select(stage.chosen) if stage.chosen else _comparison(state)
    if stage.name == SCORING:
        if Evaluated in happened:
            return BeginStage(FINISHED, stopped_early=stage.stopped_early)
        return None if Evaluate in happened else Evaluate(_scoring_amount(state))
    return None


def last_failure(state: State) -> str:
    return next((trial.failure for trial in reversed(state.trials.values()) if trial.failure), "")


def _comparison(state: State) -> Compare | Select:
    """The best validations, the leaders as they are now, and the winner of the round before."""
    best = [(trial.number, trial.policy_steps) for trial in state.by_score()[: state.rules.compared_policies]]
    leaders = [state.open[number] for number in state.stage.waiting if number in state.open][:2]
    latest = [
        (trial.number, trial.measured.steps)
        for trial in leaders
        if trial.has_checkpoint and trial.measured.steps > trial.policy_steps + 1
    ]
    earlier: list[PolicyKey] = [state.incumbent] if state.incumbent else []
    policies = list(dict.fromkeys([*best[:1], *earlier, *([] if state.stage.stopped_early else latest), *best[1:]]))
    amount = min(training_limit(state) - state.used, state.rules.selection_share * min(state.total, 2 * state.used))
    policies = policies[: max(1, int(amount * state.parallel / state.cost(10 * state.task.horizon)))]
    if len(policies) == 1:
        return Select(policies[0])
    return Compare(tuple(policies), amount / math.ceil(len(policies) / state.parallel))


def _selected(state: State, asked: Compare, found: Compared) -> Select:
    """Within a standard error of the best mean, the policy that has had the most training."""
    means = [-math.inf if mean is None else mean for mean in found.means]
    gaps = {
        key: (max(means) - mean, error) for key, mean, error in zip(asked.policies, means, found.errors, strict=True)
    }

    def training(key: PolicyKey) -> float:
        trial = state.trials[key[0]]
        return trial.spent * key[1] / max(trial.measured.steps, 1)

    chosen = max((key for key, (gap, error) in gaps.items() if gap <= error), key=training, default=asked.policies[0])
    pair = state.trials[chosen[0]].design.pair
    rivals = [
        key[0] for key, (gap, error) in gaps.items() if gap <= 2 * error and state.trials[key[0]].design.pair != pair
    ]
    return Select(chosen, rivals[0] if rivals else None)


def _scoring_amount(state: State) -> float:
    """Under a clock, a score is worth a small overrun."""
    left, reserve = max(state.total - afterwards(state) - state.used, 0), scoring_reserve(state)
    if not state.by_clock:
        return left
    return reserve if state.stage.stopped_early else max(left, reserve)
