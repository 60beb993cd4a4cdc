"""A search on a log alone. Trials learn from some episodes, others choose among them, and the rest judge the choice."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import optuna

from advisor.data.dataset import Dataset
from advisor.designs.design import Design
from advisor.designs.recipe import Recipe
from advisor.diagnosis.evidence import Finding
from advisor.diagnosis.operator import Operator
from advisor.envs.actions import action_levels
from advisor.errors import InputError
from advisor.evaluation.estimates import MOST_ROWS, Estimate, Estimator, Fold
from advisor.learners.interface import OutOfTimeError
from advisor.learners.logged.cloning import updates_for
from advisor.learners.logged.critic import fitted_critic
from advisor.policies.policy import Policy
from advisor.preprocessing.adapter import Interface
from advisor.training.offline import FEW_ACTIONS, default_batch_design, fit_log, learned_from, steps_of
from advisor.training.trial import Trial
from advisor.tuning.advice import Advice, Ranking
from advisor.tuning.events import RACE, SEARCH
from advisor.tuning.sampling import new_study, suggest
from advisor.tuning.space import SearchSpace
from advisor.tuning.state import Record
from metafeatures import Allowance, Profile

HELD_OUT, _CHOOSING = 0.3, 0.2  # shares of the episodes
FEWEST_STEPS = 100
_PILOT_UPDATES, _FIT_SHARE, _FEWEST_UPDATES = 300, 0.025, 400  # the share is of the budget, for one network
_FINAL_EFFORT, _MOST_TRIALS, _MOST_BATCH_ROWS = 2, 30, 100_000
_MOST_UNSUPPORTED, _VARIED = 0.1, 0.25
_CRITIC = 0.97, 0.7  # its discount and expectile


@dataclass
class Judge:
    """Estimates on some episodes, with the help of a clone and a critic that learned from others."""

    operator: Operator
    estimator: Estimator

    def __call__(self, policy: Policy) -> Estimate:
        return self.estimator.estimate(policy, self.operator.unsupported(policy))


@dataclass
class Split:
    whole: Dataset
    learning: Dataset
    judging: Dataset
    interface: Interface
    recipe: Recipe  # of the clone

    def __post_init__(self) -> None:
        self.steps = steps_of(self.recipe.design, self.learning, self.interface)

    def fit(self, design: Design, allowance: Allowance) -> Trial:
        is_alike = design.params["scaling"] == self.recipe.design.params["scaling"] and design.approximator == "mlp"
        log = self.learning if self.recipe.held_out else self.learning.at_most(_MOST_BATCH_ROWS)
        return fit_log(
            replace(self.recipe, design=design), log, self.interface, allowance, self.steps if is_alike else None
        )

    @cached_property
    def clone(self) -> Trial:
        return self.fit(self.recipe.design, Allowance())

    @cached_property
    def fold(self) -> Fold:
        updates = updates_for(self.recipe.design.params, len(self.steps.log))
        critic = fitted_critic(self.steps, self.recipe.seed, *_CRITIC, updates, lambda: None)
        return Fold(replace(self.steps, log=self.judging.at_most(MOST_ROWS), critics={}), critic)

    @cached_property
    def operator(self) -> Operator:
        if not self.clone.best:
            raise InputError("The log's numbers are too large to learn from. Look for a wrong cell.")
        return Operator(self.clone.best, self.fold.steps)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.operator, Estimator(self.whole, [self.fold]))


@dataclass
class LogSearch:
    log: Dataset
    interface: Interface
    profile: Profile
    space: SearchSpace
    recipe: Recipe  # all but the design
    records: list[Record] = field(default_factory=list)
    study: optuna.Study = field(init=False)

    def run(self, allowance: Allowance, on_trial: Callable[[], object]) -> Verdict:
        places, seconds = self.log.places(self.recipe.seed), allowance.seconds_left
        is_fitted, is_learned = places < 1 - HELD_OUT - _CHOOSING, learned_from(self.log, self.recipe)
        parts = self.log.rows(is_fitted), self.log.rows(is_learned & ~is_fitted)
        clone = _clone_design(parts[0], self.interface, seconds)
        split = Split(self.log, *parts, self.interface, replace(self.recipe, design=clone, held_out=0.0))
        _ = split.judge
        # The last fits repeat that work, for longer, and add the winner's.
        reserve = 1.5 * _FINAL_EFFORT * (seconds - allowance.seconds_left)
        ranking = self._ranking(clone, split.operator)
        best = self._best_design(split, ranking, Allowance(seconds=allowance.seconds_left - reserve), on_trial)
        longer = {"updates": _FINAL_EFFORT * clone.params["updates"]}
        parts = self.log.rows(is_learned), self.log.rows(~is_learned)
        split = Split(self.log, *parts, self.interface, replace(self.recipe, design=clone.with_params(longer)))
        rival = None
        if best and best != clone:
            with suppress(OutOfTimeError):
                is_network = "updates" in best.params
                own = best.with_params(longer) if is_network and "updates" not in self.space.params else best
                rival = split.fit(own, Allowance() if is_network else allowance.share(0.5)).best
        return _verdict(split, rival, ranking)

    def trial_of(self, design: Design) -> int | None:
        """The last fit repeats it for longer."""
        alike = (each for each in self.records if each["learner"] == design.learner)
        return next(
            (
                each["number"]
                for each in alike
                if each["params"] | {"updates": 0} == dict(design.params) | {"updates": 0}
            ),
            None,
        )

    def _ranking(self, clone: Design, operator: Operator) -> Ranking:
        """By rule, since the knowledge base holds no logs."""
        shared = {name: clone.params[name] for name in clone.stated}
        variety, returns = f"{operator.variety:.0%}", self.log.returns[np.unique(self.log.episodes)]
        near = Design("iql", "mlp", shared | {"gamma": _CRITIC[0]})
        lines = [
            (clone, "it does what the operator usually did, without the departures from that"),
            (
                near,
                f"the operator departed from its usual action on {variety} of the steps, which shows what is better",
            ),
            (near.with_params({"beta": 8}), "it follows the better actions more boldly"),
        ]
        if len(returns) > 1 and returns.std() > 0:
            lines.append(
                (clone.with_params({"best_share": 0.3}), "the episodes differ, so the best may show more skill")
            )
        if operator.variety > _VARIED and operator.chooses:
            design = default_batch_design(self.profile)
            lines.append((design, "the actions vary enough to compare them all"))
        pairs = self.space.pairs()
        lines = [
            (self.space.narrowed(design), why)
            for design, why in lines
            if (design.learner, design.approximator) in pairs
        ]
        if self.space.learners or self.space.approximators or not lines:
            listed = {design.pair for design, _ in lines}
            lines += [
                (design, "you allowed it") for design in map(self.space.default, pairs) if design.pair not in listed
            ]
        runnable = [
            Advice(design, None, [why]) for design, why in lines if not design.objection(self.profile, _MOST_BATCH_ROWS)
        ]
        if not runnable:
            raise InputError(
                f"{lines[0][0].pair} cannot run on this log: {lines[0][0].objection(self.profile, _MOST_BATCH_ROWS)}."
            )
        return Ranking(runnable, [], [])

    def _best_design(
        self, split: Split, ranking: Ranking, allowance: Allowance, on_trial: Callable[[], object]
    ) -> Design | None:
        """The ranking's designs first. Then Optuna searches around each pair's best."""
        scores: list[tuple[float, Design]] = []

        def score(design: Design, stage: str, allowed: Allowance) -> float | None:
            with suppress(OutOfTimeError):
                trial = split.clone if design == split.recipe.design else split.fit(design, allowed)
                estimate = split.judge(trial.best) if trial.best else None
                self.records.append(_record(len(self.records), stage, trial, estimate))
                on_trial()
                if estimate:  # halfway to the interval's lower end, so that a lucky guess does not win
                    scores.append(((estimate.gain + estimate.gain_ci95[0]) / 2, design))
                    return scores[-1][0]
            return None

        for place, advice in enumerate(ranking):
            if place < 2 and "updates" in advice.params:  # their sizes already fit the budget
                score(advice.design, RACE, Allowance())
            elif not allowance.exhausted:
                score(advice.design, RACE, allowance.share(0.5))
        starts = {design.pair: design for _, design in sorted(scores, key=lambda pair: pair[0])}
        self.study = new_study(self.recipe.seed)
        while starts and not allowance.exhausted and len(self.study.trials) < _MOST_TRIALS:
            asked = self.study.ask()
            start = starts[asked.suggest_categorical("design", sorted(starts))]
            ranges = self.space.ranges(start, self.profile)
            value = score(
                start.with_params(suggest(asked, f"{start.pair}.", start, ranges)), SEARCH, allowance.share(0.5)
            )
            self.study.tell(asked, value, optuna.trial.TrialState.PRUNED if value is None else None)
        return max(scores, key=lambda pair: pair[0])[1] if scores else None


@dataclass
class Verdict:
    policy: Policy
    estimate: Estimate
    ranking: Ranking
    operator: Operator
    findings: list[Finding]
    why: str


def _verdict(split: Split, rival: Policy | None, ranking: Ranking) -> Verdict:
    """The clone, unless episodes that neither saw support the rival."""
    operator, findings = split.operator, split.operator.findings()
    policy, estimate, why = operator.clone, split.judge(operator.clone), "no other design did better than this clone"
    if estimate.gain + estimate.gain_ci95[1] < 0:  # the operator's departures from its habit did good
        sampling = policy.in_form(stochastic=True)
        if (sampled := split.judge(sampling)).gain > estimate.gain:
            policy, estimate, why = sampling, sampled, f"{why}, which varies its actions as the operator did"
    if rival:
        theirs, name = split.judge(rival), rival.design.pair
        if any(finding.subject == "history" for finding in findings):
            objection = "the operator seems to have acted on something that the log lacks"
        elif theirs.unsupported > _MOST_UNSUPPORTED:
            objection = (
                f"on {theirs.unsupported:.0%} of the steps it takes an action that the operator hardly tried there"
            )
        elif theirs.gain_ci95[0] <= min(0, estimate.gain_ci95[1]):
            objection = "its gain over the log is within the noise"
        else:
            objection = "the held-out episodes favour the clone" if theirs.gain <= estimate.gain else ""
        if objection:
            why = f"the log cannot support {name}, which led the search: {objection}. So this is the operator's clone"
        else:
            policy, estimate, why = rival, theirs, "it led the search, and also beat the clone on the held-out episodes"
    return Verdict(policy, estimate, ranking, operator, findings, why)


def estimate_from_log(
    policy: Policy, log: Dataset, interface: Interface, seconds: float, *, is_its_log: bool
) -> Estimate:
    """On the episodes that it did not learn from. If those are all, each half has helpers from the other."""
    recipe = Recipe(_clone_design(log, interface, seconds), seed=policy.recipe.seed)
    if is_its_log and policy.recipe.held_out:
        is_learned = learned_from(log, policy.recipe)
        return Split(log, log.rows(is_learned), log.rows(~is_learned), interface, recipe).judge(policy)
    is_first = log.places(recipe.seed) < 0.5
    splits = [Split(log, log.rows(rows), log.rows(~rows), interface, recipe) for rows in (is_first, ~is_first)]
    return Judge(splits[0].operator, Estimator(log, [split.fold for split in splits]))(policy)


def _clone_design(log: Dataset, interface: Interface, seconds: float) -> Design:
    """With as many updates as the budget affords."""
    is_quantity = action_levels(log.action_space).max() > FEW_ACTIONS and not log.masks.size
    is_quantity &= log.naming.categories.keys().isdisjoint(log.naming.actions)
    design = Design("bc", "mlp", {"ordered_actions": bool(is_quantity), "updates": _PILOT_UPDATES})
    pilot = fit_log(Recipe(design), log.at_most(2000), interface, Allowance())
    affordable = _FIT_SHARE * seconds * _PILOT_UPDATES / pilot.train_seconds
    return design.with_params({"updates": max(_FEWEST_UPDATES, int(float(f"{min(affordable, 1e6):.1g}")))})


def _record(number: int, stage: str, trial: Trial, estimate: Estimate | None) -> Record:
    """As a line of trials.jsonl. Its steps are the log's."""
    curve = [[trial.planned_steps, estimate.mean_return]] if estimate else []
    norm = float(np.linalg.norm(trial.best.actor.model.weights)) if trial.best else None
    return {
        **{"number": number, "round": 1, "stage": stage, "origin": None, "pruned": False, "failure": None},
        **trial.design.to_data(),
        **{"seed": trial.seed, "steps": trial.planned_steps, "planned_steps": trial.planned_steps},
        **{"train_seconds": trial.train_seconds, "diverged": trial.diverged, "stability": trial.stability(None)},
        **{"score": estimate and estimate.mean_return, "curve": curve, "weight_norms": [norm] * len(curve)},
        "standard_errors": [(estimate.gain_ci95[1] - estimate.gain) / 2] if estimate else [],
    }
