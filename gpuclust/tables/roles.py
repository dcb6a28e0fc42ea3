"""Decide what each column of a table is.

`propose` looks at a sample, which is the same rows by every door. `settle` then looks at the
extremes and the gaps of all the rows.
"""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.readings import (
    FEW_VALUES,
    NO_CATEGORY,
    ColumnsError,
    Reading,
    as_numbers,
    find_readings,
)
from gpuclust.options import option
from gpuclust.tables.columns import Column, factorized, folded, natural_order, text_of

FEATURE = "feature"  # A column given this role gets the one that its cells call for, and is used.
# Text is a category up to FEW_VALUES values, or up to the first of these and half its rows.
MOST_CATEGORIES, MOST_NAMED_CATEGORIES = 50, 1000
LEAST_COUNTED_ROWS, LEAST_DISTINCT_ROWS = 20, 3
_FLAGS = ({"no", "yes"}, {"n", "y"}, {"false", "true"})  # In each, "no" sorts first.
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_ID_WORDS = {"id", "key", "no"}
# Words such as paid, acid and Madrid end in these letters, and name no id.
_ORDINARY_ENDING = re.compile(r"(pa|b|ac|gr|br|dr|ig|lip|hum|val|sol|u|o|rap|cov|m|k)id$")
_QUANTITIES = {"age", "hour", "dose", "day", "week", "month", "year", "minute", "second", "time"}
_CODE = re.compile(r"(?!YES|NO$|LOW|MED|MID|HIGH|TRUE)[A-Z]{2,4}")


class Sample(NamedTuple):
    """Some rows of a table, and a way to all the distinct cells of a column."""

    frame: pd.DataFrame
    positions: np.ndarray  # of its rows among all
    distinct: Callable[[int], list[Any]]  # It may stop once past MOST_NAMED_CATEGORIES.


def propose(sample: Sample, names: list[str], asked: dict[int, Any]) -> list[Column]:
    """`asked` has the roles that the user gave, by column."""
    frame = sample.frame
    as_text = {at for at, role in asked.items() if role not in ("number", "flag", "date", FEATURE)}
    as_text |= {at for at, dtype in enumerate(frame.dtypes) if dtype == "category"} - set(asked)
    readings = find_readings(frame, as_text)
    dtypes = frame.dtypes.tolist()
    columns = [
        _proposed(sample, at, dtypes[at], Column(name, reading=readings[at]), asked.get(at))
        for at, name in enumerate(names)
    ]
    if not any(
        column.is_used and frame.iloc[:, at].nunique() > 1 for at, column in enumerate(columns)
    ):
        # What would be left out is all that there is to cluster.
        for kinds in (("date", "time"), ("number",), ("text",)):
            spare = [at for at, own in enumerate(columns) if own.why and own.reading.kind in kinds]
            for at in spare:
                with suppress(ColumnsError):
                    own = columns[at]._replace(why="")
                    columns[at] = _proposed(sample, at, dtypes[at], own, FEATURE)
            if any(columns[at].is_used for at in spare):
                break
    if not any(column.is_used for column in columns):
        raise ColumnsError(f"no column is left to cluster; see {option('roles')}")
    return columns


def _proposed(sample: Sample, at: int, dtype: Any, column: Column, role: Any) -> Column:
    kind = column.reading.kind
    if role in ("id", "ignore"):
        return column._replace(role=role)
    if isinstance(role, list):
        return column._replace(role="ordered", categories=tuple(role))
    if kind == "other":
        if role:
            raise ColumnsError(f"column {column.name!r} holds neither numbers nor text")
        return _left_out(column, "neither numbers nor text")
    if role == "number":
        is_read = kind in ("number", "duration", "bool")
        reading = column.reading if is_read else Reading(is_written=True)
        return column._replace(role=role, reading=reading, skips_text=True)
    if role in (None, FEATURE) and getattr(dtype, "ordered", False):
        return column._replace(role="ordered", categories=tuple(_storable(list(dtype.categories))))
    if role == "date" and kind not in ("date", "time"):
        raise ColumnsError(f"column {column.name!r} does not hold dates")
    is_written_flag = kind == "bool" and column.reading.is_written
    if role == "category" or kind == "text" or dtype == "category" or is_written_flag:
        reading = Reading("text") if is_written_flag else column.reading
        return _of_categories(sample, at, column._replace(reading=reading), role)
    if kind in ("date", "time"):
        return column._replace(role="date") if role else _left_out(column, f"{kind}s")
    if not role and kind == "number" and _is_numbered_id(sample, at, column):
        return _left_out(column, "an id", "id")
    return column._replace(role="flag" if kind == "bool" or role == "flag" else "number")


