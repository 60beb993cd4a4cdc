from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from advisor.execution.teams import TeamFolder
from advisor.learners.team import SLOT_SIZE, TeamEndedError, _average

NO_SCALES = np.zeros(0, np.float32)


def members(size):
    TeamFolder(Path()).form(size, b"")
    folders = [TeamFolder(Path()) for _ in range(size)]
    assert all(folder.await_next() for folder in folders)
    return folders, [folder.team(rank, NO_SCALES) for rank, folder in enumerate(folders)]


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("length", [1, 37, SLOT_SIZE + 5])
def test_all_get_the_same_mean(size, length):
    (_folders, teams), values = members(size), np.random.default_rng(0).normal(size=(size, length)).astype(np.float32)
    expected = values.mean(axis=0)
    with ThreadPoolExecutor(size) as threads:
        list(threads.map(_average, teams, values))
    np.testing.assert_allclose(values[0], expected, atol=1e-6)
    assert (values == values[0]).all()


def test_a_worker_stops_waiting_once_the_team_has_ended():
    folders, teams = members(2)
    folders[1].stop()
    with pytest.raises(TeamEndedError):
        _average(teams[0], np.zeros(3, np.float32))
