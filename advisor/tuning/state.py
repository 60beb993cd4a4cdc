"""What a search knows: a fold over its events. Nothing here touches a process, a clock or a file."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from advisor.checks import typed
from advisor.designs.design import Design
from advisor.evaluation.goals import ONLINE, Goal, Point
from advisor.tasks.task import Task
from advisor.training.intervals import Measurements
from advisor.training.stability import stability
from advisor.tuning import events
from advisor.tuning.events import EXTEND, FINISHED, SCORING, SEARCH, SELECTION, BeginStage, Candidate, Event, PolicyKey
from advisor.tuning.rules import Rules
from advisor.tuning.space import SearchSpace

type Record = dict[str, Any]  # a line of trials.jsonl

_COMPILED_STEP_SECONDS = 2e-7


@dataclass(eq=False)
class TrialState:
    number: int
    round: int
    stage: str  # in which it started
    candidate: Candidate
    seed: int
    planned_steps: int
    measured: Measurements = field(default_factory=lambda: Measurements(0, 0, 0, 0.0, []))
    curve: list[Point] = field(default_factory=list)
    score: float = -math.inf
    policy_steps: int = 0  # at which it had that score
    spent: float = 0.0  # of the budget, on all its cores
    given: float = 0.0  # in this stage
    most_cores: int = 1
    first_look: float | None = None  # its score when it could be pruned
    has_checkpoint: bool = False
    is_lost: bool = False
    failure: str | None = None
    pruned: bool = False

    @property
    def design(self) -> Design:
        return self.candidate.design

    @property
    def is_out(self) -> bool:
        return self.measured.diverged or self.is_lost or self.failure is not None


@dataclass(eq=False)
class State:
    task: Task
    goal: Goal
    space: SearchSpace
    seed: int
    by_clock: bool
    has_baseline: bool = False
    has_test: bool = False
    rules: Rules = field(default_factory=Rules)
    total: float = 0.0
    workers: int = 1
    allows_teams: bool = False
    seconds: float = 0.0
    steps: int = 0
    round: int = 0
    candidates: tuple[Candidate, ...] = ()  # of this round's race
    reserves: tuple[Candidate, ...] = ()
    stages: list[BeginStage] = field(default_factory=list)  # of this round
    started: int = 0  # of the stage's candidates
    members: list[TrialState] = field(default_factory=list)  # of the stage, as long as they are open
    trials: dict[int, TrialState] = field(default_factory=dict)
    open: dict[int, TrialState] = field(default_factory=dict)
    running: dict[int, events.Continue] = field(default_factory=dict)  # in the order in which they began
    with_policy: dict[int, TrialState] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)
    failures_in_a_row: int = 0
    reached_target: bool = False
    best_score: float = -math.inf
    used_at_best: float = 0.0
    learners_at_best: set[str] = field(default_factory=set)
    incumbent: PolicyKey | None = None  # the selected policy, of this round or the one before
    ending: dict[type, Any] = field(default_factory=dict)  # the events from comparing to scoring, by their type

    @property
    def stage(self) -> BeginStage:
        return self.stages[-1]

    @property
    def is_finished(self) -> bool:
        return bool(self.stages) and self.stage.name == FINISHED and not self.open

    @property
    def used(self) -> float:
        """Under a budget of steps, with those that running trials may still take."""
        return self.seconds if self.by_clock else self.steps + sum(each.amount for each in self.running.values())

    @property
    def parallel(self) -> int:
        """How many amounts are spent at once for the price of one."""
        return self.workers if self.by_clock else 1

    @property
    def budget_scale(self) -> float:
        """How often the budget doubles one that affords ten million steps, and half a minute on two cores."""
        least = max(self.cost(1e7), 60) if self.by_clock else 1e8
        return max(0.0, math.log2(self.total * self.parallel / least))

    def cost(self, steps: float, learner_seconds: float = 0.0) -> float:
        return (
            steps * ((self.task.step_seconds or _COMPILED_STEP_SECONDS) + learner_seconds) if self.by_clock else steps
        )

    def most_steps(self) -> float:
        return self.task.most_steps(math.inf, self.total) if self.by_clock else self.total

    def of_stage(self, name: str) -> list[TrialState]:
        return [trial for trial in self.trials.values() if (trial.round, trial.stage) == (self.round, name)]

    def by_score(self) -> list[TrialState]:
        """The trials whose policy is kept, best first."""
        return sorted(self.with_policy.values(), key=standing, reverse=True)

    def stability(self, trial: TrialState) -> str:
        measured = trial.measured
        return stability(trial.curve, measured.diverged, self.task.random_objective, measured.verdict)

    def record_of(self, trial: TrialState) -> Record:
        first_look = trial.first_look if trial.first_look != -math.inf else None
        return {
            **{name: getattr(trial, name) for name in ("number", "round", "stage")},
            **{"origin": trial.candidate.origin, "pruned": trial.pruned, "failure": trial.failure},
            **trial.design.to_data(),
            **{"seed": trial.seed, "steps": trial.measured.steps, "planned_steps": trial.planned_steps},
            **{"train_seconds": trial.measured.train_seconds, "diverged": trial.measured.diverged},
            "stability": "failed" if trial.failure else self.stability(trial),
            "score": trial.score if trial.curve else None,
            "curve": [[point.steps, point.mean_return] for point in trial.curve],
            "standard_errors": [point.standard_error for point in trial.curve],
            "weight_norms": [point.weight_norm for point in trial.curve],
            "accounts": {
                "advice_cost": trial.candidate.seconds_per_step,
                "spent": trial.spent,
                "first_look": first_look,
                "search_spent": [self.seconds, self.steps],
            },
        }

    def apply(self, event: Event, seconds: float) -> None:
        """`seconds` is the budget's clock at the event."""
        self.seconds = seconds
        match event:
            case events.Configured():
                self._configure(event)
            case events.RoundStarted():
                self.round, self.candidates, self.used_at_best = self.round + 1, event.candidates, self.used
                self.goal, self.reserves = replace(self.goal, online_steps=event.online_steps), event.reserves
            case events.RoundEnded():
                self.candidates, self.stages, self.members, self.running, self.ending = (), [], [], {}, {}
                self.reached_target = False
            case events.BeginStage():
                self.stages.append(event)
                self.started, self.members = 0, [self.open[number] for number in event.members]
                for trial in self.members:
                    trial.given = 0.0
                if event.name == FINISHED:  # only the incumbent's policy is needed from here on
                    self.with_policy.clear()
            case events.Start():
                self._start(event)
            case events.Continue():
                self.running[event.number] = event
                self.open[event.number].given += event.amount
            case events.Progressed():
                self._progress(self.open[event.number], event.measurements)
            case events.Failed():
                self.open[event.number].failure, self.failures_in_a_row = event.cause, self.failures_in_a_row + 1
                del self.running[event.number]
            case events.Lost():
                self._lose(self.trials[event.number], event)
            case events.Stop():
                self._stop(self.open.pop(event.number), pruned=event.pruned)
            case events.Imported():
                self._import(event)
            case events.Spent():
                self.steps += event.steps
            case _:
                self._end(event)

    def _configure(self, event: events.Configured) -> None:
        """A budget that grows after the training is over, and before the result, lets the leaders train on."""
        trained = [stage for stage in self.stages if stage.name not in (SELECTION, SCORING)]
        if event.total > self.total and trained != self.stages and trained and trained[-1].name == EXTEND:
            self.stages, self.ending = trained, {}
        self.total, self.workers, self.failures_in_a_row = event.total, event.workers, 0
        self.allows_teams = event.allows_teams

    def _start(self, event: events.Start) -> None:
        trial = TrialState(event.number, self.round, self.stage.name, event.candidate, event.seed, event.planned_steps)
        if event.candidate.continues:
            assert event.candidate.origin is not None
            earlier = self.trials[event.candidate.origin]
            trial.measured, trial.curve, trial.spent = earlier.measured, list(earlier.curve), earlier.spent
            trial.score, trial.policy_steps, trial.has_checkpoint = earlier.score, earlier.policy_steps, True
        self.trials[trial.number] = self.open[trial.number] = trial
        self.members.append(trial)
        self.started += 1

    def _progress(self, trial: TrialState, measured: Measurements) -> None:
        self.steps += (
            measured.steps + measured.validation_steps - trial.measured.steps - trial.measured.validation_steps
        )
        interval = self.running.pop(trial.number)
        trial.spent, trial.most_cores = (
            trial.spent + interval.amount * interval.cores,
            max(trial.most_cores, interval.cores),
        )
        trial.measured, trial.has_checkpoint, self.failures_in_a_row = measured, not measured.diverged, 0
        for point in measured.points:
            trial.curve.append(point)
            trial.score = self.goal.score_of([point] if self.goal.objective == ONLINE else trial.curve)
            if point.mean_return == trial.score:
                trial.policy_steps, self.with_policy[trial.number] = point.steps, trial
        if measured.policy_steps is not None:
            trial.policy_steps, self.with_policy[trial.number] = measured.policy_steps, trial
        if trial.stage == SEARCH and trial.first_look is None and self.goal.objective != ONLINE:
            trial.first_look = trial.score
        self.reached_target |= self.goal.is_reached(trial.curve)
        if trial.score > self.best_score and not math.isclose(trial.score, self.best_score):
            self.best_score, self.used_at_best, self.learners_at_best = trial.score, self.used, set()
        if math.isclose(trial.score, self.best_score):
            self.learners_at_best.add(trial.design.learner)

    def _lose(self, trial: TrialState, event: events.Lost) -> None:
        if event.checkpoint:
            trial.has_checkpoint, trial.is_lost = False, True
            self.running.pop(trial.number, None)
        if event.policy:
            self.with_policy.pop(trial.number, None)
            self.incumbent = None if self.incumbent and self.incumbent[0] == trial.number else self.incumbent
        if self.stages and self.stage.name in (SELECTION, SCORING):  # they may name what is lost
            self.stages, self.ending = [each for each in self.stages if each.name not in (SELECTION, SCORING)], {}

    def _stop(self, trial: TrialState, *, pruned: bool) -> None:
        winner = self.incumbent and self.incumbent[0]
        trial.pruned, trial.has_checkpoint = pruned, trial.has_checkpoint and trial.number == winner
        self.members = [member for member in self.members if member is not trial]
        if trial.measured.steps or trial.failure:
            self.records.append(self.record_of(trial))
        # Under the online objective a design wins, and then needs a policy from one of its trials.
        stopped, designs = [each for each in self.by_score() if each.number not in self.open], set()
        for place, each in enumerate(stopped):
            key = each.stage, str(each.design) if self.goal.objective == ONLINE and each.stage != SEARCH else ""
            is_needed = each.number == winner or (key[1] and key not in designs)
            designs.add(key)
            if place >= self.rules.kept_policies and not is_needed:
                del self.with_policy[each.number]

    def _end(
        self, event: events.Compare | events.Compared | events.Select | events.Evaluate | events.Evaluated
    ) -> None:
        self.ending[type(event)] = event
        if isinstance(event, events.Select):
            self.incumbent = event.policy
        elif isinstance(event, events.Compared):
            self.steps += event.steps
        elif isinstance(event, events.Evaluated):
            self.steps += event.score.steps

    def _import(self, event: events.Imported) -> None:
        for record in event.records:
            design, accounts = Design.from_data(record), record["accounts"]
            candidate = Candidate(design, accounts["advice_cost"], origin=record["origin"])
            number, seed, planned = (typed(record[key], int) for key in ("number", "seed", "planned_steps"))
            trial = TrialState(number, record["round"], record["stage"], candidate, seed, planned)
            points = zip(record["curve"], record["standard_errors"], record["weight_norms"], strict=True)
            trial.curve = [Point(steps, float(mean), error, norm) for (steps, mean), error, norm in points]
            trial.measured = Measurements(
                record["steps"], 0, 0, record["train_seconds"], [], record["diverged"], record["stability"]
            )
            trial.score, trial.spent, trial.pruned = (
                self.goal.score_of(trial.curve),
                accounts["spent"],
                record["pruned"],
            )
            self.trials[trial.number] = trial
            if record["steps"]:
                self.records.append(record)
        self.round, self.steps, self.incumbent = event.round, event.steps, event.incumbent
        self.goal = replace(self.goal, online_steps=event.online_steps)
        if event.is_finished:
            self.stages, self.ending = (
                [BeginStage(FINISHED)],
                {events.Evaluated: event.outcome} if event.outcome else {},
            )


def standing(trial: TrialState) -> tuple[float, float]:
    """Of two trials with one score, the one that holds it now."""
    return trial.score, trial.curve[-1].mean_return if trial.curve else -math.inf
