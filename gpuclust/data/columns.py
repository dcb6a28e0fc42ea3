"""Parse the chosen columns of a file, and gather all that needs a decision into one message."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.cells import THOUSANDS, Numbers, read_categories, read_numbers
from gpuclust.data.layout import DECIMALS
from gpuclust.options import option, options
from gpuclust.tables import frames

MOST_NAMED = 40  # columns in one line of the message


class Tested(list[str]):
    """Columns whose kinds are settled: by a saved tree that tests them, or by earlier rows."""

    def __init__(
        self, names: Sequence[str], categories: dict[str, list[str]], is_of_tree: bool = True
    ) -> None:
        super().__init__(names)
        self.is_of_tree = is_of_tree
        self.categories = categories  # those that the tree knows, by column


@dataclass
class ColumnReader:
    """Reads columns as floats or as text, with NaN for a missing value, and notes their faults."""

    decimal: str
    thousands: str | None
    missing: str
    categorical: Sequence[str]
    asked: Sequence[str] | None  # the columns that the user or a tree chose, if any
    dropped: list[str]
    _faults: dict[str, str] = field(default_factory=dict)  # of the columns that must go
    _gaps: dict[str, str] = field(default_factory=dict)  # where each column first lacks a value
    _grouped: dict[str, dict[str, str]] = field(default_factory=dict)  # by mark, by column: a cell

    def read(self, table: pd.DataFrame) -> pd.DataFrame:
        points = pd.DataFrame({name: self._column(table[name]) for name in table}, table.index)
        if self._faults or self._grouped or self._gaps:
            raise frames.ColumnsError(self._message())
        return points

    def _column(self, column: pd.Series) -> Any:
        name = str(column.name)
        if column.dtype == object and any(isinstance(cell, np.ndarray) for cell in column):
            self._faults[name] = _uneven_lists(column)
            return np.nan
        if name not in self.categorical and _holds_dates(column):
            self._faults[name] = f"column {name!r} holds dates, which are neither numbers nor text"
            return np.nan
        values = None if name in self.categorical else self._numbers(column)
        if values is None:
            values = self._categories(column)
        if name not in self._faults and (is_missing := np.asarray(pd.isna(values))).any():
            if is_missing.all() and not (self.missing == "keep" and isinstance(self.asked, Tested)):
                self._faults[name] = f"column {name!r} has no values"
            elif self.missing == "error":
                self._gaps[name] = _place(column, is_missing)
        return values

    def _numbers(self, column: pd.Series) -> np.ndarray | None:
        """Return None if the column is mostly text."""
        name, numbers = str(column.name), read_numbers(column, self.decimal, self.thousands)
        is_wrong, mark = numbers.is_wrong, _likeliest_mark(numbers)
        if mark:
            is_wrong &= ~numbers.grouped[mark]
        n_texts = np.count_nonzero(is_wrong & np.isnan(numbers.values))
        is_text = 2 * n_texts > np.count_nonzero(~numbers.is_missing)
        if is_text and not isinstance(self.asked, Tested):
            own, other = ("comma", "point") if self.decimal == "," else ("point", "comma")
            if read_numbers(column, DECIMALS[other], self.thousands).is_wrong.any():
                return None
            # As a category, it would hide that the other columns may be misread.
            cell, keys = column[is_wrong].iloc[0], {"decimal": other, "thousands": own}
            self._faults[name] = (
                f"{_place(column, is_wrong)} holds {cell!r:.40}, but other columns have another "
                f"decimal mark (if theirs marks thousands, set {options(keys)})"
            )
        elif is_wrong.any():
            cell = str(column.iloc[is_wrong.argmax()])[:40]
            self._faults[name] = f"{_place(column, is_wrong)} holds {cell!r}, not a finite number"
        elif len(numbers.units) > 1 and numbers.units not in (
            ["", sign] for sign in numbers.units if sign != "%"
        ):
            units = " and ".join(unit or "no sign" for unit in numbers.units)
            self._faults[name] = f"column {name!r} mixes numbers with {units}"
        elif mark:
            cell = max(map(str, column[numbers.grouped[mark]].iloc[:500]), key=len).strip()
            self._grouped.setdefault(mark, {})[name] = cell
        return np.where(numbers.is_missing, np.nan, np.nan_to_num(numbers.values))

    def _categories(self, column: pd.Series) -> pd.Series:
        name, is_named = str(column.name), column.name in self.categorical
        known = self.asked.categories.get(name, ()) if isinstance(self.asked, Tested) else ()
        with warnings.catch_warnings(record=True, action="always") as said:
            values = read_categories(column, keeps_case=is_named, known=known)
        is_too_many = frames.has_too_many_values(values.nunique(), len(values), is_named=is_named)
        if is_too_many and not isinstance(self.asked, Tested):
            fault = frames.too_many_values(
                values.nunique(), option("categorical"), is_named=is_named
            )
            self._faults[name] = f"column {name!r} {fault}"
        else:
            for warning in said:
                warnings.warn(warning.message, stacklevel=6)
        return values

    def _message(self) -> str:
        faults, keys, others = list(self._faults.values()), dict[str, Any](), []
        if self._faults and isinstance(self.asked, Tested) and self.asked.is_of_tree:
            others.append(
                "mend the cells, or fit a new tree without a column, since this one tests it"
            )
        elif self._faults and self.asked is not None:
            kept = [name for name in self.asked if name not in self._faults]
            keys |= {"columns": kept} if kept else {}
            others.append(f"mend the cells, or take the columns out of {option('columns')}")
        elif self._faults:
            keys["drop"] = [*self.dropped, *self._faults]
            others.append(
                f"a column may also be mended, or named in {option('id')}, {option('classes')} "
                f"or {option('categorical')}"
            )
        for mark, cells in self._grouped.items():
            cell = max(cells.values(), key=len)
            is_sure = mark not in ("comma", "point") or cell.count(",") + cell.count(".") > 1
            meaning = "is a thousands separator" if is_sure else "could mark decimals or thousands"
            faults.append(f"the {mark} in {cell!r:.40} {meaning}, in {_some(cells)}")
            keys.setdefault("thousands", mark)
            others += (
                [] if is_sure else [f"if it marks decimals, set {option('decimal', mark)} instead"]
            )
        if self._gaps:
            (_, first), *rest = self._gaps.items()
            faults.append(
                f"{first} has no value"
                + f", and values are missing in {_some(dict(rest))}" * bool(rest)
            )
            keys["missing"] = "median"
            others.append(f"{option('missing')} may also be mean, or drop to leave those rows out")
        advice = "; ".join([f"set {options(keys)}"] * bool(keys) + others)
        if len(faults) == 1 and len(self._gaps) < 2:
            return f"{faults[0]}; {advice}"
        listed = "".join(f"\n  {fault}" for fault in faults)
        settling = f"\nto settle them all, set {options(keys)}" * bool(keys)
        return f"these columns need a decision:{listed}{settling}" + "".join(
            f"\n{line}" for line in others
        )


def _holds_dates(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column).startswith(("date", "time"))


def _likeliest_mark(numbers: Numbers) -> str | None:
    marks = [mark for mark in THOUSANDS if mark in numbers.grouped]
    return max(marks, key=lambda mark: numbers.grouped[mark].sum(), default=None)


def _place(column: pd.Series, is_meant: np.ndarray) -> str:
    return f"{column.index.name} {column.index[is_meant.argmax()]}, column {column.name!r}"


def _some(names: dict[str, str]) -> str:
    """Name every column, unless they are so many that one key must be meant for them all."""
    shown = ", ".join(map(repr, list(names)[:MOST_NAMED]))
    return shown + f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)


def _uneven_lists(column: pd.Series) -> str:
    """Describe what is wrong with a column of lists, by the first row whose length is unusual."""
    lengths = column.map(len, na_action="ignore")
    usual = int(lengths.mode().max())
    if (lengths == usual).all():
        return f"column {column.name!r} holds lists that are not all numbers"
    row = (lengths != usual).idxmax()
    held = "no list" if pd.isna(lengths[row]) else f"a list of {int(lengths[row])}"
    return f"row {row}, column {column.name!r} has {held}, but others have {usual} entries"
