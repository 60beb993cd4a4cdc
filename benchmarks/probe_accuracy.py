"""The probe against exact values, and its Markov test against the suite's truth: probe_accuracy.py [PART]..."""

import os
import sys
import threading
import time

import gymnasium as gym
import numpy as np
import pandas as pd

import advisor
from advisor.study.tasks import VARIANTS, suite_tasks, task_name


class Uncopyable(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


class Unrepeatable(Uncopyable):
    def step(self, action):
        self.unwrapped.np_random.bit_generator.advance(os.urandom(1)[0])
        return super().step(action)


def known_values():
    for wrap in (gym.Wrapper, Uncopyable, Unrepeatable):
        errors = []
        for options in VARIANTS["RandomMDP"]:
            for states in (100, 400):
                profile = advisor.probe(wrap(gym.make("advisor/RandomMDP-v0", states=states, **options)))
                errors.append([profile.values()[name] - options[name] for name in ("entropy", "controllability")])
        entropy, control = np.abs(errors).max(axis=0)
        print(f"{wrap.__name__}: worst of {len(errors)} tasks, {entropy:.3f} bits and {control:.3f}", flush=True)


def markov_test():
    wrong, seconds = [], []
    for source in suite_tasks():
        truth = not source.make()[0].unwrapped.dynamics.markov
        started = time.perf_counter()
        profile = advisor.probe(source.name, env_kwargs=source.kwargs, seed=1)
        seconds.append(time.perf_counter() - started)
        if profile.hides_state != truth or profile.hidden_state is None:
            wrong.append(f"  {task_name(source)}: {profile.hidden_state}")
    print(f"Markov test: right on {len(seconds) - len(wrong)} of {len(seconds)} tasks", *wrong, sep="\n")
    print(f"seconds a probe: median {np.median(seconds):.2f}, most {max(seconds):.2f}", flush=True)


def irrelevant_inputs():
    """Four inputs that drift, added to the first task of each family."""
    shifts = []
    for family, (options, *_) in VARIANTS.items():
        plain, noisy = (
            advisor.probe(f"advisor/{family}", env_kwargs=options | {"irrelevant": count}) for count in (0, 4)
        )
        shifts.append([abs(noisy.entropy - plain.entropy), abs(noisy.controllability - plain.controllability)])
        if shifts[-1][0] > 0.3 or shifts[-1][1] > 0.1:
            print(f"  {family}: {shifts[-1][0]:.2f} bits and {shifts[-1][1]:.2f}", flush=True)
    print(f"irrelevant inputs: median shifts {np.median(shifts, axis=0)}, largest {np.max(shifts, axis=0)}", flush=True)


def spread():
    rows = []
    for family, variants in VARIANTS.items():
        seeds = [advisor.probe(f"advisor/{family}", env_kwargs=variants[0], seed=seed).values() for seed in range(3)]
        rows.append(pd.DataFrame(seeds, dtype=float).std())
    print("deviation over seeds", pd.DataFrame(rows).agg(["median", "max"]).T.round(2), sep="\n", flush=True)


def timing():
    cases = [(name, {}) for name in ("CartPole", "MountainCar", "Acrobot", "Pendulum", "FrozenLake", "Taxi")]
    for name, options in cases + [("advisor/CartPole", {"irrelevant": count}) for count in (20, 200, 2000, 20_000)]:
        started = time.perf_counter()
        advisor.probe(name, env_kwargs=options)
        print(f"{name} {options or ''}: {time.perf_counter() - started:.2f} s", flush=True)


if __name__ == "__main__":
    for part in (markov_test, known_values, irrelevant_inputs, spread, timing):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
