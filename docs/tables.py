"""Rewrites the docs' generated tables and the suite's plot from the declarations and the shipped records."""

import re
from dataclasses import replace
from pathlib import Path

from advisor.approximators import APPROXIMATORS, LISTED
from advisor.designs.design import approximators_of, of_kind
from advisor.learners import LEARNERS
from advisor.learners.batch.collecting import COLLECTING
from advisor.learners.exploration import EXPLORING, STRATEGIES
from advisor.learners.incremental.step_sizes import ALL_SCHEDULES
from advisor.learners.interface import GAMMA
from advisor.preprocessing import adapter
from advisor.study.tasks import VARIANTS
from advisor.suite.families import BENCHMARKS, EXAMPLES
from knowledge_base import SHIPPED, Records

DOCS = Path(__file__).parent
SHARED = {
    "exploring": EXPLORING,
    "step-sizes": ALL_SCHEDULES,
    "collecting": COLLECTING,
    "adapters": (GAMMA, adapter.GRID_POINTS, *adapter.PARAMETERS),
}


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
        rows = [[f"`{key}`", *("✓" * (each in approximators_of(key)) for each in LISTED)] for key in LEARNERS]
        return table(["", *LISTED], rows)
    if name == "strategies":
        rows = [
            [f"`{key}`", item.summary, ", ".join(of_kind(item.needs)) if item.needs else "any"]
            for key, item in STRATEGIES.items()
        ]
        return table(["`exploration`", "Chooses", "Approximators"], rows)
    if name == "families":
        rows = [[key, item.group, len(VARIANTS[key]), item.summary] for key, item in BENCHMARKS.items()]
        return table(["Family", "Group", "Tasks", "What it is"], rows)
    if name == "examples":
        return table(["Task", "What it is"], [[f"`advisor/{key}-v0`", item.summary] for key, item in EXAMPLES.items()])
    if name in SHARED:
        return parameters(SHARED[name])
    item, shared = (LEARNERS | APPROXIMATORS)[name], {each.name for group in SHARED.values() for each in group}
    own = {"vaps": {"temperature"}, "dqn": {"buffer_size"}, "sac": {"buffer_size"}}.get(name, set())
    defaults = getattr(item, "defaults", {})
    return parameters(
        replace(each, default=defaults.get(each.name, each.default))
        for each in item.parameters
        if each.name not in shared - own - defaults.keys()
    )


def refreshed(text):
    return re.sub(r"(<!-- table: (\S+) -->\n)(\|.*\n)*", lambda found: found[1] + generated(found[2]), text)


def plot_suite():
    import matplotlib.pyplot as plt
    import numpy as np

    tasks, bits = Records.read(SHIPPED).tasks.query("package == ''"), np.linspace(0, 12.5, 200)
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
