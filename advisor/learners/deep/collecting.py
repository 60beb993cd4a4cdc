"""How a deep learner gathers experience: from several environments in turn, each for a segment of decisions."""

import math
from typing import Any, NamedTuple

import numpy as np

from advisor.envs.simulator import RUNNING
from advisor.kernels import Floats, Ints, Rng, helper
from advisor.learners.experience import store
from advisor.learners.interface import LearnerConfig
from advisor.learners.rollout import YIELDS
from advisor.learners.team import ALONE, Team
from advisor.learners.visits import Visits, cell_of, new_visits, novelty
from advisor.parameters import Parameter, Params, Span
from advisor.preprocessing.adapter import Adapter

# The counts: decisions of the whole team, those of this worker since it joined, and successes that ended no episode.
MADE, OWN, LASTING_SUCCESSES = range(3)
_COUNTED_CELLS = 2**20
_BONUS_SHARE = 0.8  # of the planned decisions, over which the bonus fades: the last ones serve the real reward
LEAST_RATE = 0.03  # as a share of the first, since training may go on beyond its plan


def n_envs(default: int) -> Parameter:
    return Parameter("n_envs", default, "Environments that it collects from", 1, 1024)


def exploration_parameters(fraction: float) -> tuple[Parameter, ...]:
    return (
        Parameter("exploration_fraction", fraction, "Share of training over which epsilon falls", 0, 1),
        Parameter("exploration_initial_eps", 1.0, "Epsilon at first", 0, 1),
        Parameter("exploration_final_eps", 0.05, "Epsilon at last", 0, 1, Span(0.005, 0.2, log=True)),
    )


class Collection(NamedTuple):
    team: Team
    environments: int  # of this worker
    segment: int
    yields_episodes: bool  # whether Python has work to do after each
    planned: float  # decisions
    counts: Ints
    visits: Visits


def new_collection(config: LearnerConfig) -> Collection:
    """It is ready once it has `joined` a team, if only of one."""
    planned, visits = config.planned_steps / config.params["action_repeat"], new_visits(config, _COUNTED_CELLS)
    return Collection(ALONE, 1, 1, bool(config.params.get("hindsight")), planned, np.zeros(3, np.int64), visits)


def joined(collection: Collection, params: Params, team: Team, rng: Rng) -> Collection:
    """The environments are shared out, and each worker draws its own random numbers."""
    rng.bit_generator.state = rng.bit_generator.jumped(team.rank).state  # type: ignore[attr-defined]
    collection.counts[OWN] = 0
    return collection._replace(team=team, environments=share_of(params["n_envs"], team))


def share_of(count: int, team: Team) -> int:
    return math.ceil(count / team.size)


def whose_turn(collection: Collection) -> int:
    return int(collection.counts[OWN]) // collection.segment


@helper
def record(agent: Any, adapter: Adapter, reward: float, status: int) -> int:
    """Store a transition and count its visit. Return its row."""
    collection, experience = agent.collection, agent.experience
    row = (store(experience, adapter, reward, status) - 1) % experience.capacity
    collection.counts[MADE] += collection.team.size
    collection.counts[OWN] += 1
    if collection.counts[OWN] % collection.segment == 0:
        experience.rows.continues[row] = False
    if collection.visits.weight:
        collection.visits.counts[cell_of(collection.visits, adapter.steady)] += 1
    return row


@helper
def outcome(collection: Collection, status: int, work: int) -> int:
    """What `learn` returns."""
    if collection.environments > 1 and collection.counts[OWN] % collection.segment == 0:
        return YIELDS
    return YIELDS if collection.yields_episodes and status != RUNNING else work


@helper
def progress(collection: Collection, share: float) -> float:
    """From 0 to 1 over that share of the planned decisions."""
    return min(collection.counts[MADE] / max(share * collection.planned, 1e-9), 1.0)


@helper
def bonus(collection: Collection, steady: Floats) -> float:
    visits = collection.visits
    if not visits.weight:
        return 0.0
    return visits.weight * (1 - progress(collection, _BONUS_SHARE)) * novelty(visits, cell_of(visits, steady))


@helper
def falling_rate(collection: Collection, first_rate: float) -> float:
    return first_rate * max(1 - progress(collection, 1.0), LEAST_RATE)


@helper
def falling_epsilon(collection: Collection, settings: Any) -> float:
    share = progress(collection, settings.exploration_fraction)
    return settings.exploration_initial_eps * (1 - share) + settings.exploration_final_eps * share
