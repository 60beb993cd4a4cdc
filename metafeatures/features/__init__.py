"""The registry of metafeatures. Each is a small function of the shared samples, and its docstring is its meaning."""

from collections.abc import Callable
from typing import Any

from metafeatures.features import chance, episodes, rewards, states
from metafeatures.samples import Samples

_SPACES = (
    states.state_dimension,
    states.input_count,
    states.grid_inputs,
    states.goal_inputs,
    states.state_bits,
    episodes.action_dimension,
    episodes.continuous_actions,
    episodes.action_values,
    episodes.action_bits,
    episodes.episode_length,
    episodes.termination_share,
    episodes.step_seconds,
)
_DYNAMICS = (
    chance.entropy,
    chance.controllability,
    chance.forward_controllability,
    chance.action_effect,
    chance.noise_share,
    chance.action_share,
    rewards.return_effect,
    rewards.lookahead_signal,
    rewards.reward_variance,
    rewards.risk,
    rewards.reward_sparsity,
    rewards.reward_delay,
    states.effective_dimension,
    states.smoothness,
    states.coverage,
    states.input_sparsity,
    states.irrelevant_share,
    states.exogenous_share,
    states.hidden_state,
    states.cue_distance,
    episodes.step_cost,
)

FEATURES: dict[str, Callable[[Samples], Any]] = {feature.__name__: feature for feature in (*_SPACES, *_DYNAMICS)}
CHEAP = frozenset(feature.__name__ for feature in _SPACES)  # enough to tell which designs can run
TIMINGS = frozenset({"step_seconds", "step_cost"})  # which a seed does not decide
REVISION = 2  # raised whenever a feature changes, so that benchmarks measure their tasks again
