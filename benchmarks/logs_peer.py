"""d3rlpy at its defaults on the logs of logs.py, in its own environment: logs_peer.py FOLDER SECONDS [WORD]...

It cannot import rl-advisor, so it saves each policy as ONNX, and logs.py scores that.
"""

import sys
import time
from functools import partial
from pathlib import Path

import d3rlpy
import numpy as np
import pandas as pd
import torch


def fitted(path, seconds):
    """CQL for discrete actions and IQL for numbers, with standardised inputs."""
    log = pd.read_parquet(path)
    seen, actions = (log.filter(regex=f"^{name}_").to_numpy(np.float32) for name in ("obs", "action"))
    is_discrete, is_last = actions.shape[1] == 1 and not (actions % 1).any(), log["episode"].diff(-1).ne(0).to_numpy()
    terminated = log["terminated"].to_numpy() > 0
    data = d3rlpy.dataset.MDPDataset(
        seen,
        actions.astype(int) if is_discrete else actions,
        log["reward"].to_numpy(np.float32),
        terminated,
        is_last & ~terminated,
        action_space=d3rlpy.ActionSpace.DISCRETE if is_discrete else d3rlpy.ActionSpace.CONTINUOUS,
    )
    scalers = {"observation_scaler": d3rlpy.preprocessing.StandardObservationScaler()}
    if not is_discrete:
        scalers["action_scaler"] = d3rlpy.preprocessing.MinMaxActionScaler()
    learner = (d3rlpy.algos.DiscreteCQLConfig if is_discrete else d3rlpy.algos.IQLConfig)(**scalers).create()
    started, quiet = time.process_time(), d3rlpy.logging.NoopAdapterFactory()
    for _ in learner.fitter(data, 10**8, 100, logger_adapter=quiet, show_progress=False):
        if time.process_time() - started > seconds:
            break
    learner.save_policy(str(path.with_suffix(".onnx")))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)  # the new exporter refuses what d3rlpy gives it
    for path in sorted(Path(sys.argv[1]).glob("*.parquet")):
        if any(word in path.stem for word in sys.argv[3:] or [""]) and not path.with_suffix(".onnx").exists():
            fitted(path, float(sys.argv[2]))
