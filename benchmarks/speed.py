"""Steps a second on one core, ours beside the peers': speed.py [WORD]... runs the rows whose name has a word.

The word `alone` leaves out the peers. The row for `cnn` needs `pip install minatar`.
"""

import itertools
import os
import sys
import time
import timeit
from functools import cache, partial

import deep_envs
import envs
import numpy as np
from peers import HERE, run_peer
from scipy.linalg.blas import sgemm
from threadpoolctl import threadpool_info, threadpool_limits

import advisor
from advisor import Design
from advisor.envs.spec import find
from advisor.nn.layout import DENSE, matrices_of
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.training.trial import Trial
from metafeatures import Allowance

WIDE, WIDE_CONTINUOUS = f"{HERE}/envs.py:Wide", f"{HERE}/envs.py:wide_continuous"
SARSA = Design(
    "sarsa", "tiles", {"lambda": 0.9, "tilings": 10, "resolution": 10, "alpha": 0.1, "epsilon": 0, "gamma": 1}
)


def rows():
    """Name, design, environment, steps, and the peers' arguments."""
    relu = {"net_arch": [64, 64], "activation_fn": "relu"}
    ppo, dqn, sac = (Design(learner, "mlp") for learner in ("ppo", "dqn", "sac"))
    small_sac = sac.with_params(relu | {"batch_size": 100})
    return [
        ("sarsa, compiled MountainCar", SARSA, "MountainCar", 5_000_000, ["mushroom sarsa MountainCar-v0 20000"]),
        ("sarsa, hosted MountainCar", SARSA, envs.MountainCar, 300_000, []),
        ("ppo, compiled CartPole", ppo, "CartPole", 409_600, ["rejax ppo CartPole-v1 409600", "sb3 ppo CartPole-v1 8"]),
        ("pqn, compiled CartPole", Design("pqn", "mlp"), "CartPole", 2_048_000, ["rejax pqn CartPole-v1 2048000"]),
        (
            "recurrent ppo, hosted CartPole",
            Design("ppo", "recurrent"),
            envs.CartPole,
            204_800,
            ["sb3_network recurrent CartPole-v1 10"],
        ),
        (
            "cnn ppo, hosted Breakout",
            Design("ppo", "cnn"),
            deep_envs.breakout,
            81_920,
            [f"sb3_network cnn {HERE}/deep_envs.py:breakout 10"],
        ),
        ("dqn, compiled CartPole", dqn, "CartPole", 500_000, ["sb3 dqn CartPole-v1 8"]),
        (
            "ppo 64 × 64 ReLU, hosted Pendulum",
            ppo.with_params(relu),
            envs.Pendulum,
            204_800,
            ["rltools ppo Pendulum-v1 204800"],
        ),
        ("sac 64 × 64, hosted Pendulum", small_sac, envs.Pendulum, 30_000, ["rltools sac Pendulum-v1 30000"]),
        ("sac defaults, hosted Pendulum", sac, envs.Pendulum, 2_000, ["sb3 sac Pendulum-v1 14"]),
        ("ppo, 100 inputs, hosted", ppo, envs.Wide, 204_800, [f"sb3 ppo {WIDE} 8"]),
        ("dqn, 100 inputs, hosted", dqn, envs.Wide, 200_000, [f"sb3 dqn {WIDE} 8"]),
        ("sac defaults, 100 inputs, hosted", sac, envs.wide_continuous, 2_000, [f"sb3 sac {WIDE_CONTINUOUS} 14"]),
    ]


def our_rate(design, env, steps, limit=None):
    """The median of three seeds, with the last one's task and agent."""
    handle = EnvHandle(find(env, max_episode_steps=limit))
    task, rates = survey(handle, 0, thorough=False, tries_second=True), []
    design.compile()
    for seed in range(3):
        trial = Trial(design, seed, steps)
        trial.train(handle, task, Allowance(steps))
        rates.append(trial.steps / trial.train_seconds)
    return np.median(rates), task, trial.learning[1]


