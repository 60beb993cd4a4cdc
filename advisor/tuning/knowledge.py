"""Stored records, as this version knows their designs."""

import hashlib
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from advisor.approximators import APPROXIMATORS
from advisor.designs.design import Design
from advisor.errors import InputError
from advisor.files import DAMAGE
from advisor.learners import LEARNERS
from knowledge_base import SHIPPED, KnowledgeError, Records

OWN = "own"  # the package of the user's tasks


def with_shipped(knowledge: str | Path | None) -> Records:
    """The shipped records, and those in the folder `knowledge`."""
    shipped = _current(SHIPPED)
    if knowledge is None:
        return shipped
    own = _current(Path(knowledge))  # which count in full, however many of the suite's tasks are like them
    tasks = own.tasks.assign(package=own.tasks["package"].replace("", OWN), group=f"{OWN} " + own.tasks["group"])
    return shipped + replace(own, tasks=tasks)


def read_knowledge(folder: Path) -> Records:
    """A design's name is a digest of all its parameters, so it changes when a later release gains one."""
    try:
        records = Records.read(folder)
    except KnowledgeError as error:
        raise InputError(str(error)) from None
    names = {}
    for row in records.designs.to_dict("records"):
        design, name = _design_of(row, folder), row["design"]
        names[name] = "/".join([design_row(design)["design"], *name.split("/")[3:]]) if design else name
    return records.renamed(names)


def design_row(design: Design, **more: Any) -> dict[str, Any]:
    params = json.dumps(design.params, sort_keys=True)
    name = f"{design.learner}/{design.approximator}/{digest(f'{params} {design.revision}')}"
    return {"design": name, **design.to_data(), "params": params, "revision": design.revision, **more}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _current(folder: Path) -> Records:
    records = read_knowledge(folder)
    is_current = [_design_of(row, folder) is not None for row in records.designs.to_dict("records")]
    kept = records.of_designs(records.designs.loc[is_current])
    if left_out := len(records.runs) - len(kept.runs):
        logging.getLogger("advisor").warning(
            "%d runs in %s are of methods that have changed since, and do not count. "
            "`advisor benchmark --out` with that folder runs them again.",
            left_out,
            folder,
        )
    return kept


def _design_of(row: dict[Any, Any], folder: Path) -> Design | None:
    """None for another revision, which is another method whatever its name."""
    if row["learner"] not in LEARNERS or row["approximator"] not in APPROXIMATORS:
        return None
    try:
        if Design(row["learner"], row["approximator"]).revision != row["revision"]:
            return None
        return Design(row["learner"], row["approximator"], json.loads(row["params"]))
    except DAMAGE as error:
        raise InputError(f"{folder / 'designs.parquet'} is damaged: {error}") from None
