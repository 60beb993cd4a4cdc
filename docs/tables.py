"""Rewrites the docs' generated tables and the suite's plot from the declarations and the shipped records."""

import re
from pathlib import Path

from advisor.adapters import adapter
from advisor.approximators import APPROXIMATORS
from advisor.learners import LEARNERS
from advisor.study.tasks import VARIANTS
from advisor.suite.families import FAMILIES
from advisor.trials.design import approximators_of
from knowledge_base import SHIPPED, Records

DOCS = Path(__file__).parent


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def parameters(declared):
    def searched(search):
        return ", ".join(map(str, search)) if isinstance(search, tuple) else search or ""

    rows = [[f"`{p.name}`", p.default, p.valid_values(), searched(p.search), p.meaning] for p in declared]
    return (
        table(["Parameter", "Default", "Valid", "Searched", "Meaning"], rows)
        .replace("True", "true")
        .replace("False", "false")
    )


def generated(name):
    if name == "pairs":
        rows = [[f"`{key}`", item.summary, ", ".join(approximators_of(key))] for key, item in LEARNERS.items()]
        return table(["Learner", "What it is", "Approximators"], rows)
    if name == "families":
        rows = [[key, item.group, len(VARIANTS[key]), item.summary] for key, item in FAMILIES.items()]
        return table(["Family", "Group", "Tasks", "What it is"], rows)
    return parameters(adapter.PARAMETERS if name == "adapters" else (LEARNERS | APPROXIMATORS)[name].parameters)


def refreshed(text):
    return re.sub(r"(<!-- table: (\S+) -->\n)(\|.*\n)*", lambda found: found[1] + generated(found[2]), text)


def plot_suite():
    import matplotlib.pyplot as plt
    import numpy as np

    tasks, bits = Records.read(SHIPPED).tasks, np.linspace(0, 12.5, 200)
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    most = np.log2(5)
    axes.fill_between(bits, most / (most + bits), 1.05, color="0.92", label="Out of reach with up to five actions")
    for discrete, marker, label in ((True, "s", "Discrete states"), (False, "o", "Continuous states")):
        shown = tasks[tasks["state_bits"].notna() == discrete]
        axes.scatter(shown["entropy"], shown["controllability"], marker=marker, alpha=0.65, label=label, zorder=3)
    axes.set(xlabel="Entropy (bits)", ylabel="Controllability", xlim=(-0.2, 12.5), ylim=(-0.04, 1.05))
    axes.set_title(f"The suite's {len(tasks)} tasks, as the probe measures them")
    axes.legend(loc="upper right")
    figure.savefig(DOCS / "suite.png", dpi=110)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
    plot_suite()