def rate_alone(make, steps=100_000):
    """The environment stepped with actions that were drawn beforehand."""
    env, rates = make(), []
    actions = [env.action_space.sample() for _ in range(1000)]
    for _ in range(3):
        env.reset()
        started = time.perf_counter()
        for action in itertools.islice(itertools.cycle(actions), steps):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        rates.append(steps / (time.perf_counter() - started))
    return np.median(rates)


@cache
def sgemm_flops():
    a, c, best = np.ones((512, 512), np.float32, order="F"), np.zeros((512, 512), np.float32, order="F"), 0
    for _ in range(100):
        started = time.perf_counter()
        sgemm(1, a, a, c=c, overwrite_c=True)
        best = max(best, 2 * 512**3 / (time.perf_counter() - started))
    return best


def flops_per_step(design, agent):
    """Of the matrix products in learning. The first layer needs no gradient of its inputs."""

    def passes(network):
        sizes = [2 * matrix[:-1].size for kind, matrix in matrices_of(network.layout, network.weights) if kind == DENSE]
        return sum(sizes), 3 * sum(sizes) - sizes[0]  # forward alone; forward and backward

    params = design.params
    if design.learner == "ppo":
        return sum(forward + params["n_epochs"] * both for forward, both in map(passes, (agent.actor, agent.critic)))
    if design.learner == "pqn":
        return passes(agent.network)[0] + params["n_epochs"] * passes(agent.network)[1]
    if design.learner == "dqn":
        return passes(agent.online)[0] + sum(passes(agent.online)) * params["batch_size"] / params["train_freq"]
    forward, both = passes(agent.critics[0].online)
    return params["batch_size"] * (sum(passes(agent.actor)) + 2 * (2.5 * forward + both))


def hosting_cost():
    """The cheapest learner is part of the difference, so this is an upper bound."""
    for continuous in (False, True):

        def make(continuous=continuous):
            return envs.Idle(continuous=continuous)

        ours = our_rate(Design("sarsa", "linear", {"lambda": 0, "action_grid": 2}), make, 1_000_000, limit=1000)[0]
        extra = 1e6 * (1 / ours - 1 / rate_alone(make, 1_000_000))
        print(f"hosting 8 inputs and {'Box' if continuous else 'Discrete'} actions: {extra:.2f} µs a step", flush=True)


def acting_cost():
    for design in (SARSA, Design("ppo", "mlp")):
        policy, observation = advisor.train(design, "MountainCar", steps=100), np.zeros(2, np.float32)
        seconds = min(timeit.repeat(partial(policy.predict, observation), number=10_000, repeat=3))
        print(f"Policy.predict, {design.pair}: {100 * seconds:.1f} µs", flush=True)


def main(words):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    kernels = ", ".join({library.get("architecture", "?") for library in threadpool_info()})
    print(f"sgemm, 512 × 512: {sgemm_flops() / 1e9:.0f} GFLOP/s ({kernels} kernels)")
    if not words or "hosting" in words:
        hosting_cost()
        acting_cost()
    for name, design, env, steps, peers in rows():
        if words and not any(word in name for word in words):
            continue
        rate, task, agent = our_rate(design, env, steps)
        figures = [f"{rate:,.0f} steps/s"]
        env_share = 0 if task.compiled else rate / rate_alone(env)
        if env_share:
            figures.append(f"{env_share:.0%} of the environment alone")
        if design.approximator == "mlp":
            share = rate * flops_per_step(design, agent) / sgemm_flops()
            figures.append(
                f"{share:.0%} of sgemm"
                + (f" ({share / (1 - env_share):.0%} outside the environment)" if env_share else "")
            )
        for arguments in [] if "alone" in words else peers:
            theirs = run_peer(arguments)["steps_per_second"]
            figures.append(f"{rate / theirs:,.2f} × {arguments.split()[0]} ({theirs:,.0f})")
        print(f"{name}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
