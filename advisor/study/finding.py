"""Find designs for the knowledge base by tuning, so that each learner is judged at its best.

`python -m advisor.study.finding` adds what is missing from `found.json`. Each design is tuned on a few groups of
families, which it records, so that an evaluation can leave it out where it would have an unfair start.
"""

import json
import zlib
from collections import Counter
from concurrent.futures import as_completed
from typing import Any, NamedTuple

import numpy as np
import optuna
import pandas as pd

from advisor.designs.design import Design
from advisor.envs.spec import EnvSpec
from advisor.execution.workers import start_workers
from advisor.files import replacing
from advisor.study.designs import FOUND, can_run
from advisor.study.runs import run_design, seconds_for
from advisor.study.seeds import SEEDS, SET_ASIDE
from advisor.study.tasks import shipped_tasks, task_name
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.tuning.sampling import nearest, new_study, suggest
from advisor.tuning.space import SearchSpace
from knowledge_base import SHIPPED, Records
from metafeatures import FEATURES, Profile

_GROUPS, _TRIALS, _FINALISTS, _FRESH_SEEDS = 4, 24, 3, 2
_LATE_POINTS, _EFFORT = 3, 0.5


class ReferenceTask(NamedTuple):
    """A task, and the late returns of random play and of the recorded designs on it."""

    env_spec: EnvSpec
    group: str
    profile: Profile
    random: float
    median: float
    best: float

    def score(self, returns: list[float], diverged: bool) -> float:
        """Half on the scale from the median design, since all look good where random play is a disaster."""
        late, gain = np.mean(returns[-_LATE_POINTS:]) if returns and not diverged else -np.inf, self.best - self.random
        shortfalls = (self.best - late) / np.array([gain, max(self.best - self.median, 0.02 * gain)])
        return float(np.mean(1 - np.clip(shortfalls, -0.2, 1.25)))


def tune_design(
    _handle: EnvHandle, start: Design, fixed: dict[str, Any], references: list[ReferenceTask]
) -> dict[str, Any]:
    """The start and the best trials meet again on fresh seeds."""
    handles = [EnvHandle(reference.env_spec) for reference in references]
    tasks = [survey(handle, seed=0, thorough=False) for handle in handles]
    space = SearchSpace(params=fixed)
    ranges = {key: span for reference in references for key, span in space.ranges(start, reference.profile).items()}

    def score(design: Design, seed: int) -> float:
        if not all(can_run(design, reference.profile) for reference in references):
            return -1.0
        runs = [run_design(handle, task, design, seed, _EFFORT) for handle, task in zip(handles, tasks, strict=True)]
        return float(
            np.mean([y.score(run["returns"], run["diverged"]) for y, run in zip(references, runs, strict=True)])
        )

    def objective(trial: optuna.Trial) -> float:
        return score(start.with_params(suggest(trial, "", start, ranges)), seed=1000 + trial.number)

    study = new_study(seed=0)
    study.enqueue_trial({key: nearest(span, start.params[key]) for key, span in ranges.items()})
    study.optimize(objective, n_trials=min(_TRIALS, 4 * len(ranges)))
    leaders = sorted(study.trials[1:], key=lambda trial: trial.value or 0, reverse=True)[:_FINALISTS]
    finalists = [start, *(start.with_params(_rounded(trial.params)) for trial in leaders)]
    fresh = [np.mean([score(design, 2000 + seed) for seed in range(_FRESH_SEEDS)]) for design in finalists]
    best = finalists[int(np.argmax(fresh))]
    return {
        **best.to_data() | {"params": {name: best.params[name] for name in sorted(best.stated)}},
        "tuned_on": sorted(reference.group for reference in references),
        "scores": {"start": round(float(fresh[0]), 3), "found": round(float(max(fresh)), 3)},
    }


def _rounded(params: dict[str, Any]) -> dict[str, Any]:
    return {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in params.items()}


def _references(records: Records) -> list[ReferenceTask]:
    runs = records.runs[~records.runs["diverged"] & (records.runs["returns"].map(len) > 0)]
    late = pd.Series([np.mean(returns[-_LATE_POINTS:]) for returns in runs["returns"]], runs.index)
    by_task = late.groupby([runs["task"], runs["design"]]).mean().groupby(level=0)
    medians, bests, env_specs = (
        by_task.median(),
        by_task.max(),
        {task_name(env_spec): env_spec for env_spec in shipped_tasks()},
    )
    return [
        ReferenceTask(
            env_specs[row["task"]],
            row["group"],
            Profile(**{name: row[name] for name in FEATURES if name in row}),
            row["random_return"],
            medians[row["task"]],
            bests[row["task"]],
        )
        for row in records.tasks.convert_dtypes().to_dict("records")
        if row["task"] in env_specs and row["group"] not in SET_ASIDE and bests[row["task"]] > row["random_return"]
    ]


def _share_out(references: list[ReferenceTask]) -> dict[str, list[ReferenceTask]]:
    """Designs of one pair get different groups, so that no fold of an evaluation lacks the pair."""
    used, shares = Counter[tuple[str, str]](), {}
    for name, seed in SEEDS.items():
        design, rng = seed.design, np.random.default_rng(zlib.crc32(name.encode()))
        shuffled = [references[place] for place in rng.permutation(len(references))]
        able = [each for each in shuffled if can_run(design, each.profile)]
        by_group = sorted({each.group: each for each in able}.values(), key=lambda y: used[design.pair, y.group])
        shares[name] = by_group[: min(_GROUPS, max(1, len(by_group) // 2))]
        used.update((design.pair, each.group) for each in shares[name])
    return shares


def main() -> None:
    found = json.loads(FOUND.read_text()) if FOUND.exists() else {}
    if SEEDS.keys() <= found.keys():
        return
    shares = {name: each for name, each in _share_out(_references(Records.read(SHIPPED))).items() if name not in found}
    with start_workers(None) as workers:
        futures = {
            workers.submit(share[0].env_spec, tune_design, SEEDS[name].design, SEEDS[name].fixed, share): name
            for name, share in sorted(shares.items(), key=lambda item: seconds_for(SEEDS[item[0]].design))
        }
        for future in as_completed(futures):
            found[futures[future]] = workers.result(future)
            with replacing(FOUND) as file:
                lines = [f" {json.dumps(name)}: {json.dumps(found[name])}" for name in SEEDS if name in found]
                file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
            print(futures[future], found[futures[future]]["scores"], flush=True)


if __name__ == "__main__":
    from advisor.study.finding import main as importable_main  # so that workers find its jobs by name

    importable_main()
