"""The folder through which the workers of one trial find each other. Its files are their shared memory.

The leader forms a team by leaving its trial there, and forming another ends the last. Files vanish with the workers'
scratch folder, whereas named shared memory would outlive a kill, and a container has little of it.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from advisor import watchdog
from advisor.kernels import Floats
from advisor.learners.team import COUNTER_SPACING, SLOT_SIZE, Team, TeamEndedError

_FORMED, _STOPPED = range(2)  # the signals
_BUSY_SECONDS, _NAP_SECONDS = 0.02, 0.0005  # a nap is slow to wake from, so a short wait takes none


class TeamFolder:
    def __init__(self, path: Path) -> None:
        """The first to open it is the one who made it."""
        self._path, self._number, self._waited_at, self._waiting_since = path, 0, 0, 0.0
        mode = "r+" if (path / "signals").exists() else "w+"
        self._signals = np.asarray(np.memmap(path / "signals", np.int64, mode, shape=2))  # type: ignore[call-overload]
        self._idle = self._wait  # held, since kernels know only its id

    @property
    def is_current(self) -> bool:
        """Whether the team that this worker knows of is still at work."""
        return not self._signals[_STOPPED] and self._signals[_FORMED] == self._number

    def stop(self) -> None:
        self._signals[_STOPPED] = 1

    def form(self, size: int, checkpoint: bytes) -> None:
        for old in self._path.glob("*.*"):
            with suppress(PermissionError):  # Windows keeps a file that is in use
                old.unlink()
        self._number += 1
        self._file("counters").write_bytes(bytes(8 * COUNTER_SPACING * size))
        self._file("slots").write_bytes(bytes(4 * SLOT_SIZE * (size + 1)))
        self._file("trial").write_bytes(checkpoint)
        self._signals[_FORMED] = self._number

    def await_next(self) -> bool:
        """Whether a new team has been formed, rather than all work stopped."""
        while self.is_current:
            watchdog.beat()
            time.sleep(_NAP_SECONDS)
        self._number = int(self._signals[_FORMED])
        return not self._signals[_STOPPED]

    def checkpoint(self) -> bytes:
        return self._file("trial").read_bytes()

    def team(self, rank: int, scales: Floats) -> Team:
        self._counters = np.asarray(np.memmap(self._file("counters"), np.int64, "r+"))
        slots = np.asarray(np.memmap(self._file("slots"), np.float32, "r+")).reshape(-1, SLOT_SIZE)
        self._own = self._counters[rank * COUNTER_SPACING :]
        return Team(rank, len(slots) - 1, id(self._idle), self._counters, slots, scales)

    def _file(self, kind: str) -> Path:
        return self._path / f"{self._number}.{kind}"

    def _wait(self) -> None:
        watchdog.beat()
        if not self.is_current:
            raise TeamEndedError
        if self._own[0] != self._waited_at:
            self._waited_at, self._waiting_since = self._own[0], time.monotonic()
        if time.monotonic() - self._waiting_since < _BUSY_SECONDS and hasattr(os, "sched_yield"):
            os.sched_yield()
        else:
            time.sleep(_NAP_SECONDS)
