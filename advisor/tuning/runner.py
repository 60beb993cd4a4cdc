"""Carries out the scheduler's commands on the workers, and logs what comes of them."""

import math
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from typing import Any

from advisor.envs.spec import EnvSpec
from advisor.errors import BrokenEnvironmentError
from advisor.evaluation.baselines import compare
from advisor.evaluation.scoring import Score, score
from advisor.evaluation.seeds import SCORING, SELECTION, VALIDATION, derive_seed
from advisor.execution.workers import CrashError, Workers
from advisor.policies.policy import Policy
from advisor.training.intervals import Interval, Report, latest_policy, train_interval
from advisor.training.teamwork import assist
from advisor.training.trial import Trial
from advisor.tuning import events
from advisor.tuning.budget import Stopwatch
from advisor.tuning.events import Event, PolicyKey
from advisor.tuning.run_store import RunStore
from advisor.tuning.scheduler import next_command
from metafeatures import Allowance

_COMPARED_EPISODES, _COMPARED_STEPS = 200_000, 1e6
_LOOK_SECONDS = 1.0  # for workers that have come or gone


class TrialRunner:
    def __init__(self, workers: Workers, env_spec: EnvSpec, store: RunStore, clock: Stopwatch) -> None:
        self._workers, self._env_spec, self._store, self._clock = workers, env_spec, store, clock
        self._state, self._futures = store.state, dict[int, Future[Report]]()
        self._has_lost_a_team = False

    def run(self, on_flush: Callable[[], object]) -> None:
        """To the search's end. Commands that were logged and never answered are carried out again first."""
        state = self._state
        unanswered = [*state.running.values()]
        for command, answer in ((events.Compare, events.Compared), (events.Evaluate, events.Evaluated)):
            if command in state.ending and answer not in state.ending:
                unanswered.append(state.ending[command])
        for each in unanswered:
            self._carry_out(each)
        while True:
            while next_one := next_command(state):
                if isinstance(next_one, events.Abort):
                    raise BrokenEnvironmentError(next_one.cause)
                self._record(next_one)
                if not isinstance(next_one, events.Start | events.Continue | events.Stop):
                    self._store.flush()
                    on_flush()
                self._carry_out(next_one)
            self._store.flush()  # now, while every worker is busy
            on_flush()
            if state.is_finished:
                return
            self._take_result()

    def _record(self, event: Event) -> None:
        self._store.record(event, self._clock.seconds)

    def _carry_out(self, command: events.Command) -> None:
        match command:
            case events.Start(number, events.Candidate(continues=True, origin=int(origin))):
                steps = self._state.trials[origin].measured.steps
                self._store.checkpoints[number, steps] = self._store.checkpoints[origin, steps]
            case events.BeginStage(events.EXPLORE):  # few searches come to this, so it was not done beforehand
                with self._clock.paused():
                    self._workers.compile(self._env_spec, [each.design for each in command.candidates])
            case events.Select():
                self._policy(command.policy)
            case events.Continue():
                self._submit(command)
            case events.Compare():
                self._record(self._compare(command))
            case events.Evaluate():
                self._record(self._evaluate(command))

    def _allowance(self, amount: float, most_steps: float = math.inf) -> Allowance:
        return Allowance(most_steps, amount) if self._state.by_clock else Allowance(min(amount, most_steps))

    def _submit(self, command: events.Continue) -> None:
        state, trial, checkpoints = self._state, self._state.trials[command.number], self._store.checkpoints
        measured = trial.measured
        checkpoint = checkpoints.get((trial.number, measured.steps))
        steps, seconds = (math.inf, command.amount) if state.by_clock else (command.amount, math.inf)
        interval = Interval(
            trial.design,
            trial.seed,
            trial.planned_steps,
            state.goal,
            steps_before=measured.steps + measured.validation_steps,
            validations_before=measured.validations,
            points_before=len(trial.curve),
            steps=steps,
            seconds=seconds,
            points=command.points,
            validation_share=command.validation_share,
            validation_steps=command.validation_steps,
            validation_seed=derive_seed(state.seed, VALIDATION),
        )
        lead = partial(train_interval, task=state.task, checkpoint=checkpoint, interval=interval)
        cores = (
            min(command.cores, self._workers.count) if self._workers.allows_teams and not self._has_lost_a_team else 1
        )
        if cores == 1:
            self._futures[trial.number] = self._workers.submit(self._env_spec, lead)
            return
        others = [partial(assist, task=state.task, design=trial.design, rank=rank) for rank in range(1, cores)]
        self._futures[trial.number] = self._workers.submit_together(
            self._env_spec, [partial(lead, cores=cores), *others]
        )

    def _take_result(self) -> None:
        """Under a budget of steps they are taken in the order in which they began, so that no clock has a say."""
        state, store = self._state, self._store
        awaited = list(state.running) if state.by_clock else list(state.running)[:1]
        done = wait([self._futures[number] for number in awaited], _LOOK_SECONDS, FIRST_COMPLETED).done
        if state.by_clock and self._workers.present != state.workers:
            self._record(events.Configured(state.total, self._workers.present, self._workers.allows_teams))
        if not done:
            return
        number = next(number for number in awaited if self._futures[number] in done)
        try:
            measured, checkpoint, best = self._workers.result(self._futures.pop(number))
        except CrashError as error:
            if state.running[number].cores > 1 and not self._has_lost_a_team:  # alone, it is tried again as usual
                self._has_lost_a_team = True
                self._workers.note_repeat(str(error))
                self._submit(replace(state.running[number], amount=self._time_for(state.running[number])))
            else:
                self._record(events.Failed(number, str(error)))
            return
        if checkpoint:
            store.checkpoints[number, (measured or state.trials[number].measured).steps] = checkpoint
        if best:
            store.policies[number, best.recipe.steps or 0] = best
        if measured:
            self._record(events.Progressed(number, measured))
        else:
            self._submit(state.running[number])

    def _time_for(self, command: events.Continue) -> float:
        return max(min(command.amount, self._state.stage.until - self._clock.seconds), 0.01)

    def _policy(self, key: PolicyKey) -> Policy:
        """One that was validated, or else a trial's latest."""
        if key not in self._store.policies:
            trial, checkpoint = self._state.trials[key[0]], self._store.checkpoints[key]
            blank = Trial(trial.design, trial.seed, trial.planned_steps)
            self._store.policies[key] = self._workers.call(
                self._env_spec, latest_policy, self._state.task, checkpoint, blank
            )
        return self._store.policies[key]

    def _compare(self, command: events.Compare) -> events.Compared:
        state, policies = self._state, list(map(self._policy, command.policies))
        seed, most_steps = derive_seed(state.seed, SELECTION, state.round), _COMPARED_STEPS * 2**state.budget_scale
        jobs = [
            (policy, seed, range(_COMPARED_EPISODES), self._allowance(command.amount, most_steps))
            for policy in policies
        ]
        played = self._results(score, jobs, real=False)
        shared = min((each.episodes for each in played if each.episodes), default=0)
        scores = [Score(state.goal.judged(each).returns[:shared]) for each in played]
        best = max(scores, key=lambda each: -math.inf if each.mean_return is None else each.mean_return)
        means, errors = (each.mean_return for each in scores), ((best - each).standard_error for each in scores)
        return events.Compared(tuple(means), tuple(errors), sum(each.steps for each in played))

    def _evaluate(self, command: events.Evaluate) -> events.Evaluated:
        state, count, amount = self._state, self._state.workers, command.amount
        assert state.incumbent
        if not state.by_clock:  # a few steps are better spent on whole episodes than spread over the workers
            count = max(1, min(count, int(amount / (10 * state.task.horizon))))
            amount //= count
        episodes = state.rules.scoring_episodes * max(1, min(10, int(20 / (state.task.profile.episode_length or 20))))
        policy, seed = self._policy(state.incumbent), derive_seed(state.seed, SCORING, 2)
        jobs = [(policy, seed, range(first, episodes, count), self._allowance(amount)) for first in range(count)]
        if not state.has_baseline:
            return events.Evaluated(sum(self._results(score, jobs, with_info=True), Score([])))
        parts = self._results(compare, jobs)
        return events.Evaluated(
            sum((part.ours for part in parts), Score([])), sum((part.rule for part in parts), Score([]))
        )

    def _results(self, job: Callable[..., Any], arguments: list[tuple[Any, ...]], **options: Any) -> list[Any]:
        task, gamma = self._state.task, self._state.goal.gamma
        futures = [self._workers.submit(self._env_spec, job, task, *each, gamma=gamma, **options) for each in arguments]
        return list(map(self._workers.result, futures))
