"""What several test files share."""

import io
import json
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest

import advisor
from advisor import Design
from advisor.cli import main
from advisor.designs.design import all_pairs
from advisor.envs.actions import action_reader, action_units, to_users_units
from advisor.envs.simulator import PAUSES, RUNNING, STATUS, TOTAL_STEPS
from advisor.envs.spaces import describe
from advisor.envs.spec import find
from advisor.learners import LEARNERS
from advisor.preprocessing.scaling import earned_in_all
from advisor.tasks.handle import EnvHandle
from advisor.tasks.survey import survey
from advisor.training.trial import Trial
from metafeatures import Allowance

USER_ENVS = Path(__file__).with_name("user_envs.py")


def opened(env, env_kwargs=None, **options):
    handle = EnvHandle(find(env, env_kwargs, **options))
    return handle, survey(handle, seed=0, steps=3000, thorough=False)


def trained(design, env, steps, seed=0, **options):
    handle, task = opened(env, **options)
    trial = Trial(design, seed, planned_steps=steps)
    trial.train(handle, task, Allowance(steps))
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


def run_command(arguments):
    executable = Path(sys.executable).with_name("advisor")
    return subprocess.run([executable, *arguments], capture_output=True, text=True, timeout=300)


def run_here(arguments):
    out, errors = io.StringIO(), io.StringIO()
    argv = patch.object(sys, "argv", ["advisor", *arguments])
    with argv, redirect_stdout(out), redirect_stderr(errors), pytest.raises(SystemExit) as ending:
        main()
    return subprocess.CompletedProcess(arguments, ending.value.code, out.getvalue(), errors.getvalue())


def command(*arguments):
    return run_command(list(map(str, arguments)))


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
        "ppo": {"gamma": 0.9, "n_steps": 512 if approximator == "mlp" else 64},
        "pqn": {"gamma": 0.9, "n_envs": 4, "lambda": 0.3, "exploration_fraction": 0.5},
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
    """Return the episodes and the agent. Given a number of `steps`, also each step's reward and action."""
    handle, task = opened_task
    (adapter, agent), sim = Trial(design, seed, 10**4).begin(task), handle.start(task, seed)
    run, totals, actions, ends = LEARNERS[design.learner].kernels[0].compile(), [0.0], [], []
    ending_totals = [0.0]
    prepare(agent)
    reserve, action, clock, taken = LEARNERS[design.learner].reserve, sim.action.data, sim.clock.data, 0
    sim.clock[PAUSES] = by_episode = steps == np.inf
    while len(ends) < episodes and taken < steps:
        agent = reserve(agent, chunk := 100 if by_episode else 1)
        if by_episode and clock[STATUS] != RUNNING:  # a paused learner does not begin an episode
            sim.clock[PAUSES], chunk = False, 1
        before = clock[TOTAL_STEPS]
        run(sim, adapter, agent, chunk)
        sim.clock[PAUSES], taken = by_episode, taken + clock[TOTAL_STEPS] - before
        totals.append(earned_in_all(adapter.rewards)), actions.append(action[0])
        if clock[STATUS] != RUNNING:
            ends.append(taken), ending_totals.append(totals[-1])
    return SimpleNamespace(
        rewards=np.diff(totals),
        actions=np.array(actions),
        lengths=np.diff([0, *ends]),
        returns=np.diff(ending_totals),
        agent=agent,
    )


def agrees(samples, mean, deviation, slack=1.0):
    """Within four standard errors of a published mean, given the deviation of one run."""
    assert abs(np.mean(samples) - mean) <= slack * 4 * deviation / np.sqrt(len(samples)), (np.mean(samples), mean)


def assert_rebuilds(folder="out", env="MountainCar"):
    rebuilt = advisor.train(f"{folder}/design.yaml", env)
    np.testing.assert_array_equal(rebuilt.actor.model.weights, advisor.load(f"{folder}/policy.npz").actor.model.weights)
