"""The ranking on the suite's groups of families that it never saw: ranking.py [--set-aside] [--ablate] [--nested].

Each group is left out in turn, with the designs that were tuned on it. Groups weigh equally, and intervals are from a
bootstrap over them. By default the five groups that are set aside take no part at all. --nested also chooses among
MODELS within each fold, by a cross-validation on the other groups.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from likenesses import Nearest

from advisor.study.designs import PLAIN_PPO
from advisor.study.seeds import SET_ASIDE
from advisor.tuning.knowledge import design_row, with_shipped
from knowledge_base import Ranker, Run, portfolio
from knowledge_base.likeness import INPUTS, Likeness
from knowledge_base.ranking import complementary
from knowledge_base.scores import over_seeds, read_at, score_runs
from metafeatures import FEATURES, Profile

RUNS = {
    "40 s at 10 ms a step": Run(seconds=40, step_seconds=1e-2),
    "2 s at 50 µs": Run(seconds=2, step_seconds=5e-5),
    "2 s at 5 µs": Run(seconds=2, step_seconds=5e-6),
}
CONTROL = ["controllability", "forward_controllability"]
SPACES = ["state_dimension", "input_count", "state_bits", "action_dimension", "continuous_actions", "action_values"]
ABLATIONS = {
    "without entropy": ["entropy"],
    "without controllability": CONTROL,
    "without both": ["entropy", *CONTROL],
    "the spaces alone": [name for name in INPUTS if name not in SPACES],
}
MODELS = {
    "the shipped forest": Likeness,
    "leaves of 2": partial(Likeness, leaf=2),
    "leaves of 10": partial(Likeness, leaf=10),
    "all features at each split": partial(Likeness, feature_share=1.0),
    "nearest neighbours": Nearest,
}
TOP, INNER_FOLDS = 8, 3


def variants(known, ablate):
    """The same model, fitted on other features."""
    shuffled = known.tasks.assign(
        **{name: known.tasks[name].sample(frac=1, random_state=0).to_numpy() for name in INPUTS}
    )
    tables = {"model": known.tasks, "shuffled features": shuffled}
    tables |= {name: known.tasks.assign(**dict.fromkeys(blank, 0.0)) for name, blank in ABLATIONS.items() if ablate}
    return {name: Ranker(replace(known, tasks=tasks)) for name, tasks in tables.items()}


def chosen_within(known, truths, names):
    """The model whose first choices do best, when a third of these groups is left out at a time."""
    folds, totals = pd.factorize(known.tasks["group"], sort=True)[0] % INNER_FOLDS, dict.fromkeys(MODELS, 0.0)
    sizes, allowed = known.tasks["group"].value_counts(), np.isin(names, known.runs["design"].unique())
    for fold in range(INNER_FOLDS):
        for model, learn in MODELS.items():
            ranker = Ranker(known.of_tasks(known.tasks[folds != fold]), learn)
            for place, task in known.tasks[folds == fold].groupby("group").head(3).iterrows():
                for budget, run in RUNS.items():
                    truth = over_seeds(truths[budget][None, place])[0]
                    able = [names[i] for i in np.flatnonzero(allowed & np.isfinite(truth))]
                    first = ranker.rank(Profile(**task[list(FEATURES)]), able, run)[0].design
                    totals[model] += truth[names.index(first)] / min(3, sizes[task["group"]])
    return max(totals, key=totals.get)


def best_of(by_seed, among):
    """Chosen on half of the seeds and scored on the others, both ways round."""
    halves = [over_seeds(by_seed[None, among, start::2])[0] for start in (0, 1)]
    both = np.isfinite(sum(halves))
    return np.mean([scoring[both][choosing[both].argmax()] for choosing, scoring in (halves, halves[::-1])])


def static_order(regrets, weights):
    """The best design on average comes first. `regrets` is tasks × designs, and NaN where one did not run."""
    ran = weights @ np.isfinite(regrets)
    means = np.where(ran > 0, weights @ np.nan_to_num(regrets) / np.where(ran > 0, ran, 1), 1)
    return complementary(-(np.nan_to_num(regrets, nan=1) * weights[:, None]).T / weights.sum(), -means)


def judge(records, groups, ablate, nested):
    """A row for each task and budget. A task needs two seeds, so that the oracle can be scored."""
    scores, tasks, names = score_runs(records), records.tasks, list(records.designs["design"])
    costs = np.nan_to_num(over_seeds(scores.seconds_per_step), nan=1)
    truths = {name: read_at(scores.curves, run.affords(costs)[..., None]) for name, run in RUNS.items()}
    kinds = 2 * tasks["state_bits"].notna() + (tasks["continuous_actions"] > 0)
    weights, plain = 1 / tasks.groupby("group")["task"].transform("size"), design_row(PLAIN_PPO)["design"]
    for group in groups:
        known = records.without(group)
        rankers, allowed = variants(known, ablate), np.isin(names, known.runs["design"].unique())
        if nested:
            print(f"without {group}: {(model := chosen_within(known, truths, names))}", flush=True)
            rankers["model chosen within the fold"] = Ranker(known, MODELS[model])
        for place, task in tasks[tasks["group"] == group].iterrows():
            able, profile = np.flatnonzero(allowed & scores.ran[place]), Profile(**task[list(FEATURES)])
            if not np.isfinite(scores.diverged[place, names.index(plain), :2]).all():
                continue
            alike = ((kinds == kinds[place]) & (tasks["group"] != group)).to_numpy()
            for budget, run in RUNS.items():
                by_seed, means = truths[budget][place], over_seeds(truths[budget])
                regrets = np.nanmax(means[alike][:, allowed], axis=1)[:, None] - means[alike][:, able]
                static, truth = able[static_order(regrets, weights[alike].to_numpy())], means[place]
                rankings = {name: each.rank(profile, [names[i] for i in able], run) for name, each in rankers.items()}
                raced = [names.index(each.design) for each in portfolio(rankings["model"])]
                low, high, real = np.array([(*p.interval, truth[names.index(p.design)]) for p in rankings["model"]]).T
                yield {
                    "group": group,
                    "budget": budget,
                    "oracle": best_of(by_seed, able),
                    "median design": np.median(truth[able]),
                    "single best": truth[static[0]],
                    "ppo at defaults": truth[names.index(plain)],
                    **{name: truth[names.index(ranking[0].design)] for name, ranking in rankings.items()},
                    "model's top 8": best_of(by_seed, raced[:TOP]),
                    "portfolio's top 8": best_of(by_seed, static[:TOP]),
                    "coverage": np.mean((low - 1e-9 <= real) & (real <= high + 1e-9)),
                    "width": np.mean(high - low),
                }


def summarise(rows):
    groups = rows.groupby("group").mean(numeric_only=True)
    draws = np.random.default_rng(0).multinomial(len(groups), np.full(len(groups), 1 / len(groups)), 2000)
    means = pd.DataFrame(
        np.vstack([np.ones(len(groups)), draws]) @ groups.to_numpy() / len(groups), columns=groups.columns
    )

    def shown(values, form=".3f"):
        return f"{values[0]:{form}} ({values[1:].quantile(0.025):{form}} to {values[1:].quantile(0.975):{form}})"

    oracle, single, median = means.pop("oracle"), means["single best"], means["median design"]
    print(f"  80% intervals: coverage {shown(means.pop('coverage'), '.0%')}, width {means.pop('width')[0]:.2f}")
    for name, score in means.items():
        print(
            f"  {name}: regret {shown(oracle - score)},",
            f"{((oracle - score) / (oracle - median))[0]:.0%} of the median's;",
            f"gap closed {shown((score - single) / (oracle - single), '.0%')}",
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--set-aside", action="store_true", help="score those five groups: once, on a frozen model")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--nested", action="store_true")
    options, records = parser.parse_args(), with_shipped(None)
    records = records.of_tasks(records.tasks[records.tasks["package"] == ""].reset_index(drop=True))
    if not options.set_aside:
        records = records.of_tasks(records.without(*SET_ASIDE).tasks.reset_index(drop=True))
    groups = SET_ASIDE if options.set_aside else sorted(set(records.tasks["group"]))
    rows = pd.DataFrame(judge(records, groups, options.ablate, options.nested))
    print(f"{len(rows) // len(RUNS)} tasks in {rows['group'].nunique()} groups")
    for budget, part in [*rows.groupby("budget", sort=False), ("All three", rows)]:
        print(budget)
        summarise(part)


if __name__ == "__main__":
    main()
