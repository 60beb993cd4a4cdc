"""What takes a result elsewhere: sharing.py export | service | report.

export: the exported script's return against ours, at equal steps. service: its latency, then a minute with 16 clients.
report: the time that it adds.
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import requests
from peers import python_of
from returns import summary

import advisor
from advisor import Design

RUNNING = {"scaling": "running", "reward_scaling": "running"}
REPLAYED = {"learning_rate": 1e-3, "batch_size": 64, "learning_starts": 500, "n_steps": 3, "net_arch": [64, 64]}
EXPORTED = [
    (Design("ppo", "mlp", RUNNING | {"n_steps": 512, "n_epochs": 4, "learning_rate": 1e-3}), "Acrobot-v1", 20_480),
    (Design("ppo", "mlp", {"n_steps": 256, "n_epochs": 4, "history": 2, "action_repeat": 2}), "CartPole-v1", 15_360),
    (Design("dqn", "mlp", REPLAYED | {"double": True, "target_update_interval": 250}), "Pendulum-v1", 16_000),
    (Design("sac", "mlp", REPLAYED | {"train_freq": 4, "tau": 0.02, "gamma": 0.97}), "Pendulum-v1", 12_000),
]


def export(seeds=5):
    for design, env, steps in EXPORTED:
        ours, theirs = [], []
        for seed in range(int(seeds)):
            policy = advisor.train(design, env, steps=steps, seed=seed)
            ours.append(advisor.evaluate(policy, env, episodes=50, seed=seed).mean_return)
            with tempfile.TemporaryDirectory() as folder:
                policy.recipe.save(Path(folder, "design.yaml"))
                Path(folder, "train.py").write_text(advisor.export(Path(folder, "design.yaml")))
                printed = subprocess.check_output([python_of("sb3"), "train.py"], cwd=folder, text=True)
            theirs.append(float(re.search(r"Mean return (\S+),", printed)[1]))
        print(f"{design}, {env}, {steps:,} steps: ours {summary(ours)}, the script {summary(theirs)}", flush=True)


def service(clients=16, seconds=60):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tasks = "MountainCar", "Taxi", "advisor/Arm", "advisor/Crossing"
    bodies = [{"profile": advisor.probe(env).to_data()} for env in tasks]

    def ask_for(duration):
        with requests.Session() as session:
            answers, until = [], time.monotonic() + duration
            while (started := time.monotonic()) < until:
                body = bodies[len(answers) % len(bodies)] | {"steps": 1000 + len(answers)}
                status = session.post(f"http://127.0.0.1:{port}/v1/rankings", json=body).status_code
                answers.append((time.monotonic() - started, status != 200))
            return answers

    server = psutil.Popen([Path(sys.executable).with_name("advisor"), "serve", "--port", str(port)])
    try:
        alone = None
        while alone is None:
            with suppress(OSError):
                alone = np.array(ask_for(5))
            time.sleep(0.2)
        print(f"one client: median {1e3 * np.median(alone[:, 0]):.0f} ms, slowest {1e3 * alone[:, 0].max():.0f} ms")
        with ThreadPoolExecutor(clients) as threads:
            for _ in range(4):
                times, errors = np.vstack(list(threads.map(ask_for, [seconds / 4] * clients))).T
                print(
                    f"{clients} clients: {4 * len(times) / seconds:.0f} a second, {1e3 * np.median(times):.0f} ms, "
                    f"{errors.sum():.0f} errors, {server.memory_info().rss / 1e6:.0f} MB"
                )
    finally:
        server.terminate()


def report():
    """The first includes importing Matplotlib."""
    for env, copies in (("MountainCar", 1), ("advisor/Arm", 1), ("MountainCar", 100)):
        result = advisor.autotune(env, budget=8, track=False)
        result.records *= copies
        started, size = time.perf_counter(), len(result._repr_html_())
        print(f"{env}, {len(result.records):,} trials: {time.perf_counter() - started:.2f} s, {size / 1e3:.0f} kB")


if __name__ == "__main__":
    {"export": export, "service": service, "report": report}[sys.argv[1]](*sys.argv[2:])
