"""What several test files share."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np

from advisor import Design
from advisor.adapters.scaling import earned_in_all
from advisor.learners import LEARNERS
from advisor.tasks.actions import action_reader, action_units, to_users_units
from advisor.tasks.simulator import RUNNING, STATUS
from advisor.tasks.source import find
from advisor.tasks.spaces import describe
from advisor.trials.design import all_pairs
from advisor.trials.task import Bench, survey
from advisor.trials.trial import Trial
from metafeatures import Allowance

USER_ENVS = Path(__file__).with_name("user_envs.py")


def opened(env, env_kwargs=None, **options):
    bench = Bench(find(env, env_kwargs, **options))
    return bench, survey(bench, seed=0, steps=3000, thorough=False)


def trained(design, env, steps, seed=0, **options):
    bench, task = opened(env, **options)
    trial = Trial(design, seed, planned_steps=steps)
    trial.train(bench, task, Allowance(steps))
    return trial, task


def outputs_at(policy, observation):
    policy.predict(observation, action_masks=np.ones(policy.actor.adapter.decoder.levels.sum()))
    return policy.actor.outputs.copy()


def play(policy, env, episodes, limit=1000):
    """The mean return, the way a user would find it."""
    totals = []
    for episode in range(episodes):
        observation, info = env.reset(seed=10_000 + episode)
        state, total = None, 0.0
        for _ in range(limit):
            mask = env.action_masks() if hasattr(env, "action_masks") else info.get("action_mask")
            action, state = policy.predict(observation, state, action_masks=mask)
            observation, reward, terminated, truncated, info = env.step(action)
            total += np.sum(reward)
            if terminated or truncated:
                break
        totals.append(total)
    return np.mean(totals)


def command(*arguments):
    executable = Path(sys.executable).with_name("advisor")
    return subprocess.run([executable, *map(str, arguments)], capture_output=True, text=True, timeout=300)


def command_json(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr

    def refuse(constant):
        raise ValueError(constant)

    return json.loads(done.stdout, parse_constant=refuse)


def refusal(*arguments):
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


class Scripted(gym.Env):
    """Shows `observe(step)` and pays `pay(step, action)` for `length` steps."""

    def __init__(self, observation_space, action_space, observe, pay=lambda *_: 0.0, length=10, terminates=False):
        self.observation_space, self.action_space = observation_space, action_space
        self.observe, self.pay, self.length, self.terminates = observe, pay, length, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(0), {}

    def step(self, action):
        self.steps += 1
        over = self.steps >= self.length
        reward = self.pay(self.steps, action)
        return self.observe(self.steps), reward, over and self.terminates, over and not self.terminates, {}


def users_action(space, canonical):
    described, values = describe(space, "action"), np.zeros(len(canonical))
    to_users_units(canonical, action_units(described), values)
    return action_reader(described, values)()


def quick(learner, approximator="mlp"):
    """A design that learns the homing task in a second."""
    replayed = {"gamma": 0.9, "learning_rate": 2e-3, "batch_size": 32, "net_arch": [32, 32], "train_freq": 4}
    params = {
        "policy-search": {},
        "fitted-q": {"gamma": 0.9, "iterations": 8, "refits": 1},
        "grow-support": {"iterations": 8, "refits": 1},
        "off-policy-monte-carlo": {"gamma": 0.5},
        "vaps": {"gamma": 1, "beta": 1, "alpha": 0.02, "reward_baseline": 1},
        "ppo": {"gamma": 0.9, "n_steps": 512},
        "dqn": replayed | {"target_update_interval": 300},
        "sac": replayed | {"ordered_actions": True},
    }
    return Design(learner, approximator, params.get(learner, {"gamma": 0.9}))


def covering_pairs():
    """Few pairs that hold each learner and each approximator."""
    left, chosen, used = all_pairs(), [], Counter()
    while left:
        rarity = Counter(name for pair in left for name in pair)
        chosen.append(min(left, key=lambda pair: (used[pair[0]] + used[pair[1]], sum(map(rarity.get, pair)))))
        used.update(chosen[-1])
        left = [pair for pair in left if not (used[pair[0]] and used[pair[1]])]
    return chosen


def online(design, opened_task, seed, episodes=np.inf, steps=np.inf, prepare=lambda _agent: None):
    """Train one step at a time. Return each step's reward and action, where the episodes ended, and the agent."""
    bench, task = opened_task
    (adapter, agent), sim = Trial(design, seed, 10**4).begin(task), bench.start(task, seed)
    run, totals, actions, ends = LEARNERS[design.learner].kernels[0].compile(), [0.0], [], []
    prepare(agent)
    while len(ends) < episodes and len(actions) < steps:
        agent = LEARNERS[design.learner].reserve(agent, 1)
        run(sim, adapter, agent, 1)
        totals.append(earned_in_all(adapter.rewards)), actions.append(sim.action[0])
        if sim.clock[STATUS] != RUNNING:
            ends.append(len(actions))
    return SimpleNamespace(
        rewards=np.diff(totals),
        actions=np.array(actions),
        lengths=np.diff([0, *ends]),
        returns=np.diff(np.array(totals)[[0, *ends]]),
        agent=agent,
    )


def agrees(samples, mean, deviation, slack=1.0):
    """Within four standard errors of a published mean, given the deviation of one run."""
    assert abs(np.mean(samples) - mean) <= slack * 4 * deviation / np.sqrt(len(samples)), (np.mean(samples), mean)
