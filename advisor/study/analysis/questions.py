"""What the study's page may ask of the evidence, and the figure for each question."""

from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from advisor.learners.exploration import STRATEGIES
from advisor.study.analysis import chain, figures
from advisor.study.analysis.evidence import Evidence
from advisor.study.analysis.figures import curves_by
from advisor.study.analysis.statistics import Comparison, Estimate, correlation, mean
from advisor.study.designs import PLAIN_PPO
from advisor.study.experiments import LAMBDAS, LONG, SHORT
from advisor.tuning.knowledge import design_row

_KNOWN = ["ppo + mlp", "dqn + mlp", "actor-critic + tiles", "sarsa + tiles", "value-iteration + tiles"]
_KNOWN += ["fitted-q + trees", "policy-search + linear"]
_ON_GRID = [f"{learner} + table" for learner in ("value-iteration", "actor-critic", "q-learning", "monte-carlo")]
_ROLES = {"alpha": "α", "lambda": "λ", "epsilon": "ε"}
_FACTORS = {"set_entropy": "Entropy, in bits", "set_controllability": "Controllability", "set_states": "States"}
_EXPLORING = [f"exploration={name}" for name in STRATEGIES if name not in ("epsilon-greedy", "information-state")]
_POLICY_CONTRASTS = [
    ("q-learning + tiles", "sarsa + tiles"),
    ("expected-sarsa + tiles", "sarsa + tiles"),
    ("off-policy-monte-carlo + tiles", "monte-carlo + tiles"),
    ("actor-critic + tiles", "sarsa + tiles"),
    ("reinforce + tiles", "monte-carlo + tiles"),
    ("ppo + mlp", "dqn + mlp"),
]
_BATCH_CONTRASTS = [
    ("fitted-q + tiles", "q-learning + tiles"),
    ("fitted-q + mlp", "q-learning + mlp"),
    ("dyna-q + tiles", "q-learning + tiles"),
    ("value-iteration + tiles", "q-learning + tiles"),
    ("value-iteration + tiles", "fitted-q + tiles"),
]
_NOVEL_CONTRASTS = [
    ("fitted-q + boosted", "fitted-q + trees"),
    ("fitted-q + fuzzy-automaton", "fitted-q + tiles"),
    ("q-learning + fuzzy-automaton", "q-learning + tiles"),
]
_GAIN = "Gain in score"


