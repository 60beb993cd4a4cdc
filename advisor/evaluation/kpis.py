"""The numbers in `info`, summed over each episode."""

from collections.abc import Callable, Iterable
from typing import Any

from advisor.envs.host import Host
from advisor.envs.info import numbers_in
from advisor.envs.simulator import STEP

type Totals = dict[str, list[float]]  # of one episode: each number's sum and its last value

_MOST_KEYS = 200


def add_info(totals: Totals, info: Any) -> None:
    for key, value in numbers_in(info):
        if key in totals:
            totals[key] = [totals[key][0] + value, value]
        elif len(totals) < _MOST_KEYS:
            totals[key] = [value, value]


def summing_into(episodes: list[Totals], host: Host) -> Callable[[Callable[[], None]], None]:
    """For `Host.stepping_through`."""

    def step_and_sum(step: Callable[[], None]) -> None:
        step()
        if host.sim.clock[STEP] == 1:
            episodes.append({})
        if host.info:
            add_info(episodes[-1], host.info)

    return step_and_sum


def keys_in(episodes: Iterable[Totals]) -> list[str]:
    return list(dict.fromkeys(key for totals in episodes for key in totals))[:_MOST_KEYS]
