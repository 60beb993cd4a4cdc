"""The scheduler run on the knowledge base's recorded curves, with no training and no clock."""

import math
from functools import cache

import numpy as np

from advisor.evaluation.goals import Goal, Point
from advisor.evaluation.scoring import Score
from advisor.tasks.task import Task
from advisor.training.intervals import Measurements
from advisor.tuning import events, online
from advisor.tuning.advice import LocalAdviser, local_adviser
from advisor.tuning.candidates import race_candidates, reserves, winners_run
from advisor.tuning.rules import Rules
from advisor.tuning.scheduler import next_command
from advisor.tuning.space import SearchSpace
from advisor.tuning.state import State
from knowledge_base.records import CHECKPOINTS
from knowledge_base.scores import score_runs
from metafeatures import FEATURES, Profile

SERIAL = 0.25  # the share of a team's work that more cores do not speed up


@cache
def recorded():
    records = local_adviser().ranker.records
    return records, score_runs(records)


class RecordedTask:
    """Scores run from random play (0) to the best design (1). An episode's return has a deviation of `noise`."""

    def __init__(self, name, noise=0.3, step_seconds=None, adviser=None):
        records, self.scores = recorded()
        self.row, self.noise, self.adviser = list(records.tasks["task"]).index(name), noise, adviser or local_adviser()
        values = records.tasks.convert_dtypes().iloc[self.row : self.row + 1].to_dict("records")[0]
        step_seconds = step_seconds or (values["step_seconds"] if values["package"] else None)
        profile = Profile(**{key: values.get(key) for key in FEATURES} | {"step_seconds": step_seconds or 1e-5})
        horizon = math.ceil(profile.episode_length or 100)
        self.task = Task(
            name, None, profile, horizon, False, horizon, False, not step_seconds, [0.0], 0, [], None, [0.0]
        )
        designs = map(LocalAdviser._read_design, [local_adviser()] * len(records.designs), records.designs["design"])
        self.columns = {
            str(design): column for column, design in enumerate(designs) if self.scores.ran[self.row, column]
        }
        self.ranking = cache(self.ranking)

    def ranking(self, run):
        ranking = self.adviser.rank(self.task.profile, SearchSpace(), run)
        return [advice for advice in ranking if str(advice.design) in self.columns]

    def run_of(self, state, trial):
        """A searched or enlarged design has no record, so it behaves as another seed of its origin."""
        known = [each.design for each in state.trials.values() if str(each.design) in self.columns]
        source = trial
        while source.design not in known and source.candidate.origin is not None:
            source = state.trials[source.candidate.origin]
        alike = [each for each in known if each.pair == trial.design.pair]
        column = self.columns[str(source.design if source.design in known else alike[0])]
        seeds = np.flatnonzero(np.isfinite(self.scores.diverged[self.row, column]))
        return self.row, column, seeds[trial.seed % len(seeds)]

    def true_score(self, state, number, steps):
        curve = self.scores.curves[self.run_of(state, state.trials[number])]
        return float(np.interp(math.log2(max(steps, 1)), np.log2([1, *CHECKPOINTS]), [0, *curve]))


class Simulation:
    def __init__(
        self, world, seconds=None, steps=None, workers=2, seed=0, goal=None, rules=None, fails=lambda _: False
    ):
        self.world, self.fails, self.log, self.due, self.now = world, fails, [], {}, 0.0
        self.new_state = lambda: State(
            world.task, goal or Goal(), SearchSpace(), seed, not steps, rules=rules or Rules()
        )
        self.state = self.new_state()
        self.record(events.Configured(steps or seconds, workers, allows_teams=not steps and workers > 1))
        self.start_round()

    def start_round(self):
        state = self.state
        ranking = self.world.ranking(winners_run(state))
        steps = online.online_steps(state) if state.goal.objective == "online" else None
        self.record(
            events.RoundStarted(racing := race_candidates(state, ranking), steps, reserves(state, ranking, racing))
        )

    def record(self, event):
        self.state.apply(event, self.now)
        self.log.append((event, self.now))

    def run(self):
        state = self.state
        while not state.is_finished:
            command = next_command(state)
            if isinstance(command, events.Abort):
                return command
            if command is None:
                number = min(self.due, key=self.due.get) if state.by_clock else next(iter(state.running))
                self.now = max(self.now, self.due.pop(number))
                self.record(events.Failed(number, "it crashed") if self.fails(number) else self.trained(number))
            else:
                self.record(command)
                self.carry_out(command)
        return self.world.true_score(state, *state.incumbent) if state.incumbent else 0.0

    def carry_out(self, command):
        state, world = self.state, self.world
        if isinstance(command, events.Continue):
            self.due[command.number] = self.now + command.amount
        elif isinstance(command, events.Compare):
            episodes = max(1, int(min(command.amount / state.cost(1), 1e6) / world.task.horizon))
            means = [self.observed(*key, episodes) for key in command.policies]
            errors = [0.0 if mean == max(means) else world.noise * math.sqrt(2 / episodes) for mean in means]
            self.now += command.amount * math.ceil(len(means) / state.parallel)
            self.record(events.Compared(tuple(means), tuple(errors), episodes * world.task.horizon * len(means)))
        elif isinstance(command, events.Evaluate):
            self.now += command.amount
            self.record(
                events.Evaluated(
                    Score([world.true_score(state, *state.incumbent)], steps=int(command.amount / state.cost(1)))
                )
            )

    def observed(self, number, steps, episodes):
        luck = np.random.default_rng([self.state.trials[number].seed, steps, episodes]).normal()
        return self.world.true_score(self.state, number, steps) + luck * self.world.noise / math.sqrt(episodes)

    def trained(self, number):
        state, world = self.state, self.world
        trial, order = state.trials[number], state.running[number]
        before, run = trial.measured, world.run_of(state, trial)
        cost = state.cost(1, world.scores.seconds_per_step[run])
        steps = int(order.amount * (1 - order.validation_share) / cost / (SERIAL + (1 - SERIAL) / order.cores))
        steps = min(steps, (state.goal.online_steps or math.inf) - before.steps)
        validating = int(order.amount * order.validation_share / state.cost(1))
        episodes = max(1, validating // order.points // world.task.horizon)
        marks = [before.steps + steps * (part + 1) // order.points for part in range(order.points if steps else 0)]
        error = world.noise / math.sqrt(episodes)
        points = [Point(mark, self.observed(number, mark, episodes), error) for mark in marks]
        sample = tuple((world.noise * np.random.default_rng(number).normal(size=min(episodes, 32))).tolist())
        diverged = bool(world.scores.diverged[run]) and bool(before.steps + steps > world.scores.recorded_steps[run])
        totals = before.steps + steps, before.validation_steps + validating, before.validations + order.points
        return events.Progressed(number, Measurements(*totals, 0.0, points, diverged, None, sample, episodes))
