"""The table in a file, as people save it: CSV in any dialect, a spreadsheet, or Parquet."""

import csv
import io
import lzma
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, cast

lazy import charset_normalizer
lazy import pandas as pd
lazy from pandas.io.common import get_handle  # type: ignore[import-not-found]
lazy from python_calamine import CalamineError

from advisor.errors import InputError

type RowName = Callable[[int], str]

_NUMBER = re.compile(r"\s*[-+]?[\d.]+(e[-+]?\d+)?\s*", re.IGNORECASE)
_CUT_SHORT = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES, _FEWEST_KNOWN = 100, 3


def position(index: int) -> str:
    return f"row {index} (counted from 0)"


def read_table(path: Path, is_known: Callable[[str], object]) -> tuple[pd.DataFrame, RowName]:
    """The header is the row with the most names that are known."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path).reset_index(drop=True), position
        if path.suffix.lower() in _SPREADSHEETS:
            return _read_csv(_sheet_as_csv(path, is_known), is_known)
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            content = charset_normalizer.from_bytes(opened.handle.read(), threshold=100, cp_isolation=_ENCODINGS).best()
        return _read_csv(str(content).encode(), is_known)
    except _CUT_SHORT:
        raise InputError("It is compressed, and is cut short or damaged. Copy it again.") from None
    except pd.errors.ParserWarning:
        raise InputError("A row has more cells than the header. Write decimals with a point, not a comma.") from None
    except InputError:
        raise
    except (ValueError, ImportError, csv.Error, CalamineError) as error:
        raise InputError(f"It is not a readable CSV, spreadsheet or Parquet file: {str(error).strip()}") from None


def _sheet_as_csv(path: Path, is_known: Callable[[str], object]) -> bytes:
    frames = pd.read_excel(path, sheet_name=None, header=None, engine="calamine", dtype=object)
    sheets = {name: frame.to_csv(index=False, header=False).encode() for name, frame in frames.items()}
    logs = [name for name, content in sheets.items() if _header(content, is_known)[0] >= _FEWEST_KNOWN]
    if len(logs) > 1:
        raise InputError(f"The sheets {logs[0]} and {logs[1]} each hold a log. Keep one, or join them.")
    return sheets[(logs or list(sheets))[0]]


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _header(content: bytes, is_known: Callable[[str], object]) -> tuple[int, int, str]:
    """How many known names it has, the bytes above it, and its text."""
    found, start = [(0, 0, "")], 0
    for line in islice(_lines(content), _MOST_TITLE_LINES):
        found.append(
            (sum(bool(is_known(cell.strip('" \r\n'))) for cell in re.split(f"[{_DELIMITERS}]", line)), start, line)
        )
        start += len(line.encode())
    return max(found, key=lambda each: each[0])


def _read_csv(content: bytes, is_known: Callable[[str], object]) -> tuple[pd.DataFrame, RowName]:
    count, start, header = _header(content, is_known)
    delimiter = csv.Sniffer().sniff(re.sub(r'"[^"]*"', "x", header), _DELIMITERS).delimiter if count > 1 else ","
    options: dict[str, Any] = {"sep": delimiter, "skipinitialspace": True}

    def row_name(index: int) -> str:
        """As a spreadsheet counts them."""
        rows = enumerate(
            csv.reader(_lines(content[start:]), delimiter=delimiter), len(content[:start].splitlines()) + 1
        )
        filled = (number for number, cells in rows if len(cells) > 1 or "".join(cells).strip())
        return f"row {next(islice(filled, index + 1, None), '?')}"

    (file := io.BytesIO(content)).seek(start)
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        frame = pd.read_csv(file, index_col=False, low_memory=False, **options)
    _require_whole_rows(frame, delimiter, row_name)
    file.seek(start)
    return frame.set_axis(pd.read_csv(file, header=None, nrows=1, dtype=str, **options).iloc[0], axis=1), row_name


def _require_whole_rows(frame: pd.DataFrame, delimiter: str, line: RowName) -> None:
    """A quote at the start of a cell, such as a ditto mark, takes in all rows up to the next one."""
    for title, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        for index, cell in column[column.astype(str).str.contains("[\r\n]", na=False)].items():
            pieces = re.split(f"[{delimiter}\r\n]", cell)
            if re.fullmatch(r"(?s)\w*[\[(].*[\])]", cell):  # an array that was printed over several lines
                continue
            if (
                cell.count(delimiter) >= frame.shape[1] - 1
                and sum(bool(_NUMBER.fullmatch(each)) for each in pieces) >= 3
            ):
                raise InputError(
                    f'In {line(cast(int, index))}, a quote (") in the column {title} opens a cell that takes in '
                    'the rows after it. Remove that quote, or write it as """".'
                )
