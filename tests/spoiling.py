"""Stored data with one fault in it."""

import json

from hypothesis import strategies as st

ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 1, 2, 7, 10**9, 10**30, 10**400, 0.5, float("nan"), float("inf"), "", "x", [], [1], {}, [[]]]
)


def places_in(data, path=()):
    yield path
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(min(len(data), 3)):
            yield from places_in(data[key], (*path, key))


def spoilt(draw, data):
    """With one value, at any depth, replaced or removed."""
    data = json.loads(json.dumps(data))
    *path, last = draw(st.sampled_from(list(places_in(data))[1:]))
    holder = data
    for key in path:
        holder = holder[key]
    if draw(st.integers(0, 5)):
        holder[last] = draw(ODD_VALUES)
    else:
        del holder[last]
    return data
