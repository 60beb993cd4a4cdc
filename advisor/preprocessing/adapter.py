"""All the adapters in one: scaling, history, action grid and action repeat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advisor.envs.actions import action_levels
from advisor.envs.spaces import Space
from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Ints, helper
from advisor.parameters import Parameter, Params
from advisor.preprocessing.decisions import Decoder, action_grid, apply_mask, build_decoder, decode, is_legal
from advisor.preprocessing.scales import Scales, action_scales
from advisor.preprocessing.scaling import Coder, RewardScaler, build_coder, build_reward_scaler, encode

PARAMETERS = (
    Parameter(
        "scaling",
        "range",
        "Scale observations by their range, their deviation in random play, their running deviation, or not at all",
        words=("range", "standard", "running", "none"),
    ),
    Parameter(
        "reward_scaling",
        "fixed",
        "Scale rewards by their size in random play, by the running deviation of returns, or not at all",
        words=("fixed", "running", "none"),
    ),
    Parameter("history", 1, "How many past observations and actions the policy sees", 1, 32),
    Parameter("action_repeat", 1, "Steps for which each action is held", 1, 1000, (2, 4, 8, 16)),
)
GRID_POINTS = Parameter("action_grid", 3, "Values tried for each continuous action", 2, 101, (2, 3, 5, 9, 15))


@dataclass(frozen=True)
class Interface:
    """What an adapter must know of a task. A policy keeps it, and so needs no environment."""

    observations: Space
    actions: Space
    scales: Scales
    masked: bool
    mask_key: str | None = None  # of the mask in an observation, unless that is a usual one
    mask_lists: bool = False  # whether a mask lists the legal actions

    @property
    def categorical(self) -> Bools:
        return self.observations.categorical if self.scales.categories is None else np.array(self.scales.categories)


def check_interface(interface: Interface) -> None:
    """For one from a file, whose parts have each been checked."""
    scales, roles = interface.scales, (interface.observations.role, interface.actions.role)
    if len(scales.low) != interface.observations.size or roles != ("observation", "action"):
        raise ValueError("the scales do not fit the observations")
    if not isinstance(interface.masked, bool) or not np.array(scales.levels)[interface.categorical].all():
        raise ValueError("a category has no values")
    if not (isinstance(interface.mask_key, str | None) and isinstance(interface.mask_lists, bool)):
        raise ValueError("the mask's form is unknown")


class Inputs(NamedTuple):
    """What an approximator is told of its inputs."""

    levels: Ints  # how many values each takes, at the centres of as many cells of [-1, 1]; 0 for any
    categorical: Bools  # whether neighbouring values are unrelated
    squared_norm: float  # of all of them, roughly


class Adapter(NamedTuple):
    observations: Coder
    past_actions: Coder  # of width 0 without history
    rewards: RewardScaler
    decoder: Decoder
    inputs: Floats  # frames, newest first: an observation and the action before it
    repeat: int
    held: Ints  # one entry: steps for which the last action has been held


def build_adapter(
    interface: Interface, params: Params, boxed: bool, squashes: bool, grid: DoubleTable | None = None
) -> tuple[Adapter, Inputs]:
    levels = action_levels(interface.actions)
    scales, history = interface.scales, params["history"]
    observations, *seen = build_coder(scales, interface.categorical, params["scaling"], boxed)
    past_actions, *taken = build_coder(action_scales(levels), levels > 0, "range", boxed)
    if history == 1:
        past_actions, taken = past_actions._replace(width=0), [flags[:0] for flags in taken]
    cells, categorical = (np.tile(np.concatenate(frame), history) for frame in zip(seen, taken, strict=True))
    inputs = Inputs(cells, categorical, history * (len(scales.low) + (len(levels) if history > 1 else 0)) / 2)
    if GRID_POINTS.name in params:
        grid = action_grid(levels, params[GRID_POINTS.name]) if grid is None else grid
        heads = np.array([len(grid)])
    else:
        grid, heads = np.zeros((0, len(levels))), np.zeros_like(levels) if params["ordered_actions"] else levels
    adapter = Adapter(
        observations,
        past_actions,
        build_reward_scaler(scales, params["reward_scaling"], params.get("gamma", 1.0)),
        build_decoder(levels, heads, grid, interface.masked, squashes),
        np.zeros(len(inputs.levels), np.float32),
        params["action_repeat"],
        np.zeros(1, np.int64),
    )
    return adapter, inputs


def largest_inputs(adapter: Adapter) -> Floats:
    """The size that each input cannot pass. Approximators rely on that, and do not check it."""
    coders = [coder for coder in (adapter.observations, adapter.past_actions) if coder.width]
    frame = [np.pad(coder.limit, (0, coder.width - len(coder.limit)), constant_values=1) for coder in coders]
    return np.resize(np.concatenate(frame), len(adapter.inputs)).astype(np.float32)


@helper
def encode_observation(adapter: Adapter, observation: Doubles, mask: Bools, first: bool) -> None:
    """Set the inputs and the allowed outputs. At an episode's start, the first frame fills the history."""
    inputs, frame = adapter.inputs, adapter.observations.width + adapter.past_actions.width
    for i in range(len(inputs) - 1, frame - 1, -1):
        inputs[i] = inputs[i - frame]
    encode(adapter.observations, observation, inputs)
    if adapter.past_actions.width:
        for i in range(len(adapter.decoder.action) if first else 0):
            adapter.decoder.action[i] = 0
        encode(adapter.past_actions, adapter.decoder.action, inputs[adapter.observations.width :])
        for i in range(frame, len(inputs) if first else 0):
            inputs[i] = inputs[i - frame]
    if adapter.decoder.masked:
        apply_mask(adapter.decoder, mask)


@helper
def holds_action(adapter: Adapter, mask: Bools) -> bool:
    """Whether the last action goes on for another step. It ends early if it becomes illegal."""
    adapter.held[0] += 1
    decoder = adapter.decoder
    return adapter.held[0] < adapter.repeat and (not decoder.masked or is_legal(decoder, decoder.action, mask))


@helper
def decode_action(adapter: Adapter, mask: Bools) -> None:
    decode(adapter.decoder, mask)
    adapter.held[0] = 0
