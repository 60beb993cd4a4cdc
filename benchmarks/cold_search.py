"""Advice against an Optuna search that starts from nothing: cold_search.py [SECONDS].

On a task of each group, with one worker, and without the records of that group. The cold search chooses among all pairs
and their ranges, in 40 trials with pruning, and then trains the best for the last 30% of its time.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import numpy as np
import optuna
import pandas as pd
from likenesses import ByKind
from threadpoolctl import threadpool_limits
from tuning import tuned

import advisor
from advisor.api import searching
from advisor.designs.design import Design, all_pairs
from advisor.envs.spec import find
from advisor.study.designs import can_run
from advisor.study.tasks import VARIANTS
from advisor.suite.families import FAMILIES
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.training.trial import Trial
from advisor.tuning.advice import LocalAdviser
from advisor.tuning.sampling import new_study, suggest
from advisor.tuning.space import SearchSpace
from knowledge_base import SHIPPED, Ranker, Records
from metafeatures import Allowance

TRIALS, SEARCHING = 40, 0.7


def cold(name, options, _group, seconds):
    handle, study, trials = EnvHandle(find(name, options)), new_study(0), []
    task = survey(handle, 0, thorough=False)
    able = [design for design in (Design(*pair) for pair in all_pairs()) if can_run(design, task.profile)]
    for design in able:
        design.compile()
    budget, each = Allowance(seconds=seconds), seconds * SEARCHING / TRIALS

    def train(trial, length, points):
        for _ in range(points):
            trial.train(handle, task, Allowance(seconds=0.85 * length / points), to_episode_end=True)
            if trial.diverged:
                break
            validation = Allowance(max(1.5 * task.horizon, 10_000), 0.4 * length / points)
            trial.validate(handle, task, trial.policy(task), 1, 20_000, validation)
        trial.pause(handle)
        return score(trial)

    def score(trial):
        return max(trial.goal.score_of(trial.curve), -1e300)

    def objective(asked):
        learner = asked.suggest_categorical("learner", sorted({design.learner for design in able}))
        choices = [design.approximator for design in able if design.learner == learner]
        start = Design(learner, asked.suggest_categorical(learner, choices))
        params = suggest(asked, start.pair, start, SearchSpace().ranges(start, task.profile))
        params |= {name: asked.suggest_categorical(name, (1, 4)) for name in ("history", "action_repeat")}
        if not can_run(design := start.with_params(params), task.profile):
            raise optuna.TrialPruned
        trials.append(trial := Trial(design, asked.number, 2**17))
        asked.report(train(trial, 0.4 * each, 1), 0)
        if asked.should_prune() or trial.diverged:
            raise optuna.TrialPruned
        return train(trial, 0.6 * each, 2)

    study.optimize(objective, timeout=seconds * SEARCHING)
    train(best := max(trials, key=score), budget.seconds_left, 10)
    return best.best


def advised(name, options, group, seconds, by_kind=False):
    adviser = LocalAdviser(Records.read(SHIPPED).without(group))
    if by_kind:
        adviser.ranker = Ranker(adviser.ranker.records, ByKind)
    with patch.object(searching, "local_adviser", lambda _: adviser):
        return tuned(name, env_kwargs=options, budget=seconds).policy


def gain(family, search, *arguments):
    name, options = f"advisor/{family}", VARIANTS[family][len(VARIANTS[family]) // 2]
    with threadpool_limits(1):
        policy = search(name, options, FAMILIES[family].group, *arguments)
    random = np.mean(survey(EnvHandle(find(name, options)), 0, thorough=False).random_returns)
    return advisor.evaluate(policy, name, env_kwargs=options, episodes=500, seed=10**6).mean_return - random


def main(seconds=25):
    families, seconds = list({FAMILIES[family].group: family for family in VARIANTS}.values()), float(seconds)
    sides = {
        "cold Optuna": (cold, seconds),
        "advice, a fifth of the time": (advised, seconds / 5),
        "advice, a tenth": (advised, seconds / 10),
        "static portfolio, a fifth": (advised, seconds / 5, True),
    }
    with ProcessPoolExecutor() as pool:
        futures = {name: [pool.submit(gain, family, *side) for family in families] for name, side in sides.items()}
        gains = pd.DataFrame({name: [future.result() for future in row] for name, row in futures.items()}, families)
    scores = gains.div(gains.max(axis=1).clip(lower=1e-9), axis=0).clip(lower=0)
    print(scores.round(2).to_string())
    for name, column in scores.items():
        print(f"{name}: {column.mean():.3f} (± {(column - scores['cold Optuna']).sem():.3f} beside the cold search)")


if __name__ == "__main__":
    main(*sys.argv[1:])
