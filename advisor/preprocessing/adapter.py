"""All the adapters in one: scaling, history, action grid and action repeat."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from advisor.envs.actions import action_levels
from advisor.envs.spaces import Space
from advisor.envs.structure import grid_coordinates
from advisor.kernels import Bools, Doubles, DoubleTable, Floats, Ints, helper
from advisor.kernels.vectormath import copy, fill
from advisor.parameters import Parameter, Params
from advisor.preprocessing.decisions import Decoder, action_grid, apply_mask, build_decoder, decode, is_legal
from advisor.preprocessing.grids import grid_inputs, pooled
from advisor.preprocessing.scales import Scales, action_scales
from advisor.preprocessing.scaling import Coder, RewardScaler, build_coder, build_reward_scaler, encode, encode_steadily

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
STATE_SIZE = Parameter("hidden_size", 64, "Units of the recurrent layer", 1, 4096)

_FEW_LEVELS = 32
_CELLS_OF_ONE, _CELLS_OF_ALL = 12, 1024  # continuous inputs, when visits are counted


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
    grid: np.ndarray = np.zeros((0, 0, 0), int)  # for a convolution: which they are, as rows × columns × channels
    cell_widths: Doubles = np.zeros(0)  # for counting visits, over the newest observation's
    limits: Floats = np.zeros(0, np.float32)  # the size that each cannot pass
    state_size: int = 0  # numbers after them, in which a recurrent model keeps its state

    def with_numbers(self, count: int) -> Inputs:
        return self._replace(levels=np.pad(self.levels, (0, count)), categorical=np.pad(self.categorical, (0, count)))


class Adapter(NamedTuple):
    observations: Coder
    past_actions: Coder  # of width 0 without history
    rewards: RewardScaler
    decoder: Decoder
    inputs: Floats  # frames, newest first: an observation and the action before it. Then any recurrent state
    repeat: int
    held: Ints  # one entry: steps for which the last action has been held
    state_size: int
    steady: Floats  # the inputs as they would be if no scale were running. The same array, unless it keeps them apart
    keeps_steady: bool = False


def build_adapter(
    interface: Interface,
    params: Params,
    boxed: bool,
    squashes: bool,
    grid: DoubleTable | None = None,
    *,
    convolves: bool = False,
) -> tuple[Adapter, Inputs]:
    levels = action_levels(interface.actions)
    scales, categorical, history = interface.scales, interface.categorical, params["history"]
    if convolves:
        scales, categorical = pooled(
            scales, interface.observations, categorical, grid_coordinates(interface.observations)
        )
    observations, *seen = build_coder(scales, categorical, params["scaling"], boxed)
    past_actions, *taken = build_coder(action_scales(levels), levels > 0, "range", boxed)
    state_size = params.get(STATE_SIZE.name, 0)
    if history == 1 and not state_size:
        past_actions, taken = past_actions._replace(width=0), [flags[:0] for flags in taken]
    cells, categorical = (np.tile(np.concatenate(frame), history) for frame in zip(seen, taken, strict=True))
    squared_norm = history * (len(scales.low) + (len(levels) if past_actions.width else 0)) / 2
    inputs = Inputs(
        cells, categorical, squared_norm, cell_widths=_cell_widths(observations, scales), state_size=state_size
    )
    if convolves:
        newest = grid_inputs(observations, grid_coordinates(interface.observations))
        frames = [newest + start for start in range(0, len(cells), len(cells) // history)]
        inputs = inputs._replace(grid=np.concatenate(frames, axis=-1))
    if GRID_POINTS.name in params or (grid is not None and len(grid)):
        grid = action_grid(levels, params[GRID_POINTS.name]) if grid is None else grid
        heads = np.array([len(grid)])
    else:
        grid, heads = np.zeros((0, len(levels))), np.zeros_like(levels) if params["ordered_actions"] else levels
    values = np.zeros(len(inputs.levels) + state_size, np.float32)
    adapter = Adapter(
        observations,
        past_actions,
        build_reward_scaler(scales, params["reward_scaling"], params.get("gamma", 1.0)),
        build_decoder(levels, heads, grid, interface.masked, squashes),
        values,
        params["action_repeat"],
        np.zeros(1, np.int64),
        state_size,
        values,
    )
    return adapter, inputs._replace(limits=largest_inputs(adapter))


def _cell_widths(coder: Coder, scales: Scales) -> Doubles:
    """Each of a few whole numbers has a cell of its own. The more other inputs there are, the wider their cells."""
    levels, spans = np.array(scales.levels)[coder.numbers], np.subtract(scales.high, scales.low)[coder.numbers]
    is_few = (levels > 0) & (levels <= _FEW_LEVELS)
    cells = np.clip(_CELLS_OF_ALL ** (1 / max(1, int((~is_few).sum()))), 2, _CELLS_OF_ONE)
    widths = np.where(is_few | (spans == 0), 0.5, spans / cells) * coder.gain
    return np.pad(widths, (0, coder.width - len(widths)), constant_values=0.5)


def keeping_steady(adapter: Adapter) -> Adapter:
    """For replay, and for counting visits."""
    is_running = len(adapter.observations.running) > 0
    return adapter._replace(steady=adapter.inputs.copy(), keeps_steady=True) if is_running else adapter


def for_another_environment(adapter: Adapter) -> Adapter:
    """It shares the running scales, and has its own copy of what belongs to an episode."""
    own = deepcopy({name: getattr(adapter, name) for name in ("decoder", "inputs", "held", "steady")})
    return adapter._replace(rewards=adapter.rewards._replace(episode=adapter.rewards.episode.copy()), **own)


def largest_inputs(adapter: Adapter) -> Floats:
    """The size that each input cannot pass. Approximators rely on that, and do not check it."""
    coders = [coder for coder in (adapter.observations, adapter.past_actions) if coder.width]
    frame = [np.pad(coder.limit, (0, coder.width - len(coder.limit)), constant_values=1) for coder in coders]
    frames = np.resize(np.concatenate(frame), len(adapter.inputs) - adapter.state_size)
    return np.pad(frames, (0, adapter.state_size), constant_values=2).astype(np.float32)  # 1, but for rounding


@helper
def encode_observation(adapter: Adapter, observation: Doubles, mask: Bools, first: bool) -> None:
    """Set the inputs and the allowed outputs. At an episode's start, the first frame fills the history."""
    frame, size = adapter.observations.width + adapter.past_actions.width, len(adapter.inputs) - adapter.state_size
    inputs, steady = adapter.inputs[:size], adapter.steady[:size]
    _age(inputs, frame)
    encode(adapter.observations, observation, inputs)
    if adapter.past_actions.width:
        if first:
            fill(adapter.decoder.action, 0)
        encode(adapter.past_actions, adapter.decoder.action, inputs[adapter.observations.width :])
        if first:
            _repeat(inputs, frame)
            fill(adapter.inputs[size:], 0)
    if adapter.keeps_steady:
        _age(steady, frame)
        copy(inputs[:frame], steady)
        encode_steadily(adapter.observations, observation, steady)
        if first:
            _repeat(steady, frame)
    if adapter.decoder.masked:
        apply_mask(adapter.decoder, mask)


@helper
def _age(inputs: Floats, frame: int) -> None:
    for i in range(len(inputs) - 1, frame - 1, -1):
        inputs[i] = inputs[i - frame]


@helper
def _repeat(inputs: Floats, frame: int) -> None:
    for i in range(frame, len(inputs)):
        inputs[i] = inputs[i - frame]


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
