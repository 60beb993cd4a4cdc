"""From a search's folder back to its state."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.checks import typed
from advisor.errors import InputError
from advisor.evaluation.goals import DISCOUNTED
from advisor.evaluation.scoring import Score
from advisor.files import DAMAGE
from advisor.policies.policy import Policy, load
from advisor.tuning import event_log, events, trial_log
from advisor.tuning.folders import (
    DESIGN_FILE,
    EVENTS_FILE,
    POLICY_FILE,
    REPORT_FILE,
    RESULT_FILE,
    SEARCH_FILE,
    TRIALS_FILE,
    copy_result,
)
from advisor.tuning.request import Request
from advisor.tuning.run_store import RunStore
from advisor.tuning.search_file import SearchFile
from advisor.tuning.state import Record, State, TrialState

_LEAST_EXTENSION = 0.1  # of the new budget
_LOSS = "Some training could not go on, its file being damaged or from another release."


def resume(store: RunStore, search: SearchFile, request: Request, workers: int, allows_teams: bool) -> list[str]:
    """Leave the state ready to run or, if it has no candidates, ready for a new round. Return notes for the user."""
    state, folder, end = store.state, store.folder, 0
    assert folder
    if search.progress:
        _import(store, folder, search.progress)
    elif (folder / EVENTS_FILE).exists():
        end = event_log.replay(folder / EVENTS_FILE, state)
    total = request.budget or request.steps or state.total or request.allowed.total
    _require_budget(state, total)
    lost = [] if search.progress else store.read_files()
    if (folder / EVENTS_FILE).exists():
        os.truncate(folder / EVENTS_FILE, end)
    is_extended = state.is_finished and total > state.total
    has_losses = bool(lost) or bool(search.progress and not state.is_finished)
    if is_extended or has_losses:  # its policy may be better than any that follows
        copy_result(folder, folder / f"round-{state.round}")
    for event in lost:
        if event.policy and state.is_finished and state.incumbent:
            store.policies[state.incumbent] = load(folder / POLICY_FILE)
        else:
            store.record(event, state.seconds)
    if is_extended or not state.is_finished:
        store.record(events.Configured(total, workers, allows_teams), state.seconds)
        for name in (DESIGN_FILE, RESULT_FILE, REPORT_FILE):  # they would soon describe another policy
            (folder / name).unlink(missing_ok=True)
    if is_extended or (lost and not state.is_finished and all(trial.is_out for trial in state.open.values())):
        store.record(events.RoundEnded(), state.seconds)
    return [_LOSS] if has_losses else []


def _require_budget(state: State, total: float) -> None:
    if total < state.total:
        had = f"{state.total:g} s" if state.by_clock else f"{state.total:,.0f} steps"
        raise InputError(f"The search to resume had a budget of {had}, which may only grow. It is the total.")
    if state.is_finished and total > state.total and total - state.used < _LEAST_EXTENSION * total:
        raise InputError("That adds too little to the finished search. The budget is the total: raise it by a quarter.")


def _import(store: RunStore, folder: Path, progress: dict[str, Any]) -> None:
    """Format 1. Its finished trials and its best policy carry over, and open trials end, as they did on any upgrade."""
    records = trial_log.read(folder / TRIALS_FILE) if (folder / TRIALS_FILE).exists() else []
    policy = load(folder / POLICY_FILE) if (folder / POLICY_FILE).exists() else None
    try:
        (seconds, steps), outcome, incumbent, evaluated = (
            typed(progress["spent"], list[float]),
            progress["outcome"],
            None,
            None,
        )
        if policy:
            owners = [record["number"] for record in records if record["seed"] == policy.recipe.seed]
            if not owners:
                owners = [max([progress["next_number"], *(record["number"] + 1 for record in records)])]
                records.append(_record_without_trial(store.state, owners[0], policy))
            incumbent = owners[-1], policy.recipe.steps or 0
            store.policies[incumbent] = policy
        if outcome:
            rule = typed(outcome["rule"], Score | None) if store.state.goal.objective != DISCOUNTED else None
            evaluated = events.Evaluated(typed(outcome["score"], Score), rule)  # it did not discount the rule's returns
        whole = {"round": progress["round"], "steps": steps, "online_steps": progress["online_steps"]}
        imported = typed(whole | {"records": records, "incumbent": None}, events.Imported)
        store.record(events.Configured(typed(progress["budget"], float), 1), seconds)
        store.record(
            replace(imported, incumbent=incumbent, outcome=evaluated, is_finished=outcome is not None), seconds
        )
    except DAMAGE:
        raise InputError(f"{folder / SEARCH_FILE} or {TRIALS_FILE} is damaged, so the search cannot go on.") from None


def _record_without_trial(state: State, number: int, policy: Policy) -> Record:
    recipe = policy.recipe
    candidate = events.Candidate(recipe.design, seconds_per_step=1e-5)
    return state.record_of(TrialState(number, 1, events.RACE, candidate, recipe.seed, recipe.planned_steps or 1))
