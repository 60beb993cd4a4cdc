"""How quickly a saved policy acts, in Python and as C, and how soon in a new process."""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import advisor

CALLS = 200_000
FIRST_ACTION = """
import time
started = time.perf_counter()
import advisor
advisor.load("policy.npz").predict([0.0] * 4)
print(time.perf_counter() - started)
"""
LOOP = f"""
#include "policy.c"
int main(void) {{
    float observation[POLICY_OBSERVATION_SIZE] = {{0}}, action[POLICY_ACTION_SIZE];
    for (long call = 0; call < {CALLS}; call++) {{
        policy_act(observation, 0, 0, action);
        observation[0] = action[0] * 1e-3f;
    }}
    return action[0] < 0;
}}
"""


def measure(design, folder):
    policy, seen = advisor.train(design, "CartPole", steps=5000), np.zeros(4, np.float32)
    policy.save(folder / "policy.npz")
    advisor.export(policy, to="c", out=folder / "policy.c")
    (folder / "loop.c").write_text(LOOP)
    subprocess.run(["cc", "-O3", "-march=native", "loop.c", "-o", "loop", "-lm"], cwd=folder, check=True)
    started = time.perf_counter()
    subprocess.run([folder / "loop"], check=True)
    in_c = (time.perf_counter() - started) / CALLS
    in_python = min(timeit.repeat(lambda: policy.predict(seen), number=10_000, repeat=5)) / 10_000
    first = min(float(subprocess.check_output([sys.executable, "-c", FIRST_ACTION], cwd=folder)) for _ in range(3))
    print(f"{design.pair}: predict {1e6 * in_python:.1f} µs, C {1e6 * in_c:.1f} µs, first action {first:.2f} s")


if __name__ == "__main__":
    for pair in (("ppo", "mlp"), ("sarsa", "tiles")):
        with tempfile.TemporaryDirectory() as name:
            measure(advisor.Design(*pair), Path(name))
