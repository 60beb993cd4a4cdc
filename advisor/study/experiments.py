"""The study's own runs. The knowledge base holds tuned survivors, which understate instability and sensitivity.

An arm fixes some choices, and draws the other parameters from their declared ranges. On each task all arms get the same
draws, so that they differ in one factor and are tuned with the same effort. `python -m advisor.study.experiments` adds
what the shipped records lack.
"""

import zlib
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advisor.designs.design import Design, all_pairs
from advisor.envs.spec import EnvSpec, find
from advisor.execution.workers import Workers, start_workers
from advisor.learners import LEARNERS
from advisor.learners.exploration import STRATEGIES
from advisor.parameters import Parameter, Span
from advisor.study.exact import GAMMA
from advisor.study.filling import Filling
from advisor.study.runs import Run, late_return
from advisor.study.tasks import VARIANTS, task_name
from advisor.tuning.knowledge import design_row
from knowledge_base import SHIPPED, Records

RECORDS = SHIPPED.with_name("experiments")
LONG, SHORT = 2**16, 2**12
_UNDRAWN = ("action_grid", "action_repeat", "ordered_actions")  # they bear on few tasks


class Pool(NamedTuple):
    """Arms that meet on equal terms."""

    env_specs: list[EnvSpec]
    arms: dict[str, Design]
    steps: Callable[[Design], int]
    draws: int
    reruns: int  # of each arm's best draw on a task, on fresh seeds
    exact: bool = False  # whether policies are judged on the task's table


def _arms(learners: list[str], approximators: list[str], **fixed: Any) -> dict[str, Design]:
    designs = [Design(*pair, fixed) for pair in product(learners, approximators)]
    return {design.pair: design for design in designs}


def _varied(learner: str, approximator: str, name: str, values: list[Any], **fixed: Any) -> dict[str, Design]:
    return {f"{name}={value}": Design(learner, approximator, fixed | {name: value}) for value in values}


def _survey_steps(design: Design) -> int:
    return SHORT if LEARNERS[design.learner].refit or design.learner in ("sac", "dyna-q") else LONG // 2


_ON_TILES = ["sarsa", "expected-sarsa", "q-learning", "monte-carlo", "off-policy-monte-carlo", "residual", "qrc"]
_UNDER_SARSA = ["linear", "rbf", "fourier", "soft-aggregation", "adaptive-rbf", "fuzzy-automaton", "mlp"]
_UNDER_FITTED_Q = ["tiles", "linear", "mlp", "knn", "locally-weighted", "trees", "boosted", "fuzzy-automaton"]
LAMBDAS = [0.0, 0.4, 0.8, 0.95, 1.0]
GRID: dict[str, list[float]] = {
    "entropy": [1, 2, 4],
    "controllability": [0.05, 0.15, 0.3],
    "states": [100, 400, 1600],
    "layout": [0, 1, 2],
}


def pools() -> dict[str, Pool]:
    families = [find(f"advisor/{family}-v0", variants[0]) for family, variants in VARIANTS.items()]
    mdps = [find("advisor/RandomMDP-v0", dict(zip(GRID, cell, strict=True))) for cell in product(*GRID.values())]
    long = {
        **_arms([*_ON_TILES, "reinforce", "actor-critic", "vaps"], ["tiles"]),
        **_arms(["sarsa"], _UNDER_SARSA),
        **_varied("q-learning", "tiles", "exploration", list(STRATEGIES)[1:]),
        **_varied("sarsa", "tiles", "lambda", LAMBDAS),
        **_arms(["ppo", "dqn"], ["mlp"]),
    }
    short = {
        **_arms(["q-learning", "dyna-q", "value-iteration"], ["tiles"]),
        **_arms(["q-learning"], ["fuzzy-automaton", "mlp"]),
        **_arms(["fitted-q"], _UNDER_FITTED_Q, iterations=20),
    }
    grid = {
        **_arms(["sarsa", "q-learning", "monte-carlo", "actor-critic", "value-iteration"], ["table"], gamma=GAMMA),
        **_varied("sarsa", "table", "lambda", [0.0, 0.8], gamma=GAMMA),
    }
    survey = {Design(*pair).pair: Design(*pair) for pair in all_pairs()}
    survey |= _arms(["sac"], ["mlp"], net_arch=[64, 64], batch_size=64)  # its default network takes 5 ms a step
    defaults = {
        f"{learner}, α={alpha}, λ={decay}": Design(learner, "mlp", {"alpha": alpha, "lambda": decay})
        for learner, (alpha, decay) in product(["sarsa", "q-learning"], [(0.2, 0.8), (0.5, 0.4)])
    }
    return {
        "grid": Pool(mdps, grid, lambda _: LONG, draws=8, reruns=2, exact=True),
        "long": Pool(families, long, lambda _: LONG, draws=8, reruns=2),
        "short": Pool(families, short, lambda _: SHORT, draws=6, reruns=2),
        "survey": Pool(families, survey, _survey_steps, draws=1, reruns=0),
        "defaults": Pool(families, defaults, lambda _: LONG, draws=2, reruns=0),
    }


