"""One constant action does as well as the best policy, and clearly better than random play."""

import math
from collections.abc import Iterator

from advisor.diagnosis.evidence import CannotTellError, Evidence, Finding

KIND = "constant-suffices"
_SURE, _LEVEL = 3.0, 0.04  # standard errors; a share of the gain over random play


def check(evidence: Evidence) -> Iterator[Finding]:
    own, random = evidence.scored(evidence.own), evidence.scored(evidence.random)
    action, episodes = evidence.best_constant
    constant = evidence.scored(episodes)
    lead, shortfall = constant - random, own - constant
    gain = constant.mean - random.mean
    error = min(lead.standard_error, math.hypot(constant.standard_error, random.standard_error))
    if gain <= _SURE * error or shortfall.mean > _LEVEL * gain:
        return
    if any(limit.excess(constant.sums_of(limit.key).mean) > 0 for limit in evidence.player.limits):
        return
    # A policy that falls clearly short of a constant action, or is still learning, says nothing of the best one.
    if not evidence.is_trained or abs(shortfall.mean) + shortfall.standard_error > 5 * _LEVEL * gain:
        raise CannotTellError
    yield Finding(
        KIND,
        f"action {evidence.action_in_words(action)}",
        f"Always taking {evidence.action_in_words(action)} earns {constant.mean:.4g}, and the policy {own.mean:.4g}, "
        f"on the same episodes. Random play earns {random.mean:.4g}.",
        "If that action has a cost or breaks a rule, put that in the reward or give it as --limit. "
        "If not, the task needs no learning.",
    )
