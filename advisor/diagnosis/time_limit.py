"""Episodes terminate at one fixed step, and no input tells the time."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.envs.simulator import RUNNING

KIND = "disguised-time-limit"
_FEWEST, _SHORTEST = 4, 5


def check(evidence: Evidence) -> Iterator[Finding]:
    episodes = [*evidence.random, *evidence.own]
    longest, lengths = max(map(len, episodes), default=0), Counter(len(each) for each in episodes if each.terminated)
    if sum(each.status != RUNNING for each in episodes) < _FEWEST:
        raise CannotTellError
    timed_out = [each for each in episodes if len(each) == longest and each.terminated]
    is_cut = any(len(each) == longest and each.status != RUNNING and not each.terminated for each in episodes)
    just_before = lengths[longest - 1] + lengths[longest - 2]
    if is_cut or longest < _SHORTEST or len(timed_out) < max(_FEWEST, 4 * just_before):
        return
    # A policy may take equally long each time, and so may a task that starts alike and is soon lost whatever is done.
    seen = np.array([each.observations[:-1] for each in timed_out])
    if len({each.actions.tobytes() for each in timed_out}) < _FEWEST or _tells_the_time(seen):
        return
    yield Finding(
        KIND,
        "terminated",
        f"{len(timed_out)} episodes terminated at step {longest:,} exactly, none lasted longer, and no input shows "
        "that the end is near. So the same observation sometimes has a future and sometimes none.",
        "Report a time limit as truncated, not as terminated. If the deadline is real, observe the time left.",
    )


def _tells_the_time(seen: np.ndarray) -> bool:
    """Episodes × steps × inputs. One is the same at each step of all episodes, or is unlike before at the last."""
    early, last = seen[:, : seen.shape[1] * 2 // 3], seen[:, -1]
    is_clock = (seen == seen[0]).all(axis=(0, 1)) & (np.ptp(seen[0, 1:], axis=0) > 0)
    is_unlike = ((early >= last.min(axis=0)) & (early <= last.max(axis=0))).mean(axis=(0, 1)) < 0.02
    was_never_on = (early == 0).all(axis=(0, 1))  # as in a one-hot row that only the last steps reach
    return bool(is_clock.any() or is_unlike.any() or (last[:, was_never_on] != 0).any(axis=1).all())
