"""Return at equal steps, ours beside Stable-Baselines3's, both at their defaults: returns.py [LEARNER]..."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from peers import run_peer

import advisor

CASES = [("ppo", "CartPole-v1", 20_480), ("dqn", "CartPole-v1", 100_000), ("sac", "Pendulum-v1", 5_000)]
SEEDS = range(6)


def summary(returns):
    return f"{np.mean(returns):.0f} ± {np.std(returns, ddof=1) / len(returns) ** 0.5:.0f}"


def main(learners):
    for learner, env, steps in CASES:
        if learners and learner not in learners:
            continue
        policies = (advisor.train(advisor.Design(learner, "mlp"), env, steps=steps, seed=seed) for seed in SEEDS)
        ours = [advisor.evaluate(policy, env, episodes=50).mean_return for policy in policies]
        with ThreadPoolExecutor(2) as threads:
            runs = threads.map(run_peer, [f"sb3_return {learner} {env} {steps} {seed}" for seed in SEEDS])
            theirs = [run["mean_return"] for run in runs]
        print(f"{learner}, {env}, {steps:,} steps: ours {summary(ours)}, theirs {summary(theirs)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
