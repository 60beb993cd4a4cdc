"""Inputs that no action affects replay the same series in every episode."""

from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.kernels import Doubles

KIND = "one-scenario"
_FEWEST, _SHORTEST, _MOST_STEPS, _MOST_INPUTS, _ORDER = 3, 16, 1000, 64, 4


def check(evidence: Evidence) -> Iterator[Finding]:
    episodes = sorted(evidence.random, key=len, reverse=True)[: 2 * _FEWEST]
    if len(episodes) < _FEWEST:  # they are long, so their beginnings must do
        allowance, player = evidence.share(0.5), evidence.player
        episodes = [
            player.play(player.at_random, n, allowance.share(1 / (_FEWEST - n)).up_to(200)) for n in range(_FEWEST)
        ]
        if min(map(len, episodes)) < _SHORTEST:
            raise CannotTellError
    episodes = [each for each in episodes if len(each) >= _SHORTEST]
    if len(episodes) < _FEWEST:
        return
    steps = min(_MOST_STEPS, *map(len, episodes))
    seen = np.array([each.observations[:steps] for each in episodes])
    repeated = np.flatnonzero((seen == seen[0]).all(axis=(0, 1)) & (np.ptp(seen[0], axis=0) > 0))
    if replayed := [int(j) for j in repeated[:_MOST_INPUTS] if not _is_regular(seen[0, :, j])]:
        names = list(map(evidence.player.task.interface.observations.name_of, replayed))
        yield Finding(
            KIND,
            ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else ""),
            f"Under {len(episodes)} seeds and as many sequences of actions, {names[0]} took the very same {steps:,} "
            "values, which follow no clock or calendar. A policy can learn them by heart.",
            "Draw another stretch of data for each episode, and score on data that training never sees, with "
            "--test-kwargs or --test-env.",
        )


def _is_regular(series: Doubles) -> bool:
    """As a clock is: mostly straight, periodic, or made of a few waves."""
    series = (series - series.mean()) / series.std()
    if np.mean(np.abs(np.diff(series, 2)) < 1e-4) > 0.6:
        return True
    if any(np.allclose(series[period:], series[:-period], atol=1e-4) for period in range(1, 2 * len(series) // 3)):
        return True
    windows = np.lib.stride_tricks.sliding_window_view(series, _ORDER + 1)
    before = np.column_stack([np.ones(len(windows)), windows[:, :-1]])
    errors = windows[:, -1] - before @ np.linalg.lstsq(before, windows[:, -1])[0]
    return bool(errors.std() < 1e-3 * np.diff(series).std() + 1e-5)
