"""`trials.jsonl`: a line for each finished trial."""

import json
from pathlib import Path

from advisor.errors import InputError
from advisor.files import DAMAGE, check_format
from advisor.tuning.state import Record

FORMAT = 1


def lines_of(records: list[Record]) -> list[str]:
    return [json.dumps({"format": FORMAT} | record) for record in records]


def read(path: Path) -> list[Record]:
    """The whole lines. A last one may have been cut off as it was being written."""
    records = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], start=1):
        try:
            if line.strip():
                records.append(record := json.loads(line))
                check_format(f"Line {number} of {path}", record.pop("format"), FORMAT)
        except InputError:
            raise
        except DAMAGE:
            raise InputError(
                f"Line {number} of {path} is damaged. Delete that line to go on without its trial."
            ) from None
    return records
