"""Whatever a stored file holds, reading it gives a sound value or an InputError, quickly."""

import io
import json
import shutil
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import advisor
from advisor import InputError
from advisor.designs.recipe import read_recipe
from tests.spoiling import spoilt

STORED = Path(__file__).parents[1] / "stored"
POLICIES = sorted(path.stem for path in (STORED / "policies").glob("*.npz"))


@cache
def stored_policy(name):
    arrays = dict(np.load(STORED / "policies" / f"{name}.npz"))
    return json.loads(arrays.pop("header").tobytes()), arrays


def write_policy(header, arrays):
    np.savez("spoilt.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def load_and_act(name):
    with suppress(InputError):
        policy, state = advisor.load("spoilt.npz"), None
        for observation, mask, _ in json.loads((STORED / "policies/actions.json").read_text())[name][:10]:
            _, state = policy.predict(observation, state, deterministic=False, action_masks=mask)


@settings(max_examples=400)
@given(st.sampled_from(POLICIES), st.data())
def test_any_header_of_a_policy(name, data):
    header, arrays = stored_policy(name)
    write_policy(spoilt(data.draw, header), arrays)
    load_and_act(name)


@settings(max_examples=400)
@given(st.sampled_from(POLICIES), st.data())
def test_any_arrays_of_a_policy(name, data):
    header, arrays = stored_policy(name)
    key = data.draw(st.sampled_from([key for key in arrays if arrays[key].size]))
    array = arrays[key].copy()
    if data.draw(st.booleans()):
        values = [0, 1, 3, 10**5, 2**32 - 1] if array.dtype.kind == "u" else [0, -7, 3e38, np.nan, -np.inf]
        array.flat[data.draw(st.integers(0, min(array.size, 60) - 1))] = data.draw(st.sampled_from(values))
    else:
        array = data.draw(st.sampled_from([array[:-1], array[:0], array[None], array.astype(str), np.tile(array, 2)]))
    write_policy(header, arrays | {key: array})
    load_and_act(name)


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("key", ["layout", "grid"])
def test_an_index_beyond_its_array_is_refused(name, key):
    header, arrays = stored_policy(name)
    write_policy(
        header, arrays | {key: np.full(arrays[key].shape if arrays[key].size else 1, 10**9, arrays[key].dtype)}
    )
    if key == "layout" and header["recipe"]["approximator"] == "mlp":  # a network's layout follows from its design
        assert advisor.load("spoilt.npz").actor.model.layout.max() < 10**9
        return
    with pytest.raises(InputError, match="damaged"):
        advisor.load("spoilt.npz")


@pytest.mark.parametrize("name", POLICIES)
def test_an_array_that_only_claims_to_be_huge_is_not_allocated(name):
    header, arrays = stored_policy(name)
    write_policy(header, {key: array for key, array in arrays.items() if key != "weights"})
    heading = {"descr": "<f4", "fortran_order": False, "shape": (10**11,)}
    np.lib.format.write_array_header_1_0(claim := io.BytesIO(), heading)
    with zipfile.ZipFile("spoilt.npz", "a") as archive:
        archive.writestr("weights.npy", claim.getvalue())
    with pytest.raises(InputError, match="damaged"):
        advisor.load("spoilt.npz")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "aliases"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(400)), "levels deep"),
        ("a: &a [*a]", "levels deep"),
        ("a: " + "[" * 100_000, "levels deep"),
        ("#" * 2**25, "MB"),
    ],
    ids=range(5),
)
def test_a_design_that_would_explode_is_refused(text, cause):
    Path("design.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_recipe(Path("design.yaml"))


@settings(max_examples=200)
@given(st.data())
def test_any_design(data):
    whole = (STORED / "policies/history.yaml").read_bytes()
    if data.draw(st.booleans()):
        YAML().dump(spoilt(data.draw, YAML(typ="safe").load(whole)), Path("design.yaml"))
    else:
        at, signs = (
            data.draw(st.integers(0, len(whole))),
            st.sampled_from([b"!!", b"&a ", b"*a", b"? ", b"\xff", b"<<: "]),
        )
        Path("design.yaml").write_bytes(whole[:at] + data.draw(signs | st.binary(max_size=4)) + whole[at:])
    with suppress(InputError):
        assert read_recipe(Path("design.yaml")).design.learner == "sarsa"


@settings(max_examples=25)
@given(st.sampled_from(["designs", "runs", "tasks"]), st.data())
def test_any_knowledge_base(name, data):
    shutil.copytree(STORED / "format-1/knowledge", "records", dirs_exist_ok=True)
    table = pd.read_parquet(path := Path(f"records/{name}.parquet"))
    column = data.draw(st.sampled_from(list(table.columns[:8])))
    value = data.draw(st.sampled_from([None, -1, 0, np.inf, "x", "[", [1.0] * 40, [np.nan], ["x"], True]))
    table[column] = [value] * len(table)
    table.to_parquet(path)
    with suppress(InputError):
        json.dumps(advisor.recommend("FrozenLake", steps=500, knowledge="records").to_data(), allow_nan=False)