def _left_out(column: Column, why: str, role: str = "ignore") -> Column:
    return column._replace(role=role, why=why, categories=None, fill=None, is_tick=False)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def _is_numbered_id(sample: Sample, at: int, column: Column) -> bool:
    words, frame = _words(column.name), sample.frame
    may_count = len(frame) >= LEAST_COUNTED_ROWS and text_of(frame.iat[0, at]) in ("0", "1")
    if not (may_count or words[-1] in _ID_WORDS or words[-1].endswith("id")):
        return False
    try:
        values = as_numbers(frame.iloc[:, at], column.reading, skips_text=True)
    except ColumnsError:
        return words[-1] in _ID_WORDS
    given = values[is_given := np.isfinite(values)]
    if not len(given) or (given % 1).any():
        return False
    if words[-1] in _ID_WORDS and words != ["no"]:  # NO alone may be nitric oxide.
        return bool(given.max() > 1)  # has_id is a flag.
    if words == ["no"] or (words[-1].endswith("id") and not _ORDINARY_ENDING.search(words[-1])):
        return len(np.unique(given)) == len(given)
    # An empty row may have a number of its own, or none.
    steps, most = np.diff(given), np.diff(sample.positions[is_given])
    is_whole_table = sample.positions[-1] < len(frame)
    counts = (steps == most).all() or (is_whole_table and (steps == 1).all())
    is_quantity = not _QUANTITIES.isdisjoint(word.removesuffix("s") for word in words)
    return may_count and counts and len(given) >= LEAST_COUNTED_ROWS and not is_quantity


def _of_categories(sample: Sample, at: int, column: Column, role: str | None) -> Column:
    codes, cells = factorized(sample.frame.iloc[:, at])
    counts = Counter(dict(zip(cells, np.bincount(codes[codes >= 0]).tolist(), strict=True)))
    column = _with_categories(column, counts, is_named=role == "category")
    n_values, n_rows = len(column.categories or ()), counts.total()
    gap_words = column.gap_words
    n_rows -= sum(count for cell, count in counts.items() if folded(text_of(cell)) in gap_words)
    if not role and n_values == n_rows >= max(LEAST_DISTINCT_ROWS, len(codes) / 2):
        return _left_out(column, "an id", "id")
    if not role and n_values > min(max(n_rows // 2, FEW_VALUES), MOST_CATEGORIES):
        is_id = _words(column.name)[-1] in _ID_WORDS
        return _left_out(column, "an id", "id") if is_id else _left_out(column, "free text")
    counts.update(dict.fromkeys(sample.distinct(at), 0))
    column = _with_categories(column, counts, is_named=role == "category")
    categories = column.categories or ()
    if len(categories) > MOST_NAMED_CATEGORIES and role:
        raise ColumnsError(
            f"column {column.name!r} has over {MOST_NAMED_CATEGORIES:,} different values, too many "
            "for a category"
        )
    if not 0 < len(categories) <= MOST_NAMED_CATEGORIES:
        return _left_out(column, "free text" if categories else "no values")
    if role == "flag" and len(categories) > 2:
        raise ColumnsError(f"column {column.name!r} has over two values, so it is no flag")
    if len(categories) == 1 and role != "category" and isinstance(categories[0], str):
        return column._replace(role="flag", categories=("", *categories), is_tick=True, fill="")
    is_flag = role != "category" and {folded(text_of(each)) for each in categories} in _FLAGS
    return column._replace(role="flag" if is_flag or role == "flag" else "category")


def _with_categories(column: Column, counts: Counter[Any], is_named: bool) -> Column:
    """Of the spellings of one category, the commonest names it. A named column has no variants."""
    cells = sorted(counts, key=lambda cell: (-counts[cell], len(text_of(cell)), text_of(cell)))
    blanks = [cell for cell in cells if folded(text_of(cell)) in NO_CATEGORY]
    others = [text_of(cell) for cell in cells if cell not in blanks] if "NA" in blanks else []
    if "NA" in blanks and (is_named or (len(others) > 1 and all(map(_CODE.fullmatch, others)))):
        blanks.remove("NA")
    by_key: dict[str, Any] = {}
    for cell in (cell for cell in cells if cell not in blanks):
        by_key.setdefault(text_of(cell) if is_named else folded(text_of(cell)), cell)
    values = _storable(list(by_key.values()))
    folds = not is_named and any(isinstance(value, str) for value in values)
    values = [value.strip(" ") if folds else value for value in values]
    categories = tuple(sorted(values, key=lambda value: (natural_order(value), text_of(value))))
    return column._replace(categories=categories, folds=folds)


def _storable(values: list[Any]) -> list[Any]:
    """Categories are all finite numbers or else all text, as JSON and SQL can hold them."""
    if all(isinstance(value, int | float) and np.isfinite(float(value)) for value in values):
        return [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    return list(map(text_of, values))


class Extent(NamedTuple):
    """What `settle` needs to know of one column's values, over all the rows that count."""

    low: float
    high: float
    gap_share: float
    is_binary: bool  # It has only 0 and 1.
    rounding: float  # the relative precision of its type


def settle(column: Column, extent: Extent, is_named: bool) -> Column:
    """Find the flags among the numbers, and leave out a column that can tell no rows apart."""
    low, high, gap_share, is_binary, rounding = extent
    if column.categories is None and is_binary and not column.skips_text:
        is_tick = bool(low == 1 and gap_share > 0)
        column = column._replace(role="flag", is_tick=is_tick, fill=0 if is_tick else None)
    if gap_share == 1:
        return _left_out(column, "no values")
    if is_named or (column.is_tick and gap_share):
        return column
    # Whole numbers are exact, however large.
    is_exact = low % 1 == 0 and high % 1 == 0 and high - low >= 1
    if high - low <= (0 if is_exact else 4 * rounding * max(abs(low), abs(high))):
        return _left_out(column, "one value")
    return _left_out(column, "mostly gaps") if gap_share > 0.5 else column
