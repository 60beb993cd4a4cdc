"""The ranking on other people's tasks, leaving out one package at a time: outside_ranking.py [--set-aside].

The designs that were tuned on the package go too. A choice is among the designs that ran on the task, and is scored
at the end of their runs. Intervals are from a bootstrap over the tasks. By default, three packages take no part.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from ranking import ABLATIONS, static_order

from advisor.study.analysis.evidence import final_scores
from advisor.study.designs import PLAIN_PPO
from advisor.study.outside_tasks import SET_ASIDE
from advisor.tuning.knowledge import design_row, with_shipped
from knowledge_base import Ranker, Run, portfolio
from knowledge_base.likeness import INPUTS
from knowledge_base.ranking import NEAR_BEST
from metafeatures import FEATURES, Profile

FEWEST_TASKS = 10  # on which a design must have run to count as the best single one
SECONDS = 30  # about what a winner gets of the default budget


def rankers(known):
    shuffled = known.tasks.assign(
        **{name: known.tasks[name].sample(frac=1, random_state=0).to_numpy() for name in INPUTS}
    )
    tables = {"model": known.tasks, "shuffled features": shuffled}
    tables |= {
        name: known.tasks.assign(**dict.fromkeys(ABLATIONS[name], 0.0)) for name in ("the spaces alone", "without both")
    }
    return {name: Ranker(replace(known, tasks=tasks)) for name, tasks in tables.items()}


def judge(records, packages):
    truth, tasks = final_scores(records), records.tasks.set_index("task")
    for package in packages:
        own = tasks[(tasks["package"] == package) & tasks.index.isin(truth.index)]
        if not len(own):
            continue
        known = records.without(package, *own["group"])
        models, others = rankers(known), truth[truth.index.isin(known.tasks["task"])]
        for name, task in own.iterrows():
            scores = truth.loc[name].dropna()
            scores = scores[scores.index.isin(known.designs["design"])]
            is_alike = (tasks.loc[others.index, "continuous_actions"] > 0) == (task["continuous_actions"] > 0)
            regrets = 1 - others.loc[is_alike & (tasks.loc[others.index, "package"] != ""), scores.index]
            regrets = regrets.loc[:, regrets.count() >= FEWEST_TASKS].reindex(columns=scores.index).to_numpy()
            static = scores.index[static_order(regrets, np.ones(len(regrets)))]
            profile, run = Profile(**task[list(FEATURES)]), Run(seconds=SECONDS, step_seconds=task["step_seconds"])
            rankings = {key: model.rank(profile, list(scores.index), run) for key, model in models.items()}
            yield {
                "oracle": scores.max(),
                "single best": scores[static[0]],
                "plain ppo": scores.get(design_row(PLAIN_PPO)["design"]),
                **{key: scores[ranking[0].design] for key, ranking in rankings.items()},
                "model's first three": scores[[each.design for each in portfolio(rankings["model"])[:3]]].max(),
                "portfolio's first three": scores[static[:3]].max(),
                "chances": [
                    (each.chance_near_best, scores[each.design] >= scores.max() - NEAR_BEST)
                    for each in rankings["model"]
                ],
            }


def main(words):
    records = with_shipped(None)
    if "--set-aside" not in words:
        records = replace(records.without(*SET_ASIDE), designs=records.designs)
    rows = pd.DataFrame(judge(records, SET_ASIDE if words else sorted(set(records.tasks["package"]) - {""})))
    chances = pd.DataFrame(np.concatenate(rows.pop("chances")), columns=["said", "happened"])
    draws = np.random.default_rng(0).multinomial(len(rows), np.full(len(rows), 1 / len(rows)), 2000)
    means = pd.DataFrame(
        np.vstack([np.ones(len(rows)), draws]) @ rows.fillna(0).to_numpy() / len(rows), columns=rows.columns
    )
    print(f"{len(rows)} tasks")
    for name, score in means.items():
        closed = (score - means["single best"]) / (means["oracle"] - means["single best"])
        low, high = closed[1:].quantile([0.025, 0.975])
        print(f"{name}: {score[0]:.3f}, gap closed {closed[0]:.0%} ({low:.0%} to {high:.0%})")
    print(
        chances.groupby(pd.cut(chances["said"], [0, 0.2, 0.35, 0.5, 1]), observed=True).agg(["mean", "size"]).round(2)
    )


if __name__ == "__main__":
    main(sys.argv[1:])
