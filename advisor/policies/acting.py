"""A fixed policy at work. Scoring and `Policy.predict` run the same kernel."""

from typing import NamedTuple

import numpy as np

from advisor.approximators.interface import Model, call_outputs
from advisor.kernels import Bools, Doubles, Floats, Rng, helper, kernel
from advisor.learners.choosing import epsilon_greedy
from advisor.learners.distributions import sample
from advisor.preprocessing.adapter import Adapter, decode_action, encode_observation, holds_action
from advisor.preprocessing.decisions import decide_greedily


class Actor(NamedTuple):
    adapter: Adapter
    model: Model
    outputs: Floats
    epsilon: float = 0.0  # with both at 0 it is greedy
    sharpness: float = 0.0
    rng: Rng = np.random.default_rng(0)  # whoever plays it gives it another


@helper
def choose_action(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> None:
    adapter = actor.adapter
    if not first and holds_action(adapter, mask):
        return
    encode_observation(adapter, observation, mask, first)
    call_outputs(actor.model.outputs, actor.model, adapter.inputs, actor.outputs)
    if actor.sharpness:
        sample(adapter.decoder, actor.outputs, actor.sharpness, actor.rng)
    elif actor.epsilon:
        adapter.decoder.decision[0] = epsilon_greedy(actor.outputs, adapter.decoder.allowed, actor.epsilon, actor.rng)
    else:
        decide_greedily(adapter.decoder, actor.outputs)
    decode_action(adapter, mask)


@kernel
def act(actor: Actor, observation: Doubles, mask: Bools, first: bool) -> None:
    """Leave the action in the decoder."""
    choose_action(actor, observation, mask, first)


def outputs_at(actor: Actor, observation: Doubles) -> Floats:
    """At an episode's start, with every action legal. The action is left in the decoder."""
    mask, first = np.ones(actor.adapter.decoder.levels.sum(), bool), True
    act.compile()(actor, observation, mask, first)
    return actor.outputs
