from pathlib import Path

import psutil
import pytest

from advisor.memory import memory_limit


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/", {"memory.max": "1000"}, 1000),
        ("0::/slurm/job/step", {"slurm/job/memory.max": "2000", "slurm/job/step/memory.max": "max"}, 2000),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": "3000", "a/memory.max": "1"}, 3000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, psutil.virtual_memory().total),
    ],
)
def test_the_lowest_limit_around_the_process_counts(tmp_path, groups, files, limit):
    for name, text in (files | {"cgroup": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert memory_limit(tmp_path / "cgroup", tmp_path) == limit
