"""Where a search's budget went, and what more of it would bring."""

from collections import Counter

from advisor.reporting.phrases import counted, number
from advisor.tuning.events import CONFIRM, EXPLORE, RACE, SEARCH
from advisor.tuning.forecasts import gain_of_last_doubling, has_learned
from advisor.tuning.state import State, TrialState

_NAMED_PAIRS = 4


def explanation(state: State, winner: TrialState) -> dict[str, str]:
    lines = {"tried": _tried(state), "spent": _spent(state, winner)}
    return lines | ({} if state.stage.stopped_early or state.goal.online_steps else _outlook(state, winner))


def _tried(state: State) -> str:
    trials = sorted((trial for trial in state.trials.values() if trial.curve), key=lambda trial: -trial.score)
    bests = {trial.design.pair: trial.score for trial in reversed(trials)}
    named = [f"{pair} {number(bests[pair])}" for pair in dict.fromkeys(trial.design.pair for trial in trials)]
    stages = Counter(trial.stage for trial in state.trials.values())
    line = counted(stages[RACE] + stages[EXPLORE], "ranked design")
    if stages[SEARCH]:
        line += f" and {counted(stages[SEARCH], 'setting')} from Optuna"
    if stages[CONFIRM]:
        line += f", of which {stages[CONFIRM]} started again"
    return line + (f"; the best validations were {', '.join(named[:_NAMED_PAIRS])}" if named else "")


def _spent(state: State, winner: TrialState) -> str:
    others = sum(trial.spent for trial in state.trials.values() if trial is not winner)
    whole = max(state.used * state.parallel, winner.spent + others)
    cores = f", on up to {winner.most_cores} cores" if winner.most_cores > 1 else ""
    rest = "the probe, the scoring and waiting" if state.by_clock else "the probe and the scoring"
    return (
        f"{winner.spent / whole:.0%} on the winner's {winner.measured.steps:,} steps{cores}, "
        f"{others / whole:.0%} on the other trials, and the rest on {rest}"
    )


def _outlook(state: State, winner: TrialState) -> dict[str, str]:
    gain = gain_of_last_doubling(winner)
    if gain is None or not has_learned(state, winner):
        return {"outlook": "this run cannot tell what twice the budget would bring"}
    if not gain:
        return {"outlook": "the winner had levelled off, so twice the budget would probably add little"}
    return {"outlook": f"twice the budget may add about {gain:.2g}, as each late doubling of the winner's steps did"}