def drawn(arm: Design, key: str, count: int) -> Iterator[Design]:
    """A Latin hypercube, in which a parameter's shares of its range depend on `key` and its own name alone."""
    columns = {}
    for name, parameter in arm.parameters.items():
        if parameter.search and parameter.matters(arm.params) and name not in (*arm.stated, *_UNDRAWN):
            rng = np.random.default_rng(zlib.crc32(f"{key} {name}".encode()))
            columns[name] = [_at(parameter, share) for share in (rng.permutation(count) + rng.random(count)) / count]
    for draw in range(count):
        yield arm.with_params({name: values[draw] for name, values in columns.items()})


def _at(parameter: Parameter, share: float) -> Any:
    span = parameter.search
    assert span
    if not isinstance(span, Span):
        return span[int(share * len(span))]
    value = span.low * (span.high / span.low) ** share if span.log else span.low + share * (span.high - span.low)
    return round(value) if isinstance(parameter.default, int) else float(f"{value:.3g}")


def run_experiments(
    workers: Workers, pools: dict[str, Pool], folder: Path, on_progress: Callable[[float], object] = lambda _: None
) -> Records:
    filling = Filling(
        workers, [env_spec for pool in pools.values() for env_spec in pool.env_specs], folder, on_progress
    )
    rows, planned = [], {}
    for name, pool in pools.items():
        for task, (arm, design) in product(map(task_name, pool.env_specs), pool.arms.items()):
            # With a single draw there is nothing to pair, and more values are seen if each arm has its own.
            for draw, each in enumerate(drawn(design, task + arm if pool.draws == 1 else task, pool.draws)):
                row = design_row(each, pool=name, arm=arm, steps=pool.steps(design))
                row["design"] += f"/{zlib.crc32(f'{name} {arm} {task} {draw} {pool.steps(design)}'.encode()):08x}"
                rows.append(row)
                planned[row["design"]] = task, Run(row["design"], each, seed=0, steps=row["steps"], exact=pool.exact)
    filling.declare(pd.DataFrame(rows))
    for name, pool in pools.items():
        records = filling.fill_in([planned[row["design"]] for row in rows if row["pool"] == name])
        best = [planned[design] for design in _best_draws(records, name, pool.exact)]
        records = filling.fill_in([(task, run._replace(seed=1 + i)) for task, run in best for i in range(pool.reruns)])
    return records


def _best_draws(records: Records, pool: str, exact: bool) -> list[str]:
    runs = records.runs[records.runs["seed"] == 0].merge(records.designs[records.designs["pool"] == pool])
    score = (runs["exact_score"] if exact else runs["returns"].map(late_return)).mask(runs["diverged"], -np.inf)
    return list(runs.loc[score.groupby([runs["task"], runs["arm"]]).idxmax(), "design"])


if __name__ == "__main__":
    with start_workers(None) as workers:
        run_experiments(workers, pools(), RECORDS, lambda share: print(f"{share:.0%}", end="\r", flush=True))
