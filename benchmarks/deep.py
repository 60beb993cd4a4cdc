"""Returns of the example designs on other people's environments: deep.py [ROW]....

It needs `pip install ".[mujoco]" minatar minigrid popgym gymnasium-robotics`. Each finished run is added to
deep.jsonl in the current folder, and is not run again.
"""

import json
import statistics
import sys
from pathlib import Path

import advisor

HERE, LOG = Path(__file__).parent, Path("deep.jsonl")
WALKERS = ["Hopper-v4", "HalfCheetah-v4", "Walker2d-v4"]
OWN = f"{HERE / 'deep_envs.py'}:"
MINATAR = [OWN + "breakout", OWN + "space_invaders"]
POPGYM = [f"popgym:popgym-{name}Easy-v0" for name in ("RepeatPrevious", "PositionOnlyCartPole")]
MINIGRID = [f"minigrid:MiniGrid-{name}-v0" for name in ("Unlock", "KeyCorridorS3R1")]

# A design in docs/designs, its environments, and the length of a run.
ROWS = {
    "ppo": ("ppo-strong", WALKERS, {"steps": 1_000_000}),
    "ppo-two-workers": ("ppo-strong", WALKERS, {"steps": 1_000_000, "workers": 2}),
    "sac": ("sac-strong", WALKERS, {"steps": 100_000}),
    "sac-two-workers": ("sac-strong", WALKERS, {"steps": 100_000, "workers": 2}),
    "minatar": ("pqn-grid", MINATAR, {"budget": "60s"}),
    "minatar-ppo": ("ppo-quick", MINATAR, {"budget": "40s"}),
    "memory": ("ppo-memory", [*POPGYM, "advisor.study.mechanisms:Cue"], {"budget": "30s"}),
    "fetch": ("sac-goals", ["gymnasium_robotics:FetchReach-v4"], {"budget": "20s"}),
    "switches": ("dqn-goals", [f"{HERE.parent / 'tests/more_user_envs.py'}:SparseGoal"], {"budget": "10s"}),
    "minigrid": ("ppo-grid", MINIGRID, {"budget": "30s"}),
}


def run(row, env, seed):
    design, _, length = ROWS[row]
    key = [row, env.rpartition(":")[2], seed]
    for line in LOG.read_text().splitlines() if LOG.exists() else []:
        if (earlier := json.loads(line))["key"] == key:
            return earlier
    trained = advisor.run_trial(HERE.parent / f"docs/designs/{design}.yaml", env, seed=seed, **length)
    score = advisor.evaluate(trained.policy, env, episodes=20 if env in WALKERS else 100)
    result = {
        "key": key,
        "return": score.mean_return,
        "steps": trained.trial.steps,
        "seconds": trained.trial.train_seconds,
    }
    with LOG.open("a") as log:
        print(json.dumps(result), file=log)
    return result


def main(words):
    for row in words or ROWS:
        for env in ROWS[row][1]:
            runs = [run(row, env, seed) for seed in (1, 2, 3)]
            steps, seconds, middle = (
                statistics.median(each[key] for each in runs) for key in ("steps", "seconds", "return")
            )
            returns = ", ".join(f"{each['return']:.4g}" for each in runs)
            print(
                f"{row}, {runs[0]['key'][1]}: {middle:.4g} ({returns}), {steps:,} steps in {seconds:.0f} s", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1:])
