import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from advisor import InputError
from advisor.envs.actions import action_levels
from advisor.envs.masks import MaskReader, find_mask
from advisor.envs.spaces import describe

THREE = describe(spaces.Discrete(3), "action")


def read(space, *masks):
    actions = describe(space, "action")
    reader = MaskReader(actions, flags := np.zeros(action_levels(actions).sum(), bool))
    for mask in masks:
        reader.write(mask)
    return flags.astype(int).tolist(), reader.seems_to_list


@given(st.lists(st.booleans(), min_size=3, max_size=9).filter(any), st.integers(-3, 3), st.randoms())
def test_every_form_gives_the_same_flags(flags, start, rng):
    legal = [start + place for place, flag in enumerate(flags) if flag]
    rng.shuffle(legal)
    forms = [np.array(flags, kind) for kind in (bool, np.int8, int, np.float32)]
    for mask in (*forms, flags, list(map(int, flags)), legal, set(legal), np.array(legal)):
        assert read(spaces.Discrete(len(flags), start=start), mask)[0] == list(map(int, flags))


def test_a_dict_is_matched_by_key():
    space = spaces.Dict(push=spaces.Discrete(3), angle=spaces.Box(0, 1), gear=spaces.MultiDiscrete([2, 3]))
    assert read(space, {"gear": ([1, 1], [2]), "push": np.array([1, 0, 0])})[0] == [1, 0, 0, 1, 1, 0, 0, 1]
    assert read(space, {"push": [1], "angle": None})[0] == [0, 1, 0, 1, 1, 1, 1, 1]
    with pytest.raises(InputError, match="key 'gears'"):
        read(space, {"gears": [1, 1]})


@pytest.mark.parametrize("mask", [[2, 1, 1], np.array([0, 2, 2], np.int8), [0.5, 1, 1], [0, -np.inf, 0]])
def test_only_0_and_1_are_flags(mask):
    with pytest.raises(InputError, match="neither flags"):
        read(spaces.Discrete(3), mask)


def test_two_actions_are_listed_only_on_evidence():
    two = spaces.Discrete(2)
    assert read(two, [1, 1], [0, 1]) == read(two, [False, True]) == ([0, 1], False)
    assert read(two, [0], [0, 1]) == ([1, 1], True)
    assert read(two, [0, 1], [0, 1]) == ([0, 1], True)


@pytest.mark.parametrize(
    ("members", "first_reset", "found"),
    [
        ({"valid_action_mask": lambda _: [1, 0, 1]}, (0, {}), "valid_action_mask"),
        ({"get_legal_moves": lambda _: [2]}, (0, {}), "get_legal_moves"),
        ({"legal_actions": lambda _, player: [player]}, (0, {}), "None"),
        ({"valid_actions": [1, 2], "mask": [1, 0, 1]}, (0, {}), "None"),
        ({}, ({"mask": [1, 1, 1], "avail_actions": [0, 1, 1]}, {}), "observation['avail_actions']"),
        ({}, ({"mask": np.ones(7)}, {"legal_actions": ["left"]}), "None"),
        ({}, ({"mask": [0, 1]}, {}), "None"),
        ({}, (0, {"legal_actions": [0, 2]}), "info['legal_actions']"),
    ],
)
def test_another_name_counts_only_if_it_fits_the_action(members, first_reset, found):
    assert str(find_mask([type("Env", (), members)()], first_reset, THREE)) == found