class Study:
    sensitive = ("sarsa + tiles", "q-learning + tiles", "sarsa + linear", "sarsa + mlp", "actor-critic + tiles")

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.chain = evidence, chain.errors_by_lambda()
        self.long, self.short, self.grid = map(evidence.tuned, ("long", "short", "grid"))
        self.untuned, self.survey = Comparison.of(evidence.drawn("long")), evidence.pool("survey")
        self.early, self.later, self.final = evidence.known(SHORT), evidence.known(LONG), evidence.known()
        families = evidence.families
        self.discrete, self.few_inputs = families["state_bits"].notna(), families["state_dimension"] <= 3
        self.sparse, self.discrete_actions = families["reward_sparsity"] > 0.85, families["continuous_actions"] == 0

    def overall(self, runs: pd.DataFrame, column: str = "score") -> Estimate:
        estimate = Comparison.of(runs.assign(arm=""), column)[""]
        return estimate.percent if runs[column].dtype == bool else estimate

    def leading(self, count: int) -> list[str]:
        """The pairs that end highest in the knowledge base."""
        final = Comparison.of(self.final)
        return sorted(final.table.columns, key=lambda arm: -final[arm].value)[:count]

    def quarters(self, knob: str) -> pd.DataFrame:
        """The drawn runs, with the knob at the middle of its quarter of the range."""
        runs = self.evidence.drawn("long").dropna(subset=knob)
        runs = runs[runs["arm"].isin(self.sensitive)]
        quarter = runs.groupby(["task", "arm"])[knob].rank(method="first", pct=True).mul(4).sub(1e-9) // 1
        return runs.assign(**{knob: runs[knob].groupby(quarter).transform("median")})

    def sensitivity(self, arm: str, knob: str) -> Estimate:
        """The top quarter of the range over the bottom one."""
        by_quarter = Comparison.of(self.quarters(knob).query("arm == @arm"), by=knob)
        return by_quarter.gain(by_quarter.table.columns[-1], by_quarter.table.columns[0])

    def factor(self, name: str, arm: str, over: str | None = None) -> Estimate:
        """From its lowest level to its highest, between random MDPs that are otherwise the same."""
        table, column = self.grid.table, f"set_{name}"
        tasks = self.evidence.pool("grid").drop_duplicates("task").set_index("task").filter(regex="^set_")
        scores = tasks.assign(score=table[arm] - (table[over] if over else 0))
        levels = scores.pivot(index=list(tasks.columns.drop(column)), columns=column, values="score")
        return Comparison(levels).gain(levels.columns[-1], levels.columns[0])

    def entropy_at_one_chance(self, arm: str) -> tuple[Estimate, float, float]:
        """From the least entropy to the most, where the chances that an action takes effect are nearest."""
        tasks = self.evidence.pool("grid").drop_duplicates("task").set_index("task").filter(regex="^set_")
        entropy, control = tasks["set_entropy"], tasks["set_controllability"]
        tasks = tasks.assign(score=self.grid.table[arm], chance=control * entropy / (2 * (1 - control)))
        low, high = (tasks[entropy == level] for level in (entropy.min(), entropy.max()))
        chances = min(product(low["chance"], high["chance"]), key=lambda pair: max(pair) / min(pair))
        cells = pd.concat([side[side["chance"] == chance] for side, chance in zip((low, high), chances, strict=True)])
        levels = cells.pivot(index=["set_states", "set_layout"], columns="set_entropy", values="score")
        return Comparison(levels).gain(levels.columns[-1], levels.columns[0]), *chances

    def outside(self) -> list[tuple[str, int, Estimate]]:
        """Each pair's tasks, and the lead of its designs' mean over plain ppo there. The most tried come first."""
        scores, designs = self.evidence.outside, self.evidence.outside_designs
        plain = design_row(PLAIN_PPO)["design"]
        table = scores.drop(columns=plain).T.groupby(designs["learner"] + " + " + designs["approximator"]).mean().T
        both, counts = Comparison(table.assign(plain=scores[plain]), mean), table[scores[plain].notna()].count()
        return [
            (pair, counts[pair], both.gain(pair, "plain"))
            for pair in counts[counts >= 5].sort_values(ascending=False, kind="stable").index
        ]

    def elsewhere(self, feature: str, arm: str, over: str | None = None) -> Estimate:
        """The rank correlation of a score, or a lead, with a feature on the knowledge base's other families."""
        scores = self.later.query("family != 'RandomMDP'").pivot(index="task", columns="arm", values="score")
        lead = (scores[arm] - (scores[over] if over else 0)).rename("lead")
        return correlation(self.evidence.tasks.join(lead, on="task"), feature, "lead")

    def drawn(self) -> dict[str, Figure]:
        outcomes = {"solved": "Solved", "oscillates": "Oscillating", "diverges": "Diverged"}
        errors = {"value_error": "Error of the values, in gaps", "gap_error": "Error of their differences, in gaps"}
        by_knob = {label: curves_by(self.quarters(knob), knob, self.sensitive) for knob, label in _ROLES.items()}
        by_factor = {label: curves_by(self.evidence.reruns("grid"), key, _ON_GRID) for key, label in _FACTORS.items()}
        by_states = {"Discrete states": self.discrete, "Continuous states": ~self.discrete}
        by_reward = {"Rewards rarely vary": self.sparse, "Rewards vary": ~self.sparse}
        exploring = list(product(_EXPLORING, ["q-learning + tiles"]))
        return {
            "stability": figures.pair_grids(self.survey, outcomes),
            "speed": figures.lines(self._learning(), "Score"),
            "sensitivity": figures.lines(by_knob, "Score, other parameters at random", linear=("λ",)),
            "tasks": figures.lines(by_factor, "Exact score"),
            "exploration": _gains(self.long, exploring, by_reward, f"{_GAIN} over ε-greedy", "Strategy", "{}"),
            "policies": _gains(self.long, _POLICY_CONTRASTS, by_states),
            "lambda": figures.bias_and_variance(self.chain, {each: self.long[f"lambda={each}"] for each in LAMBDAS}),
            "accuracy": figures.score_by_error(self.evidence.drawn("grid"), errors),
            "approximators": self._approximators(),
            "batch": _gains(self.short, _BATCH_CONTRASTS, by_states),
            "novel": _gains(self.short, _NOVEL_CONTRASTS, by_states),
        }

    def _learning(self) -> dict[str, figures.Curves]:
        known = self.evidence.known
        limits = {
            "Environment steps": [known(steps=4**power).assign(at=4**power) for power in range(5, 11)],
            "CPU seconds": [known(seconds=limit).assign(at=limit) for limit in (0.003, 0.01, 0.03, 0.1, 0.3, 1)],
        }
        return {label: curves_by(pd.concat(tables), "at", _KNOWN) for label, tables in limits.items()}

    def _approximators(self) -> Figure:
        arms = sorted(
            (arm for arm in self.long.table.columns if arm.startswith("sarsa")), key=lambda a: -self.long[a].value
        )
        parts = {"Up to 3 inputs": self.few_inputs, "More inputs": ~self.few_inputs}
        series = {label: {arm.split()[-1]: self.long.among(part)[arm] for arm in arms} for label, part in parts.items()}
        return figures.intervals(series, "Score of sarsa", "Approximator")


def _gains(
    comparison: Comparison,
    contrasts: list[tuple[str, str]],
    parts: dict[str, Any],
    xlabel: str = _GAIN,
    ylabel: str = "Comparison",
    name: str = "{}\nover {}",
) -> Figure:
    among = {"All families": comparison} | {label: comparison.among(part) for label, part in parts.items()}
    series = {
        label: {name.format(*pair).removeprefix("exploration="): each.gain(*pair) for pair in contrasts}
        for label, each in among.items()
    }
    return figures.intervals(series, xlabel, ylabel)
