"""A head start for `ppo`: its network first learns to act as the user's rule, policy or log does."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from advisor.data.reading import read_log
from advisor.designs.design import Design
from advisor.envs.actions import to_canonical
from advisor.envs.rules import is_rule
from advisor.evaluation.playing import Episode, Player
from advisor.kernels import Doubles, DoubleTable, FloatTable
from advisor.learners.interface import Agent
from advisor.nn.network import Network
from advisor.nn.regression import Errors, Regression, falling, softmax
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import Adapter
from advisor.preprocessing.scaling import COUNT, MEAN, VARIANCE, in_first_units, reward_gain
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from advisor.training.given_rows import steady_rows
from metafeatures import Allowance

_SCALES = {"scaling": "running", "reward_scaling": "running", "n_envs": 4, "n_steps": 128, "batch_size": 128}
IMITATORS = (
    Design("ppo", "mlp", _SCALES | {"learning_rate": 3e-4, "log_std_init": -1.6}),
    Design("ppo", "mlp", _SCALES | {"learning_rate": 1e-3, "log_std_init": -1.0}),
)
_SHOWN_SHARE, _MOST_SHOWN, _MOST_LOGGED = 0.1, 4000, 100_000  # of the planned steps; in steps
_STRAYING = 0.15  # the chance of a random action, so that it also sees how the teacher recovers
_DOUBT = 0.05  # probability that is left to the other actions, for exploring
_UPDATES, _VALUE_UPDATES, _ROWS, _RATE = 1500, 300, 128, 5e-3


class Lessons(NamedTuple):
    observations: DoubleTable
    actions: DoubleTable  # canonical
    episodes: list[Episode]  # none, of a log


def can_imitate(design: Design) -> bool:
    params = design.params
    is_plain = params["history"] == params["action_repeat"] == 1
    return design.pair == IMITATORS[0].pair and is_plain and not (params["shared_network"] or params["ordered_actions"])


def is_log(start: Any) -> bool:
    return not (isinstance(start, Policy) or is_rule(start) or isinstance(start, str))


def lessons_from(handle: EnvHandle, task: Task, seed: int, planned_steps: int) -> Lessons:
    start, interface = handle.env_spec.start, task.interface
    if is_log(start):
        log = read_log(start, (interface.observations, interface.actions))
        rows = slice(None, None, 1 + len(log.rewards) // _MOST_LOGGED)
        return Lessons(log.observations[rows], to_canonical(interface.actions)(log.actions[rows]), [])
    player, taught = Player(handle, task, seed), []
    teacher = player.agent_for(start, "start")

    def straying(step: int) -> Doubles:
        taught.append(teacher(step).copy())
        return player.at_random(step) if player.rng.random() < _STRAYING else taught[-1]

    episodes = player.play_many(
        straying, _MOST_SHOWN, Allowance(min(max(_SHOWN_SHARE * planned_steps, 2), _MOST_SHOWN))
    )
    return Lessons(np.vstack([each.observations[:-1] for each in episodes]), np.array(taught), episodes)


def imitate(adapter: Adapter, agent: Agent, lessons: Lessons) -> None:
    """The critic also learns what the teacher earns, or its first errors would undo the lessons."""
    inputs, heads = _inputs(adapter, lessons.observations), adapter.decoder.heads.tolist()
    starts = np.cumsum([0, *np.maximum(heads, 1)])

    def policy_errors(outputs: FloatTable, rows: Any) -> FloatTable:
        errors = np.zeros_like(outputs)
        for part, (choices, at) in enumerate(zip(heads, starts, strict=False)):
            own, taught = outputs[:, at : at + max(choices, 1)], lessons.actions[rows, part, None]
            if choices:
                own = softmax(own)
                taught = (taught == np.arange(choices)) * (1 - _DOUBT) + _DOUBT / choices
            errors[:, at : at + max(choices, 1)] = own - taught
        return errors

    _descend(agent.actor, inputs, policy_errors, _UPDATES, agent.rng)
    if lessons.episodes:
        values = _values(adapter, lessons.episodes)
        _descend(agent.critic, inputs, lambda outputs, rows: outputs - values[rows, None], _VALUE_UPDATES, agent.rng)


def _inputs(adapter: Adapter, observations: DoubleTable) -> FloatTable:
    """Running scales start from the teacher's states, and with weight, since a change of scale changes the policy."""
    coder, inputs = adapter.observations, steady_rows(adapter, observations)
    if len(coder.running):
        size = len(coder.numbers)
        seen, units = observations[:, coder.numbers], coder.running[1 + size : 1 + 2 * size]
        adapts, variances = units > 0, 0.02 + ((seen - seen.mean(axis=0)) * units).var(axis=0)
        coder.running[0], coder.running[1 : 1 + size] = 1e6, variances
        coder.centre[adapts], coder.gain[adapts] = seen.mean(axis=0)[adapts], (units / np.sqrt(variances))[adapts]
        inputs[:, :size] = np.clip((seen - coder.centre) * coder.gain, -coder.limit, coder.limit)
    return inputs


def _values(adapter: Adapter, episodes: list[Episode]) -> Doubles:
    """In the learner's units. An episode that was cut is taken to go on with the mean reward."""
    scaler, every = adapter.rewards, np.concatenate([each.rewards for each in episodes])
    gamma, largest = min(scaler.gamma, 0.999), float(np.abs(every).max())
    unit = in_first_units(scaler, largest) / (largest or 1)
    if scaler.running:
        so_far = unit * np.concatenate([_discounted_sums(each.rewards, gamma) for each in episodes])
        scaler.state[[COUNT, MEAN, VARIANCE]] = len(every), so_far.mean(), max(so_far.var(), 1e-2)
    to_come = []
    for episode in episodes:
        beyond = 0.0 if episode.terminated else every.mean() / (1 - gamma)
        to_come.append(_discounted_sums(np.append(beyond, episode.rewards[::-1]), gamma)[:0:-1])
    return np.concatenate(to_come) * reward_gain(scaler)


def _discounted_sums(rewards: Doubles, gamma: float) -> Doubles:
    return np.array(list(accumulate(rewards, lambda total, reward: gamma * total + reward)))


def _descend(own: Network, inputs: FloatTable, errors: Errors, updates: int, rng: np.random.Generator) -> None:
    Regression(own.layout, own.weights, _ROWS, rng).descend(inputs, errors, falling(_RATE, updates))
