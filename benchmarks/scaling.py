"""Two workers against one at equal updates for each step, and memory over a long run: scaling.py [WORD]...

It needs `pip install ".[mujoco]" minatar`. The figures for 16 and 64 cores are Amdahl's law, not measurements.
"""

import statistics
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

import advisor
from advisor import Design
from advisor.api.one_design import train_request
from advisor.execution.workers import Workers
from advisor.tuning.request import Request

HERE = Path(__file__).parent
DESIGNS, BREAKOUT = HERE.parent / "docs/designs", f"{HERE / 'deep_envs.py'}:breakout"
SEARCH = Design("policy-search", "linear", {"search": "random", "scaling": "running"})
ROWS = {
    "ppo, HalfCheetah": (DESIGNS / "ppo-strong.yaml", "HalfCheetah-v4", 61_440),
    "ppo, Pendulum": (DESIGNS / "ppo-strong.yaml", f"{HERE / 'envs.py'}:Pendulum", 204_800),
    "sac, HalfCheetah": (DESIGNS / "sac-strong.yaml", "HalfCheetah-v4", 7_000),
    "dqn, CartPole": (Design("dqn", "mlp"), f"{HERE / 'envs.py'}:CartPole", 300_000),
    "pqn + cnn, Breakout": (DESIGNS / "pqn-grid.yaml", BREAKOUT, 81_920),
    "ppo + recurrent, Cue": (DESIGNS / "ppo-memory.yaml", "advisor.study.mechanisms:Cue", 307_200),
    "policy-search, HalfCheetah": (SEARCH, "HalfCheetah-v4", 96_000),
}


def speed_up(name, design, env, steps):
    """One worker and two take turns, so that a slow moment of the machine falls on both."""
    with Workers(2) as pool:

        def seconds(count, seed):
            request = Request(design=design, env=env, steps=steps, seed=seed, workers=count)
            return train_request(pool, request, with_curve=False).trial.train_seconds

        pairs = [(seconds(1, seed), seconds(2, seed)) for seed in range(3)]
    ratio, alone = statistics.median(one / two for one, two in pairs), statistics.median(one for one, _ in pairs)
    serial = max(2 / ratio - 1, 0)
    modelled = " and ".join(f"{1 / (serial + (1 - serial) / cores):.1f} ×" for cores in (16, 64))
    print(
        f"{name}: {steps / alone:,.0f} steps/s alone, {ratio:.2f} ×, {serial:.0%} serial, model {modelled}", flush=True
    )


def memory(seconds=60):
    """The proportional set size of this process and all its workers."""
    sizes, over = [], threading.Event()

    def watch():
        while not over.wait(1):
            with suppress(psutil.Error):
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                sizes.append(sum(process.memory_full_info().pss for process in family) / 1e6)

    threading.Thread(target=watch).start()
    advisor.train(DESIGNS / "pqn-grid.yaml", BREAKOUT, budget=seconds, workers=2)
    over.set()
    print("memory at each tenth of the run, MB:", *(f"{sizes[len(sizes) * tenth // 10]:.0f}" for tenth in range(1, 10)))


if __name__ == "__main__":
    words = sys.argv[1:]
    for name, row in ROWS.items():
        if not words or any(word in name for word in words):
            speed_up(name, *row)
    if not words or "memory" in words:
        memory()
