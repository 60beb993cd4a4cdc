"""All that happens in a search: the scheduler's commands, and what comes of them. Its state is a fold over these."""

from dataclasses import dataclass
from typing import Any

from advisor.designs.design import Design
from advisor.evaluation.scoring import Score
from advisor.training.intervals import Measurements

RACE, EXPLORE, SEARCH, CONFIRM, EXTEND = "race", "explore", "search", "confirm", "extend"
ONLINE_SCORE, SELECTION, SCORING, FINISHED = "score", "selection", "scoring", "finished"

type PolicyKey = tuple[int, int]  # a trial's number, and the steps after which the policy was taken


@dataclass(frozen=True)
class Candidate:
    """What a new trial starts from."""

    design: Design
    seconds_per_step: float  # as the records have it
    prior: float = 0.0  # its score in the ranking
    steps_to_learn: float = 0.0
    origin: int | None = None  # the trial that it was searched around, repeats or continues
    continues: bool = False
    expected: tuple[tuple[float, ...], ...] = ()  # its curve in the ranking: steps, and the score after them


@dataclass(frozen=True)
class BeginStage:
    """Give each of `members` and `candidates` the same amount. Open trials that it does not name are stopped."""

    name: str
    amount: float = 0.0
    points: int = 1  # validations for each
    members: tuple[int, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    waiting: tuple[int, ...] = ()  # trials that stay open without training
    until: float = 0.0  # the budget used at its end, and in the race at the end of the last rung
    rungs_left: int = 0
    stopped_early: str | None = None  # why
    chosen: PolicyKey | None = None  # where the trials themselves have shown which policy to select
    cores: int = 1  # of its first member


@dataclass(frozen=True)
class Start:
    number: int
    candidate: Candidate
    seed: int
    planned_steps: int


@dataclass(frozen=True)
class Continue:
    """A training interval, with so many validations."""

    number: int
    amount: float
    points: int
    validation_share: float
    validation_steps: float
    cores: int = 1


@dataclass(frozen=True)
class Stop:
    number: int
    pruned: bool = False


@dataclass(frozen=True)
class Compare:
    """Play the same new episodes with each policy."""

    policies: tuple[PolicyKey, ...]
    amount: float  # for each


@dataclass(frozen=True)
class Select:
    policy: PolicyKey
    rival: int | None = None  # a trial of another method, which the episodes could not tell from this one


@dataclass(frozen=True)
class Evaluate:
    """Score the selected policy on episodes that chose nothing."""

    amount: float


@dataclass(frozen=True)
class Abort:
    """The environment keeps crashing. This is never logged, so that the search can be resumed."""

    cause: str


@dataclass(frozen=True)
class Configured:
    """At the start, on resuming, and whenever workers come or go."""

    total: float
    workers: int
    allows_teams: bool = False  # whether the workers can train one policy together


@dataclass(frozen=True)
class Spent:
    """Steps outside the trials, such as the probe's. With none, it only notes the time."""

    steps: int = 0


@dataclass(frozen=True)
class RoundStarted:
    """A search has one round, and one more each time that it is extended."""

    candidates: tuple[Candidate, ...]
    online_steps: int | None = None
    reserves: tuple[Candidate, ...] = ()  # of other kinds, in case none of the candidates learns


@dataclass(frozen=True)
class RoundEnded:
    """The search goes on with a new round."""


@dataclass(frozen=True)
class Progressed:
    number: int
    measurements: Measurements


@dataclass(frozen=True)
class Failed:
    """Its worker died each time that it was tried."""

    number: int
    cause: str


@dataclass(frozen=True)
class Lost:
    """A resumed search could not read these files of a trial."""

    number: int
    checkpoint: bool
    policy: bool


@dataclass(frozen=True)
class Compared:
    """For each policy, over the episodes that all finished. None for one that finished none."""

    means: tuple[float | None, ...]
    errors: tuple[float, ...]  # of the difference from the best
    steps: int


@dataclass(frozen=True)
class Evaluated:
    score: Score
    baseline: Score | None = None


@dataclass(frozen=True)
class Imported:
    """A search from release 0.1.0, which kept no events."""

    records: list[dict[str, Any]]
    round: int
    incumbent: PolicyKey | None
    steps: int
    online_steps: int | None = None
    outcome: Evaluated | None = None
    is_finished: bool = False


type Command = BeginStage | Start | Continue | Stop | Compare | Select | Evaluate
type Event = (
    Command
    | Configured
    | Spent
    | RoundStarted
    | RoundEnded
    | Progressed
    | Failed
    | Lost
    | Compared
    | Evaluated
    | Imported
)
