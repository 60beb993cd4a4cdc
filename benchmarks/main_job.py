"""Time and memory around `advisor recommend`, with an empty cache of compiled code and then with a full one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ADVISOR = Path(sys.executable).with_name("advisor")


def run(arguments, folder, cache):
    """Its stdout, its wall time, and the peak of all its processes' resident memory."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        process = psutil.Popen([ADVISOR, *arguments], cwd=folder, env=env, stdout=out, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.05)
        out.seek(0)
        return out.read(), time.perf_counter() - started, peak


def main(env="MountainCar"):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        print(f"--help: {min(run(['--help'], folder, cache)[1] for _ in range(3)):.2f} s")
        for name in ("first run", "later run"):
            text, wall, peak = run(["recommend", "--env", env, "--json"], folder, cache)
            result = json.loads(text)
            print(
                f"{name}: {result['seconds']:.1f} s of the 30 s budget, {wall - result['seconds']:.1f} s around it, "
                f"{peak / 1e9:.2f} GB, {result['trials']} trials, return {result['best']['mean_return']:.1f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
