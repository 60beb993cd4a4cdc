"""Benchmark tasks: compiled dynamics, each with a Gymnasium face. Importing this registers them under `advisor/`."""

import gymnasium as gym

from advisor.suite.families import FAMILIES

for _name, _family in FAMILIES.items():
    gym.register(
        f"advisor/{_name}-v0",
        "advisor.suite.environment:SuiteEnv",
        max_episode_steps=_family.limit,
        kwargs={"family": _name},
    )
