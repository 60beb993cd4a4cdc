"""How much memory this process and its workers may use."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

PROCESS_BYTES = 500 * 2**20  # of a worker, before it trains


@cache
def memory_limit(groups: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or the lowest limit of a container or a batch job that holds this process."""
    limits, paths = [psutil.virtual_memory().total], ["/"]
    with suppress(OSError):
        entries = [line.split(":", 2) for line in groups.read_text().splitlines()]
        paths += [path for _, controllers, path in entries if not controllers or "memory" in controllers.split(",")]
    for path in (Path(each.lstrip("/")) for each in paths):
        for group in (path, *path.parents):
            for file in (mount / group / "memory.max", mount / "memory" / group / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # it is absent, or says "max"
                    limits.append(int(file.read_text()))
    return min(limits)
