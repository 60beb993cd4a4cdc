"""Any space that Gymnasium can generate encodes, and gets only valid actions."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import advisor
from advisor import InputError
from advisor.envs.actions import action_levels
from advisor.envs.observations import observation_writer
from advisor.envs.spaces import describe
from tests.support import Scripted, covering_pairs, quick, users_action

shapes = st.sampled_from([(), (1,), (3,), (2, 2), (1, 2, 1)])
starts, counts = st.integers(-5, 5), st.integers(1, 5)


@st.composite
def boxes(draw):
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64, np.int8, np.uint8, np.int64, bool]))
    bounds = [(0, 1)] if dtype is bool else [(0, 1), (3, 3), (2, 120)]
    if np.dtype(dtype).kind == "f":
        bounds += [(-1, 1), (-0.3, 0.3), (0.1, 0.7), (1000, 2000), (-np.inf, np.inf), (0, np.inf), (-np.inf, -7)]
    low, high = (np.full(shape, bound, dtype) for shape in [draw(shapes)] for bound in draw(st.sampled_from(bounds)))
    return spaces.Box(low, high, dtype=dtype)


leaves = st.one_of(
    boxes(),
    st.builds(spaces.Discrete, counts, start=starts),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 3, [2, 2]])),
    st.builds(
        lambda n, start, shape: spaces.MultiDiscrete(np.full(shape, n), start=np.full(shape, start)),
        counts,
        starts,
        st.sampled_from([(2,), (2, 2)]),
    ),
)
any_space = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("zab"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


def numbers(space, value):
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = space.spaces if isinstance(space, spaces.Dict) else range(len(space))
        return [number for key in keys for number in numbers(space[key], value[key])]
    return np.ravel(value).astype(float).tolist()


def has_declared_type(space, value):
    if isinstance(space, spaces.Dict):
        return type(value) is dict and all(has_declared_type(space[key], value[key]) for key in space)
    if isinstance(space, spaces.Tuple):
        return type(value) is tuple and all(map(has_declared_type, space, value))
    return (value.dtype, value.shape) == (space.dtype, space.shape) and space.contains(value)


@given(any_space)
def test_observations_encode_as_their_numbers(space):
    described = describe(space, "observation")
    buffer = np.zeros(described.size)
    space.seed(0)
    observation = space.sample()
    observation_writer(described, buffer)(observation)
    assert buffer.tolist() == numbers(space, observation)


@given(any_space, st.sampled_from([0, 0.37, 1]))
def test_actions_are_valid_out_to_the_bounds(space, position):
    described = describe(space, "action")
    levels = action_levels(described)
    canonical = np.where(levels > 0, np.round(position * (levels - 1)), 2 * position - 1).astype(float)
    assert has_declared_type(space, users_action(space, canonical))


@given(
    any_space,
    any_space,
    st.sampled_from(
        [
            pair
            for pair in covering_pairs()
            if {"lspi", "table", "fuzzy-automaton", "locally-weighted", "cnn"}.isdisjoint(
                pair
            )  # which limit the spaces
        ]
    ),
    st.integers(1, 2),
)
def test_training_and_the_saved_policy_give_only_valid_actions(observations, actions, pair, history):
    def pay(_, action):
        assert has_declared_type(actions, action)
        return 0.5

    observations.seed(0)
    env = Scripted(observations, actions, lambda _: observations.sample(), pay)
    advisor.train(quick(*pair).with_params({"history": history}), env, steps=600).save("policy.npz")
    for deterministic in (True, False):
        pay(0, advisor.load("policy.npz").predict(observations.sample(), deterministic=deterministic)[0])


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Sequence(spaces.Discrete(3)), "Sequence.*Pad"),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Graph(spaces.Discrete(2), None)), r"observation\['b'\].*Graph"),
        (spaces.Text(5), "Text"),
        (spaces.Box(0, 255, (210, 160, 3), np.uint8), "100,800.*limit is 30,000"),
    ],
)
def test_unsupported_spaces_are_refused_with_a_remedy(space, message):
    with pytest.raises(InputError, match=message):
        advisor.probe(Scripted(space, spaces.Discrete(2), None))
