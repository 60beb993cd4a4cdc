"""`study.md` and its figures. Every number on the page is computed as the page is filled in."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from advisor.files import replacing
from advisor.reporting.drawing import styled
from advisor.study.analysis import chain
from advisor.study.analysis.evidence import Evidence
from advisor.study.analysis.questions import Study
from advisor.study.analysis.statistics import Comparison

PAGE, FIGURES = "study.md", "study"


def write_study(evidence: Evidence, folder: Path) -> list[Path]:
    study, text = Study(evidence), Path(__file__).with_name(f"{PAGE}.jinja").read_text(encoding="utf-8")
    pages = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    pages.filters["grouped"] = "{:,}".format
    page, written = pages.from_string(text).render(study=study, chain=chain, compare=Comparison.of), [folder / PAGE]
    with replacing(written[0]) as file:
        file.write(page.encode())
    with styled():
        for name, figure in study.drawn().items():
            written.append(folder / FIGURES / f"{name}.png")
            with replacing(written[-1]) as file:
                figure.savefig(file, format="png", dpi=110, metadata={"Software": None})
    return written
