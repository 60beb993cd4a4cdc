"""Runs peer.py in each peer's own virtual environment, which is installed on first use under benchmarks/.peers."""

import json
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TORCH = ("torch", ["torch==2.13.0", "stable-baselines3", "sb3-contrib", "minatar", "mushroom-rl", "gymnasium"])
VENVS = {
    "sb3": TORCH,
    "sb3_network": TORCH,
    "sb3_return": TORCH,
    "mushroom": TORCH,
    "rejax": ("rejax", ["rejax", "gymnax==0.0.9"]),
    "rltools": ("rltools", ["rltools", "gymnasium"]),  # also needs g++ and OpenBLAS's headers
}


def python_of(peer):
    name, packages = VENVS[peer]
    venv = HERE / ".peers" / name
    if not (venv / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *packages], check=True)
        (venv / "installed").touch()
    return venv / "bin/python"


def run_peer(arguments):
    python = python_of(arguments.split()[0])
    command = [python, HERE / "peer.py", *arguments.split()]
    done = subprocess.run(command, check=True, capture_output=True, text=True, cwd=python.parents[1])
    return json.loads(done.stdout.splitlines()[-1])
