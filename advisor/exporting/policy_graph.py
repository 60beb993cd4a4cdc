"""A whole policy as a graph, from raw observations to actions in the environment's units.

A state holds 1 once the episode has begun, the steps for which the action has been held, that action, and the inputs.
"""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from advisor.envs.actions import action_units
from advisor.errors import InputError
from advisor.exporting.approximators import GRAPHS
from advisor.exporting.graph import (
    DOUBLE,
    FLAG,
    FLOAT,
    Tensor,
    clip,
    equal,
    exp_negative,
    given,
    join,
    lookup,
    where,
)
from advisor.kernels.vectormath import cos_pi
from advisor.learners.distributions import LEAST_LOG_DEVIATION, MOST_LOG_DEVIATION
from advisor.policies.policy import Policy
from advisor.preprocessing.decisions import Decoder
from advisor.preprocessing.scaling import Coder

numpy: Any = np  # whose functions also take tensors

_MOST_NAMED = 200


@dataclass(frozen=True)
class PolicyGraph:
    inputs: dict[str, Tensor]  # observation, and where it needs them action_mask, state and noise
    outputs: dict[str, Tensor]  # action, and next_state


def graph_of(policy: Policy, *, samples: bool) -> PolicyGraph:
    if (name := policy.design.approximator) not in GRAPHS:
        raise InputError(f"A policy on {name} cannot be exported. These can: {', '.join(GRAPHS)}.")
    adapter, model, count = policy.actor.adapter, policy.actor.model, len(policy.actor.outputs)
    decoder, inputs = adapter.decoder, {"observation": given("observation", policy.interface.observations.size)}
    mask, parts = None, len(decoder.levels)
    if policy.interface.masked and decoder.levels.any():
        inputs["action_mask"] = given("action_mask", int(decoder.levels.sum()), FLAG)
        mask = inputs["action_mask"].cast(DOUBLE)
    seen = _encoded(adapter.observations, inputs["observation"].cast(DOUBLE))
    if remembers := adapter.repeat > 1 or adapter.past_actions.width > 0:
        state = inputs["state"] = given("state", 2 + parts + len(adapter.inputs) * bool(adapter.past_actions.width))
        last, has_begun = state[2 : 2 + parts].cast(DOUBLE), state[0] > 0
    if adapter.past_actions.width:
        earlier, size = state[2 + parts :], len(adapter.inputs) - adapter.state_size
        frame = join([seen, _encoded(adapter.past_actions, last)])
        frames = where(has_begun, join([frame, earlier[: size - frame.size]]), frame.tile(size // frame.size))
        seen = join([frames, earlier[size:]])
    outputs = GRAPHS[name](model, seen, count)
    if samples:
        inputs["noise"] = given("noise", len(decoder.heads) + int((decoder.heads == 0).sum()))
    decisions = _decisions(policy, outputs[:count], _allowed(decoder, mask), inputs.get("noise"))
    action = _decoded(decoder, decisions, mask)
    if not remembers:
        return PolicyGraph(inputs, {"action": _in_users_units(policy, action)})
    memory = [seen[: seen.size - adapter.state_size], outputs[count:]] if adapter.past_actions.width else []
    following = join([state[:2] * 0 + [1, 0], action.cast(FLOAT), *memory])
    if adapter.repeat > 1:
        may_hold = has_begun.cast(DOUBLE) * (state[1] < adapter.repeat - 1).cast(DOUBLE)
        holds = (may_hold if mask is None else may_hold * _is_legal(decoder, last, mask)) > 0
        action, following = where(holds, last, action), where(holds, state + (np.arange(state.size) == 1), following)
    return PolicyGraph(inputs, {"action": _in_users_units(policy, action), "next_state": following})


def description_of(policy: Policy) -> dict[str, Any]:
    """For whoever reads the exported file."""
    naming, spaces = policy.description.naming, (policy.interface.observations, policy.interface.actions)
    inputs, actions = ([space.name_of(i) for i in range(min(space.size, _MOST_NAMED))] for space in spaces)
    names = asdict(naming) if naming else {"inputs": inputs, "actions": actions}
    return {"design": policy.design.pair, "task": policy.recipe.env or policy.recipe.env_name, **names}


def _encoded(coder: Coder, values: Tensor) -> Tensor:
    parts = []
    if len(coder.numbers):
        scaled = (values[coder.numbers] - coder.centre) * coder.gain
        if coder.soft.any():
            bounded = clip(scaled, -1e6, 1e6)
            scaled = bounded / numpy.sqrt(bounded * bounded + 1) * coder.soft + scaled * ~coder.soft
        parts.append(clip(scaled, -coder.limit, coder.limit).cast(FLOAT))
    if len(coder.categories):
        counts = np.diff([*coder.starts, coder.width])
        each_value = np.concatenate(
            [first + np.arange(count) for first, count in zip(coder.first, counts, strict=True)]
        )
        parts.append(equal(values[np.repeat(coder.categories, counts)], each_value).cast(FLOAT))
    return join(parts)


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum([0, *sizes])


def _is_legal(decoder: Decoder, action: Tensor, mask: Tensor) -> Tensor:
    discrete = np.flatnonzero(decoder.levels)
    places = clip(action[discrete], 0, decoder.levels[discrete] - 1) + _starts(decoder.levels)[discrete]
    return mask[places].reduce("min")


def _allowed(decoder: Decoder, mask: Tensor | None) -> list[Tensor | None]:
    """For each head that is a choice. One that is left with none gets all."""
    if mask is None:
        return [None] * len(decoder.heads)
    starts, discrete = _starts(decoder.levels), np.flatnonzero(decoder.levels)
    heads = [mask[start:end] for start, end in pairwise(starts)]
    if len(decoder.grid):
        heads = [mask[(decoder.grid[:, discrete] + starts[discrete]).astype(int)].reduce("min", len(discrete))]
    return [
        numpy.maximum(flags, 1 - flags.reduce("max")) if choices else None
        for flags, choices in zip(heads, decoder.heads, strict=True)
    ]


def _decisions(policy: Policy, outputs: Tensor, allowed: list[Tensor | None], noise: Tensor | None) -> Tensor:
    """With noise, each head takes one number, and then each Gaussian a second."""
    heads, (epsilon, sharpness) = policy.actor.adapter.decoder.heads, policy.randomness
    starts, decisions, gaussians = _starts(np.maximum(heads, 1)), [], 0
    noise = None if noise is None else clip(noise.cast(DOUBLE), 0, 1 - 2**-30)
    for head, (choices, flags) in enumerate(zip(heads, allowed, strict=True)):
        own = outputs[starts[head] : starts[head + 1]]
        own = own if flags is None else where(flags > 0, own, -np.finfo(np.float32).max)
        if not choices:
            own = own.cast(DOUBLE)
            if noise is not None and sharpness:
                spread = clip(outputs[starts[-1] + gaussians].cast(DOUBLE), LEAST_LOG_DEVIATION, MOST_LOG_DEVIATION)
                radius = numpy.sqrt(numpy.log(1 - noise[head]) * -2)  # Box and Muller
                own += numpy.exp(spread) * radius * cos_pi(noise[len(heads) + gaussians] * 2)
            decisions.append(own)
            gaussians += 1
        elif noise is None:
            decisions.append(own.reduce("argmax"))
        else:
            if sharpness:
                weights = exp_negative((own.reduce("max") - own) * sharpness).cast(DOUBLE)
            else:
                best = equal(own, own.reduce("max")).cast(DOUBLE)
                legal = best * 0 + 1 if flags is None else flags
                weights = legal * epsilon / legal.reduce("sum") + best * (1 - epsilon) / best.reduce("sum")
            totals = weights.cumsum()
            decisions.append((totals > noise[head] * totals[-1]).cast(DOUBLE).reduce("argmax"))
    return join(decisions)


def _decoded(decoder: Decoder, decisions: Tensor, mask: Tensor | None) -> Tensor:
    levels, action = decoder.levels, decisions
    if len(decoder.grid):
        action = lookup(decoder.grid, decisions * len(levels) + np.arange(len(levels)), DOUBLE)
    elif not decoder.heads.all():
        numbers = numpy.tanh(decisions) if decoder.squashes else clip(decisions, -1, 1)
        is_number = decoder.heads == 0
        ordered = numpy.rint((numbers + 1) / 2 * np.maximum(levels - 1, 0))
        action = decisions * ~is_number + numbers * (levels == 0) + ordered * (is_number & (levels > 0))
    if mask is None:
        return action
    parts = []
    for part, (start, end) in enumerate(pairwise(_starts(levels))):
        own = action[part]
        if end > start:  # the nearest legal value, and of two the lower
            own = (mask[start:end] * 2 * (end - start) - abs(own - np.arange(end - start))).reduce("argmax")
        parts.append(own)
    return join(parts)


def _in_users_units(policy: Policy, action: Tensor) -> Tensor:
    offset, gain, low, high, is_whole = action_units(policy.interface.actions).reshape(-1, 5).T
    values = clip(action * gain + offset, low, high)
    if is_whole.any():
        values = numpy.rint(values) * is_whole + values * (1 - is_whole)
    return values.cast(FLOAT)
