"""The parameter `exploration`: how a learner of action values acts while it learns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from advisor.approximators.interface import Model
from advisor.envs.simulator import TERMINATED
from advisor.kernels import Bools, Floats, Kernel, Rng, helper
from advisor.kernels.vectormath import copy
from advisor.learners import directed, gittins
from advisor.learners.choosing import draw, epsilon_greedy, epsilon_probabilities, softmax
from advisor.learners.directed import Record, call_note, call_prefer
from advisor.learners.interface import LearnerConfig
from advisor.parameters import Parameter, Params, Span
from metafeatures import Profile


@dataclass(frozen=True)
class Strategy:
    summary: str
    needs: str | None = None  # the kind of approximator
    kernels: tuple[Kernel[..., Any], ...] = ()  # prefer, and note
    columns: int = 0
    settings: Callable[[LearnerConfig], Any] = lambda config: [config.params["bonus"]]


STRATEGIES = {
    "epsilon-greedy": Strategy("A random action with probability `epsilon`"),
    "softmax": Strategy("Probabilities in proportion to exp(value / `temperature`)"),
    "optimistic": Strategy("Greedy, from values that all start at `optimism`"),
    "ucb": Strategy(
        "Greedy on value + `bonus` × √(ln visits / tries)", "gridded", (directed.upper_bounds, directed.note_try), 1
    ),
    "thompson": Strategy(
        "Greedy on values drawn with deviation `bonus` / √(1 + tries)",
        "gridded",
        (directed.posterior_draws, directed.note_try),
        1,
    ),
    "information-state": Strategy(
        "The arm with the highest Gittins index; for bandits",
        "gridded",
        (gittins.indices, gittins.note_reward),
        2,
        lambda config: gittins.bandit_settings(config.params["gamma"]),
    ),
    "attribute-guided": Strategy(
        "Softmax on value + entropy + forward controllability",
        "gridded",
        (directed.with_attributes, directed.note_attributes),
        directed.ATTRIBUTE_COLUMNS,
        lambda config: [
            config.params["entropy_weight"],
            config.params["control_weight"],
            config.planned_steps / config.params["action_repeat"],
            0,
        ],
    ),
}


def _under(*strategies: str) -> tuple[str, ...]:
    return "exploration", *strategies


EXPLORATION = Parameter(
    "exploration",
    "epsilon-greedy",
    "How actions are chosen while learning",
    words=tuple(STRATEGIES),
    needs={name: strategy.needs for name, strategy in STRATEGIES.items() if strategy.needs},
)
EPSILON = Parameter(
    "epsilon", 0.05, "Chance of a random action", 0, 1, Span(0.001, 0.4, log=True), when=_under("epsilon-greedy")
)
TEMPERATURE = Parameter(
    "temperature",
    0.2,
    "Of the softmax, in scaled rewards",
    1e-6,
    1e6,
    Span(0.01, 3, log=True),
    when=_under("softmax", "attribute-guided"),
)
_OPTIMISM = Parameter(
    "optimism",
    5.0,
    "The first value, in scaled rewards",
    -1e5,
    1e5,
    Span(0.3, 100, log=True),
    when=_under("optimistic"),
)
_BONUS = Parameter(
    "bonus",
    1.0,
    "Weight of uncertainty, in scaled rewards",
    0,
    1e6,
    Span(0.05, 20, log=True),
    when=_under("ucb", "thompson"),
)
_ATTRIBUTE_WEIGHTS = [
    Parameter(
        name, 0.3, f"{meaning}, in spreads of the values", 0, 100, (0.0, 0.3, 1.0), when=_under("attribute-guided")
    )
    for name, meaning in (("entropy_weight", "Of entropy"), ("control_weight", "Of forward controllability"))
]
EXPLORING = (EPSILON, EXPLORATION, TEMPERATURE, _OPTIMISM, _BONUS, *_ATTRIBUTE_WEIGHTS)
UNDIRECTED = (EPSILON, replace(EXPLORATION, words=("epsilon-greedy", "softmax"), needs={}), TEMPERATURE)


class Explorer(NamedTuple):
    prefer: int  # addresses, or 0
    note: int
    record: Record
    epsilon: float
    sharpness: float  # of the softmax; 0 to choose ε-greedily
    optimism: float
    gamma: float
    preferences: Floats
    probabilities: Floats
    rng: Rng


def build_explorer(config: LearnerConfig, model: Model) -> Explorer:
    params, choices = config.params, len(config.decoder.allowed)
    strategy, (epsilon, sharpness) = STRATEGIES[params["exploration"]], randomness(params)
    prefer, note = [kernel.address() for kernel in strategy.kernels] or (0, 0)
    settings = strategy.settings(config) if prefer else []
    if config.behaviour is not None:
        prefer, note, sharpness = directed.given_preferences.address(), 0, 1.0
        settings = np.log(np.maximum(config.behaviour, 1e-30))
    rows = np.zeros((len(model.weights), strategy.columns))
    record = Record(rows, np.array(settings, float), model.active.copy(), np.array([0, choices], np.uint32))
    optimism = params["optimism"] if params["exploration"] == "optimistic" else 0.0
    preferences, probabilities = np.zeros(choices, np.float32), np.zeros(choices, np.float32)
    return Explorer(
        prefer, note, record, epsilon, sharpness, optimism, params["gamma"], preferences, probabilities, config.rng
    )


def exploration_objection(params: Params, profile: Profile) -> str | None:
    is_bandit = profile.state_bits == 0 or profile.episode_length == 1
    if params["exploration"] == "information-state" and not is_bandit:
        return "exploration=information-state is for bandits: one discrete state, or episodes of one step"
    return None


def randomness(params: Params) -> tuple[float, float]:
    """A saved policy keeps no record of what was tried, so the directed strategies leave it greedy."""
    return params["epsilon"] * EPSILON.matters(params), TEMPERATURE.matters(params) / params["temperature"]


@helper
def _pick(
    preferences: Floats, allowed: Bools, epsilon: float, sharpness: float, probabilities: Floats, rng: Rng
) -> int:
    if not sharpness:
        return epsilon_greedy(preferences, allowed, epsilon, rng)
    softmax(preferences, allowed, sharpness, probabilities)
    return draw(probabilities, allowed, rng)


@helper
def _prefer(explorer: Explorer, model: Model, values: Floats, allowed: Bools) -> None:
    copy(values, explorer.preferences)
    if explorer.prefer:
        call_prefer(explorer.prefer, explorer.record, model.active, explorer.preferences, allowed, explorer.rng)


@helper
def choose(explorer: Explorer, model: Model, values: Floats, allowed: Bools) -> int:
    """At the model's last inputs."""
    _prefer(explorer, model, values, allowed)
    chosen = _pick(
        explorer.preferences, allowed, explorer.epsilon, explorer.sharpness, explorer.probabilities, explorer.rng
    )
    if explorer.note:
        copy(model.active, explorer.record.cells)
        explorer.record.taken[0] = chosen
    return chosen


@helper
def find_probabilities(explorer: Explorer, model: Model, values: Floats, allowed: Bools) -> None:
    _prefer(explorer, model, values, allowed)
    if explorer.sharpness:
        softmax(explorer.preferences, allowed, explorer.sharpness, explorer.probabilities)
    else:
        epsilon_probabilities(explorer.preferences, allowed, explorer.epsilon, explorer.probabilities)


@helper
def observed(explorer: Explorer, model: Model, reward: float, status: int) -> float:
    """Note an outcome, with the model at the next inputs, and return the reward to learn from.

    Optimism shifts the rewards, which equals starting all values there (Machado, Srinivasan and Bowling 2015).
    """
    if explorer.note:
        call_note(explorer.note, explorer.record, model.active, reward, status == TERMINATED)
    return reward - explorer.optimism * (1 if status == TERMINATED else 1 - explorer.gamma)
