"""Time and memory of a search on a log of so many million rows, each in a new process: large_logs.py 1 10."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import advisor

HOURS, BUDGET = 100, 10


def write(path, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).astype(np.float32)).add_prefix("obs_")
    heats = (table["obs_0"] > 0) ^ (rng.random(rows) < 0.2)
    table["action"], table["reward"] = (
        pd.Categorical.from_codes(heats.astype(int), ["off", "on"]),
        heats * table["obs_1"],
    )
    table["episode"], table["time"] = np.divmod(np.arange(rows), HOURS)
    table.to_parquet(path)


def search(path):
    started = time.perf_counter()
    result = advisor.autotune(transitions=path, budget=BUDGET, track=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{path}: {time.perf_counter() - started:.1f} s in all, {result.seconds:.1f} s of {BUDGET} s, {peak:.2f} GB")


if __name__ == "__main__":
    if sys.argv[1].endswith(".parquet"):
        search(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as folder:
            for millions in sys.argv[1:]:
                write(path := Path(folder, f"{millions}.parquet"), int(1e6 * float(millions)))
                subprocess.run([sys.executable, __file__, path], check=True)
