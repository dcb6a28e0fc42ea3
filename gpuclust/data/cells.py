"""Read one column of a file's cells: as numbers, as people write them, or as categories."""

import re
import warnings
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.layout import MISSING
from gpuclust.options import option

THOUSANDS = {"comma": ",", "point": ".", "space": " ", "apostrophe": "'"}
# These words mean that a category is missing. "none" and "-" are common names of one.
NO_CATEGORY = MISSING - {"none", "-"}
_CURRENCY = "[$\u00a2-\u00a5\u20a0-\u20bf]"
_WITH_UNIT = rf"^([-+]?)\s*({_CURRENCY}?)\s*([-+]?[\d.,' ]*\d[.,]?)\s*({_CURRENCY}|%)?$"
_LOOKALIKES = str.maketrans(
    "\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2019", "-  '"
)


class Numbers(NamedTuple):
    """A column as floats. What is no number is NaN."""

    values: np.ndarray
    is_missing: np.ndarray
    units: list[str]  # its percent and currency signs, with "" for a number other than 0 with none
    # For each mark that would make numbers of more cells as data.thousands, those cells.
    grouped: dict[str, np.ndarray]

    @property
    def is_wrong(self) -> np.ndarray:
        return ~np.isfinite(self.values) & ~self.is_missing


def read_numbers(column: pd.Series, decimal: str, thousands: str | None) -> Numbers:
    """`decimal` is the mark itself, and `thousands` a name in THOUSANDS."""
    is_missing = column.isna().to_numpy(copy=True)
    if column.dtype.kind in "fiub":
        dtype = np.float32 if column.dtype == np.float32 else np.float64
        return Numbers(column.to_numpy(dtype, na_value=np.nan), is_missing, [], {})
    # A column of categories has few distinct cells, and each is parsed once.
    codes, distinct = column.astype(str).fillna("").factorize()
    text = pd.Series(distinct, dtype=object).str.strip().str.lower().str.translate(_LOOKALIKES)
    is_missing |= text.isin(MISSING).to_numpy()[codes]
    text, units = text.replace({"true": "1", "false": "0"}), pd.Series("", text.index, object)
    if text.str.contains(f"{_CURRENCY}|%").any():
        sign, before, digits, after = (
            part for _, part in text.str.extract(_WITH_UNIT).fillna("").items()
        )
        text, units = text.where(digits == "", sign + digits), before + after
    if thousands:
        is_grouped = _are_grouped(text, THOUSANDS[thousands])
        text = text.mask(is_grouped, text.str.replace(THOUSANDS[thousands], "", regex=False))
    values = _floats(text.str.translate(str.maketrans(",.", ".,")) if decimal == "," else text)
    odd = text[np.isnan(values)]
    grouped = {
        name: fits.reindex(text.index, fill_value=False).to_numpy()[codes]
        for name, mark in THOUSANDS.items()
        if not thousands and (fits := _are_grouped(odd, mark)).any()
    }
    return Numbers(
        values[codes], is_missing, sorted(set(units[np.nan_to_num(values) != 0])), grouped
    )


def _are_grouped(text: pd.Series, mark: str) -> pd.Series:
    """Groups are of three digits, or in India of two before the last."""
    other, mark = "[.,]".replace(mark, ""), re.escape(mark)
    groups = rf"(?:(?:{mark}\d{{3}})+|(?:{mark}\d\d)+{mark}\d{{3}})"
    return text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}{groups}(?:{other}\d*)?").astype(bool)


def _floats(text: pd.Series) -> np.ndarray:
    # to_numeric finds the numbers, but only float() reads every digit of them.
    is_number = pd.to_numeric(text, errors="coerce").notna()
    return text.where(is_number, "nan").to_numpy(object).astype(np.float64)


def as_text(column: pd.Series) -> pd.Series:
    """Return the cells without spaces around them, and whole numbers without a fraction."""
    return column.astype("string").str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)


def read_categories(
    column: pd.Series, *, keeps_case: bool, known: Collection[str] = ()
) -> pd.Series:
    """Return a column of text with None where it has no value.

    Unless `keeps_case`, spellings that differ only in letter case become the commonest of them.
    A `known` category is a value, even if it is spelled like a missing one.
    """
    text = as_text(column).fillna("").astype(object)
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings, usual = {}, dict[str, str]()
    for spelling in counts.index:
        same = spelling if keeps_case else usual.setdefault(spelling.casefold(), spelling)
        spellings[spelling] = (
            None if spelling.lower() in NO_CATEGORY and spelling not in known else same
        )
    if changed := [each for each, same in spellings.items() if same not in (None, each)]:
        warnings.warn(
            f"in column {column.name!r}, {changed[0]!r:.40} is read as "
            f"{spellings[changed[0]]!r:.40}; if letter case matters, name the column in "
            f"{option('categorical')}",
            stacklevel=6,
        )
    return text.map(spellings).astype(object)
