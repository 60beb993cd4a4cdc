"""Numbers, flags and arrays in the cells of a log, as people and programs write them."""

import re
from typing import Any

lazy import pandas as pd

_TRUE = ("true", "yes", "y", "t", "wahr", "vrai", "verdadero", "vero", "waar", "ja", "oui")
_FALSE = ("false", "no", "n", "f", "falsch", "faux", "falso", "onwaar", "nein", "non")
_DECIMAL_COMMA = r"[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"
_ARRAY = re.compile(r"(?s)\s*([\w.]*\(?\[.*[\])]|\(.*,.*\))\s*")  # not (1.5), which accounts write for -1.5
_AROUND_NUMBERS = re.compile(r"\w+=[^\s,)]+|[A-Za-z_][\w.]*(?=\()|[][(),;]")


def as_array(cell: Any) -> Any:
    """The entries of an array as Python, NumPy or PyTorch prints it. Any other cell stays as it is."""
    if isinstance(cell, str) and _ARRAY.fullmatch(cell) and not re.search(r"\d,\d+\s+[-\d]", cell):
        return _AROUND_NUMBERS.sub(" ", cell).split()
    return cell


def has_decimal_commas(columns: list[pd.Series]) -> bool:
    """Not if some number has a decimal point, or if every comma could group thousands, as in 1,250."""
    is_shown = False
    for column in columns:
        if pd.api.types.is_float_dtype(column) and (column.dropna() % 1).any():
            return False
        if not pd.api.types.is_numeric_dtype(column):
            text = _plain(column)
            with_comma = text.str.fullmatch(_DECIMAL_COMMA, na=False)
            pointed = text[text.str.fullmatch(r"[-+]?\d*\.\d+([eE][-+]?\d+)?", na=False)]
            if not pointed.str.fullmatch(_GROUPED.format(".")).all():
                return False
            is_shown |= not text[with_comma].str.fullmatch(_GROUPED.format(",")).all()
    return is_shown


def as_numbers(column: pd.Series, *, decimal_commas: bool, is_flag: bool) -> pd.Series:
    """NaN where a cell holds no number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = _plain(column)
    if decimal_commas:
        text = text.str.replace(".", "").str.replace(",", ".")
    words = slice(None if is_flag else 1)  # elsewhere, "n" may be north
    text = text.mask(text.isin(_TRUE[words]), "1").mask(text.isin(_FALSE[words]), "0")
    return text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)


def _plain(column: pd.Series) -> pd.Series:
    """Without a typographic minus, and without the thousands separators that can be nothing else."""
    text = column.astype(str).str.strip().str.lower().str.replace("−", "-")
    is_grouped = text.str.fullmatch(r"-?\d{1,3}(,\d{3})+\.\d+", na=False)
    return text.mask(is_grouped, text.str.replace(",", "")).str.replace("[\u00a0\u202f']", "", regex=True)
