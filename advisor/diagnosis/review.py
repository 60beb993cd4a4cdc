"""Two jobs that can run side by side: one examines the task, and the other what the policy makes of it."""

from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType

from advisor.diagnosis import (
    constant_suffices,
    dead_action,
    ending_pays,
    hidden_state,
    one_scenario,
    reset_leak,
    reward_loop,
    time_limit,
)
from advisor.diagnosis.behaviour import Behaviour, behaviour_of
from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding
from advisor.evaluation.playing import Player, score_of
from advisor.evaluation.scoring import Score
from advisor.policies.policy import Policy
from advisor.tasks.handle import EnvHandle
from advisor.tasks.task import Task
from metafeatures import Allowance


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    untold: list[str] = field(default_factory=list)  # the kinds for which the budget was too short
    steps: int = 0
    random: Score = field(default_factory=lambda: Score([]))
    behaviour: Behaviour | None = None

    def __add__(self, more: Review) -> Review:
        """An ending that pays is also a constant action that suffices, and it is the cause."""
        found = self.findings + more.findings
        if any(finding.kind == ending_pays.KIND for finding in found):
            found = [finding for finding in found if finding.kind != constant_suffices.KIND]
        random = max(self.random, more.random, key=lambda score: score.episodes)
        return Review(
            found, self.untold + more.untold, self.steps + more.steps, random, self.behaviour or more.behaviour
        )

    @property
    def notes(self) -> list[str]:
        if not self.untold:
            return []
        kinds = "what is wrong with the task" if len(self.untold) > 5 else ", ".join(self.untold)
        return [f"The budget was too short to check for {kinds}. Run `advisor diagnose` with a larger one."]


def review_task(handle: EnvHandle, task: Task, policy: Policy, seed: int, allowance: Allowance) -> Review:
    evidence = Evidence(Player(handle, task, seed), policy, allowance, is_trained=False)
    return _checked(evidence, (one_scenario, time_limit, reset_leak, dead_action, hidden_state), Review())


def review_policy(
    handle: EnvHandle, task: Task, policy: Policy, seed: int, allowance: Allowance, *, is_trained: bool
) -> Review:
    evidence, review = Evidence(Player(handle, task, seed), policy, allowance, is_trained), Review()
    with suppress(CannotTellError):
        review.behaviour = behaviour_of(evidence)
    return _checked(evidence, (reward_loop, ending_pays, constant_suffices), review)


def _checked(evidence: Evidence, checks: tuple[ModuleType, ...], review: Review) -> Review:
    review.random = score_of(evidence.random)
    for each in checks:
        try:
            if not evidence.random:
                raise CannotTellError
            for finding in each.check(evidence):
                review.findings.append(finding)
        except CannotTellError:
            review.untold.append(each.KIND)
    review.steps = evidence.player.steps
    return review
