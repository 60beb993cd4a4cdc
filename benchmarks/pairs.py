"""Steps a second of every pair through `advisor train`, at its defaults: pairs.py [LEARNER]...

Batch learners take 10,000 steps, since their cost grows with what they hold. The others run for about a second.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from advisor.approximators import LISTED
from advisor.designs.design import approximators_of
from advisor.learners import ACTING

ADVISOR = Path(sys.executable).with_name("advisor")
SHOWN = [name for name in LISTED if name != "cnn"]  # it needs a grid, so speed.py times it


def rate(learner, approximator):
    env = "advisor/Taxi" if approximator == "table" else "MountainCarContinuous" if learner == "sac" else "MountainCar"
    length = ["--steps", "10000"] if ACTING[learner].refit else ["--budget", "0.6s"]
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["train", "--env", env, "--learner", learner, "--approximator", approximator, *length, "--json"]
        result = json.loads(subprocess.run([ADVISOR, *arguments], cwd=folder, capture_output=True, check=True).stdout)
    return result["env_steps"] / result["train_seconds"]


def main(learners):
    print("| Thousands of steps a second |", " | ".join(f"`{name}`" for name in SHOWN), "|")
    print("|---" * (len(SHOWN) + 1) + "|")
    for learner in learners or ACTING:
        names = [name for name in approximators_of(learner) if name in SHOWN]
        rates = {name: float(f"{rate(learner, name) / 1000:.2g}") for name in names}
        print(
            f"| `{learner}` |",
            " | ".join(f"{rates[name]:,g}" if name in rates else "" for name in SHOWN),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
