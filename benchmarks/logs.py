"""Advice from logs, judged by the true return: logs.py FOLDER [SECONDS] [WORD]...

The logs and the results are kept in FOLDER, and what is there is not made again.
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from onnx.reference import ReferenceEvaluator
from operators import OPERATORS, TASKS, log_of, rule_for, true_return

import advisor


def judged(task, operator, folder, seconds):
    path = log_of(task, operator, folder)
    result = advisor.autotune(transitions=path, budget=seconds, track=False)
    returns = pd.read_parquet(path).groupby("episode")["reward"].sum()
    ours, error = true_return(task, lambda seen: result.policy.predict(np.ravel(seen))[0])
    rule = rule_for(task, folder)
    return {
        **{"task": task, "operator": operator, "design": result.design.pair, "seconds": result.seconds},
        **{"true": ours, "error": error, "log": returns.mean(), "log_error": returns.sem()},
        **{"rule": true_return(task, lambda seen: rule.predict(seen)[0], 10_000)[0]},
        **{"estimate": result.estimate.mean_return, "low": result.estimate.ci95[0], "high": result.estimate.ci95[1]},
    }


def peers_return(task, path):
    """Of the policy that logs_peer.py left."""
    runtime = ReferenceEvaluator(str(path))
    return true_return(
        task, lambda seen: runtime.run(None, {runtime.input_names[0]: np.float32([np.ravel(seen)])})[0], 5000
    )


def summarise(rows):
    noise, distance = 2 * np.hypot(rows["error"], rows["log_error"]), rows["rule"] - rows["log"]
    holds = (rows["true"] + 2 * rows["error"] >= rows["low"]) & (rows["true"] - 2 * rows["error"] <= rows["high"])
    is_noisy = (rows["operator"] == "30% random") & (distance > 0)
    print(rows.drop(columns=["log_error"]).round(2).to_string())
    print(f"{len(rows)} logs. Worse than the log on {(rows['true'] < rows['log'] - noise).sum()}")
    print(f"Better on {(rows['true'] > rows['log'] + noise).sum()}")
    print(f"The interval holds the measured return on {rows['true'].between(rows['low'], rows['high']).sum()},")
    print(f"and meets that return's own interval on {holds.sum()}")
    print(f"With 30% random actions, on {is_noisy.sum()} logs, medians as shares of the way from the log to the rule:")
    print(f"  the policy {((rows['true'] - rows['log']) / distance)[is_noisy].median():.2f}")
    print(f"  the estimate's error {((rows['estimate'] - rows['true']).abs() / distance)[is_noisy].median():.2f}")


def main(folder, seconds=10, *words):
    (folder := Path(folder)).mkdir(exist_ok=True)
    for task, operator in product(TASKS, OPERATORS):
        path = folder / f"{task.rpartition('/')[2]} {operator}.json"
        if not path.exists() and (not words or any(word in path.stem for word in words)):
            path.write_text(json.dumps(judged(task, operator, folder, float(seconds))))
    rows = {path: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}
    summarise(pd.DataFrame(rows.values()))
    for path, row in rows.items():
        if path.with_suffix(".onnx").exists():
            theirs, error = peers_return(row["task"], path.with_suffix(".onnx"))
            verdict = "behind" if row["true"] < theirs - 2 * np.hypot(error, row["error"]) else "level or ahead"
            print(f"{path.stem}: {row['true']:.4g} against d3rlpy's {theirs:.4g}, {verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
