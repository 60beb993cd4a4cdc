"""A result in words, for the terminal, the report and MLflow."""

from typing import Any

from advisor.diagnosis.evidence import Finding
from advisor.envs.info import Limit
from advisor.evaluation.baselines import Comparison
from advisor.evaluation.estimates import Estimate
from advisor.evaluation.goals import DISCOUNTED, ONLINE
from advisor.evaluation.scoring import Score
from advisor.reporting.result import Result
from metafeatures import Profile
lazy from advisor.tuning.advice import Advice

FEW_EPISODES = 10

type Fields = list[tuple[str, str]]  # an empty label goes on with the one before


def number(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_line(score: Score, unit: str = "episode") -> str:
    if score.mean_return is None:
        return "not scored: no episode ended in the time allowed"
    interval = f" (95% interval {number(score.ci95[0])} to {number(score.ci95[1])})" if score.ci95 else ""
    doubt = ", too few to rely on" if score.episodes < FEW_EPISODES else ""
    return f"{number(score.mean_return)}{interval} over {counted(score.episodes, f'fresh {unit}')}{doubt}"


def finding_fields(findings: list[Finding]) -> Fields:
    return [
        field
        for each in findings
        for field in (("Finding", f"{each.kind} ({each.subject})"), ("", each.evidence), ("", each.suggestion))
    ]


def kpi_rows(kpis: dict[str, dict[str, Any]]) -> list[list[str]]:
    """The first is the heading."""
    players = [name for name in ("policy", "baseline", "random") if any(row[name] for row in kpis.values())]

    def cell(kpi: dict[str, Any]) -> str:
        low, high = kpi["ci95"] or (0, 0)
        return number(kpi["mean"]) + (f" ± {(high - low) / 2:.2g}" if number(high) != number(low) else "")

    rows = [
        [key, *(cell(row[name]) for name in players), number(row["policy"] and row["policy"]["last"])]
        for key, row in kpis.items()
    ]
    return [["info, summed over an episode", *players, "policy's last value"], *rows]


def baseline_fields(compared: Comparison, measure: str = "") -> Fields:
    verdicts = {"policy": "the policy wins", "baseline": "your baseline wins", None: "neither is clearly better"}
    return [
        ("Baseline", score_line(compared.rule) + measure),
        ("Difference", f"{score_line(compared.difference, 'paired episode')}: {verdicts[compared.winner]}"),
        ("Worst 5%", f"policy {number(compared.ours.worst_returns)}, baseline {number(compared.rule.worst_returns)}"),
    ]


def estimate_fields(estimate: Estimate) -> Fields:
    (low, high), (least, most) = map(number, estimate.ci95), map(number, estimate.gain_ci95)
    return [
        ("Estimate", f"{number(estimate.mean_return)} an episode (95% interval {low} to {high})"),
        ("", f"by {estimate.method}, on {counted(max(estimate.episodes, 1), 'episode')} of the log"),
        ("Log", f"earned {number(estimate.logged_return)} an episode"),
        ("Gain", f"{number(estimate.gain)} (95% interval {least} to {most})"),
    ]


def _log_fields(result: Result, estimate: Estimate) -> Fields:
    assert result.design
    log, untried = result.log, result.log["untried_actions"]
    fields = [("" if place else "Read", line) for place, line in enumerate(log["understood"])]
    fields.append(
        ("Operator", f"departed from its usual action for the state on {log['action_variety']:.0%} of the steps")
    )
    fields += [("", f"never took {', '.join(map(str, untried))}")] if untried else []
    fields += [("Recommended", result.design.pair), ("", result.design.settings()), ("Why", result.why)]
    fields += estimate_fields(estimate)
    fields += [("Return", score_line(result.score))] if result.score.episodes else []
    return [*fields, ("Spent", f"{counted(len(result.records), 'trial')} in {result.seconds:.1f} s")]


def task_line(profile: Profile) -> str:
    if profile.state_bits is None or profile.state_bits > 40:
        states = counted(profile.state_dimension, "input")
    else:
        states = f"{2**profile.state_bits:,.0f} discrete states"
    actions = [f"{profile.continuous_actions} continuous"] if profile.continuous_actions else []
    if profile.action_values:
        actions.append(f"{2**profile.action_bits:,.0f} discrete" if profile.action_bits < 40 else "very many discrete")
    plural = "s" if profile.continuous_actions + profile.action_values > 1 else ""
    line = f"{states}, {' and '.join(actions)} action{plural}"
    if profile.hides_state:
        line += "; hidden state"
    if profile.entropy is None or profile.controllability is None:
        return f"{line}; entropy not measured: {profile.notes['entropy'].reason}"
    chance = "deterministic" if profile.entropy < 0.005 else "stochastic"
    return f"{line}; {chance} (entropy {profile.entropy:.2f} bits), controllability {profile.controllability:.2f}"


def prediction_line(advice: Advice) -> str:
    if advice.score is None:
        return advice.reasons[0]
    risk = f", {advice.risk:.0%} risk of divergence" if (advice.risk or 0) >= 0.01 else ""
    return f"predicted score {advice.score:z.2f}, {advice.chance_near_best:.0%} chance to end near the best{risk}"


def verdict_fields(result: Result) -> Fields:
    """What is recommended, why, what it earns, and what that took."""
    if result.estimate:
        return _log_fields(result, result.estimate)
    fields = []
    if design := result.design:
        fields += [("Recommended", design.pair), ("", design.settings())]
        reasons = line.reasons if (line := result.ranking.line_for(design)) else []
        among = "so far" if result.stopped_short else f"of {len(result.records)} trials"
        won = [f"gave the best policy {among}"] if result.policy else []
        fields += [("" if place else "Why", reason) for place, reason in enumerate(won + reasons[:2])]
    if result.policy:
        unscored = f"not scored on fresh episodes; its best validation was {number(result.best_validation)}"
        fields.append(("Return", unscored if result.stopped_short else score_line(result.score)))
        if result.random_return is not None:
            fields.append(("", f"random play gets {number(result.random_return)}"))
        fields += _further_scores(result)
    why = result.explanation
    fields += [("Tried", why["tried"])] if why else []
    fields.append(("Spent", f"{result.env_steps:,} environment steps in {result.seconds:.1f} s"))
    return fields + [(label, why[key]) for label, key in (("", "spent"), ("Outlook", "outlook")) if key in why]


def _further_scores(result: Result) -> Fields:
    fields, goal, seeds = [], result.goal, result.over_seeds
    if goal.objective == DISCOUNTED:
        fields.append(("Discounted", f"{score_line(result.objective)}, at gamma={goal.gamma:g}"))
        if result.random_objective is not None:
            fields.append(("", f"random play gets {number(result.random_objective)}"))
    elif goal.objective == ONLINE:
        fields.append(
            (
                "Online",
                f"{score_line(result.objective, 'seed')}: the mean episode of its first {goal.online_steps:,} steps",
            )
        )
    elif len(seeds) > 1:
        fields.append(
            ("", f"this design validated at {number(min(seeds))} to {number(max(seeds))} on {len(seeds)} seeds")
        )
    if (compared := result.baseline) and compared.rule.episodes:
        fields += baseline_fields(compared, ", discounted" if goal.objective == DISCOUNTED else "")
    for limit in goal.limits if result.score.episodes else ():
        fields.append(("Limit", f"{limit} {_limit_line(limit, result.score)}"))
    if result.test:
        fields += [("Test", score_line(result.test)), ("", f"on {result.test_label}, which the search never saw")]
        fields += [
            ("", f"there {limit} {_limit_line(limit, result.test)}") for limit in goal.limits if result.test.episodes
        ]
    return fields


def _limit_line(limit: Limit, score: Score) -> str:
    sums = score.sums_of(limit.key)
    return f"{'holds' if limit.excess(sums.mean) <= 0 else 'is broken'}: {score_line(sums)}"
