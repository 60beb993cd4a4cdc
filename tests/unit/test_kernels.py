import errno
from pathlib import Path

import numba
import pytest

from advisor.kernels import caching, kernel
from advisor.learners import LEARNERS


def test_editing_a_learner_changes_the_cache_key_of_that_learner_alone(monkeypatch):
    def keys():
        caching._source_hash.cache_clear()
        return {name: caching._source_hash(each.kernels[0].function.__module__) for name, each in LEARNERS.items()}

    before, source = keys(), caching._source
    for edited, expected in (("learners.deep.ppo", {"ppo"}), ("nn.network", {"ppo", "pqn", "dqn", "sac"})):
        with monkeypatch.context() as patch:
            patch.setattr(caching, "_source", lambda name, edited=edited: source(name) + str(name.endswith(edited)))
            after = keys()
            patch.setattr(caching, "_source", lambda name: source(name) + "False")
            assert {name for name, key in keys().items() if key != after[name]} == expected
    assert keys() == before


def double(number: int) -> int:
    return 2 * number


def flipped(content):
    return (
        content[: len(content) // 2]
        + bytes(255 - byte for byte in content[len(content) // 2 :][:8])
        + content[len(content) // 2 + 8 :]
    )


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:40], flipped])
def test_a_damaged_cache_is_written_anew(monkeypatch, pattern, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "cache")
    monkeypatch.setattr(caching, "_source_hash", lambda _: "key")
    kernel(double).compile()
    (file,) = Path("cache").rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    first, second = kernel(double), kernel(double)
    assert first(2) == second(2) == 4 and second._dispatcher.stats.cache_hits


def test_a_cache_that_cannot_be_written_only_costs_time(monkeypatch):
    Path("file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "file/cache")
    monkeypatch.setattr(caching, "_source_hash", lambda _: "key")
    assert kernel(double)(3) == 6


def test_a_full_cache_only_costs_time(monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", "cache")
    monkeypatch.setattr(caching, "_source_hash", lambda _: "key")
    monkeypatch.setattr(caching._Files, "_open_for_write", no_space)
    assert kernel(double)(3) == 6 and not list(Path("cache").rglob("*.nb?"))
