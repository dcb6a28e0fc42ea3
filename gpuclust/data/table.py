"""Turn a file's cells into points: choose the columns, parse numbers and handle missing values."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.layout import MISSING

ROW_LABELS = "row_label"  # the column name given to a saved index that had no name
_NO_CLASS = MISSING - {"", "none", "-"}  # the words that mean "no class" in a column of classes
MISSING_POLICIES = ("error", "drop", "mean", "median")

Names = Sequence[str] | str | None


class Tested(list[str]):
    """The columns that a saved tree tests, none of which can be left out."""


class Cells(NamedTuple):
    """A table as a reader found it, before its columns are chosen and its text is parsed."""

    # The index holds the line or row numbers that errors cite, and is named "line" or "row".
    values: pd.DataFrame
    decimal: str = "."
    row_labels: str | None = None  # the column that holds a saved index
    has_header: bool = True  # if False, the column names are x0, x1, ...
    lists: Mapping[str, list[str]] = {}  # the columns that each list column has become
    sparse: Any = None  # the points, if they are a sparse matrix; `values` then has the rest


class Dataset(NamedTuple):
    """The points of a file, with its ids and true classes. read_dataset returns one.

    `ids`, `classes` and `kept` have an entry for every row of the file, even one that was dropped.

    Parameters
    ----------
    points : DataFrame, array or sparse matrix of shape (n_samples, n_features)
        The rows to cluster.
    ids : Series of str, or None
        Each row's id, as the file writes it.
    classes : Series of str, or None
        Each row's true class, which is null where the row has none.
    kept : array of bool, or None
        Which rows of the file are among the points. None means that all are.

    Examples
    --------
    >>> import gpuclust
    >>> dataset = gpuclust.data.Dataset(gpuclust.data.iris())
    >>> dataset.points.shape, dataset.kept is None
    ((150, 4), True)
    """

    points: Any
    ids: pd.Series | None = None
    classes: pd.Series | None = None
    kept: np.ndarray | None = None


def as_dataset(
    cells: Cells, columns: Names, drop: Names, id: str | None, classes: str | None, missing: str
) -> Dataset:
    """Choose and parse the columns of a table. The arguments are those of read_dataset."""
    table, names = cells.values, list(cells.values.columns)
    id = _one_column(cells, id, "id") or cells.row_labels
    classes = _one_column(cells, classes, "classes")
    if cells.sparse is not None:
        if columns is not None or drop:
            raise ValueError("a sparse matrix is read whole, without data.columns or data.drop")
        return Dataset(cells.sparse, *_ids_and_classes(table, id, classes))
    dropped = set(_look_up(cells, drop, "data.drop"))
    if columns is None:
        dropped.update(filter(None, (id, classes, cells.row_labels)))
    wanted = names if columns is None else _look_up(cells, columns, "data.columns")
    if isinstance(columns, Tested) and (lost := dropped.intersection(wanted)):
        raise ValueError(
            f"the tree tests {min(lost)!r}, so data.drop cannot name it; "
            "to do without that column, fit a new tree"
        )
    chosen = [name for name in dict.fromkeys(wanted) if name not in dropped]
    if not chosen:
        raise ValueError("no column is left to cluster")
    used = table if chosen == names else table[chosen]
    points, kept = _points(used, cells.decimal, missing, columns)
    points = points.copy(deep=False)  # before pandas 3, reset_index would copy the values
    points.index = pd.RangeIndex(len(points))
    if id is None and (gaps := np.flatnonzero(np.diff(table.index) > 1)).size:
        first = f"{table.index.name} {table.index[gaps[0]] + 1}"
        message = f"empty rows inside the table, first at {first}, get no label and are left out"
        warnings.warn(message, stacklevel=3)
    return Dataset(points, *_ids_and_classes(table, id, classes), kept)


def _ids_and_classes(
    table: pd.DataFrame, id: str | None, classes: str | None
) -> tuple[pd.Series | None, pd.Series | None]:
    return (
        None if id is None else table[id].astype("string").str.strip(),
        None if classes is None else _classes(table[classes]),
    )


def find_name(names: list[str], wanted: str, asker: str, kind: str = "columns") -> str:
    """Return the name that equals `wanted`, or else the only one that differs just in case.

    `asker` and `kind` word the error: who asked for the name, and what the names are of.
    """
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    if wanted not in names and len(alike) != 1:
        shown = ", ".join(map(repr, alike or names[:20])) + ", ..." * (len(names) > 20)
        raise ValueError(f"{asker} names {wanted!r}, but the {kind} are {shown}")
    return wanted if wanted in names else alike[0]


def choose(option: str, names: list[str], wanted: str | None) -> str:
    """Return the sheet or array that the option names, or the only one if it names none."""
    if not names:
        raise ValueError("it has no rows")
    if wanted is not None:
        return find_name(names, str(wanted), f"data.{option}", f"{option}s")
    if len(names) > 1:
        shown = ", ".join(map(repr, names))
        raise ValueError(f"it has the {option}s {shown}; choose one with data.{option}")
    return names[0]


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Index the rows of a binary file from 0, since it has no line numbers for errors to cite."""
    if not table.size:
        raise ValueError("it has no rows")
    table.index = pd.RangeIndex(len(table), name="row")
    return table


def _look_up(cells: Cells, typed: Names, option: str) -> list[str]:
    """Resolve the names that a user typed to columns. A list column stands for all its entries."""
    names = [*cells.lists, *cells.values.columns.tolist()]
    listed = typed if isinstance(typed, list | tuple) else [typed] * (typed is not None)
    found = [find_name(names, str(wanted), option) for wanted in listed]
    return [column for name in found for column in cells.lists.get(name, [name])]


def _one_column(cells: Cells, typed: str | None, option: str) -> str | None:
    found = _look_up(cells, typed, f"data.{option}")
    if len(found) > 1:
        raise ValueError(f"data.{option} must name one column; got {len(found)}")
    return found[0] if found else None


def _classes(column: pd.Series) -> pd.Series:
    """Return a column of classes as text, with null where a row has none.

    "none" and "-" are missing values in other columns, but here they are common names of a class.
    """
    text = column.astype("string").str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    is_unknown = text.str.lower().isin(_NO_CLASS)
    if is_unknown.any():
        marks = ", ".join(text[is_unknown].unique())
        warnings.warn(f"in column {column.name!r}, {marks} is taken as no class", stacklevel=5)
    classes = text.mask(is_unknown | (text.fillna("") == ""))
    if classes.isna().all():
        raise ValueError(f"column {column.name!r} has no values, so it cannot be data.classes")
    return classes


def _points(
    table: pd.DataFrame, decimal: str, missing: str, asked: Names
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return the table as floats, and a mask of the rows kept, which is None if all were.

    `asked` is the `columns` argument of read_dataset, and only words the advice in errors.
    """
    dtypes = set(table.dtypes)
    if dtypes <= {np.dtype(np.int64), np.dtype(np.float64)} or dtypes == {np.dtype(np.float32)}:
        values = table.to_numpy()
        if np.isfinite([values.min(), values.max()]).all():
            # Floats are not copied, so a mapped file stays mapped.
            return table.astype(np.float64) if np.dtype(np.int64) in dtypes else table, None
    points = pd.DataFrame({name: _numbers(table[name], decimal, missing, asked) for name in table})
    is_complete = points.notna().all(axis="columns").to_numpy()
    if is_complete.all():
        return points, None
    if (is_empty := points.isna().all()).any():
        name = is_empty.idxmax()
        raise ValueError(f"column {name!r} has no values; fill it, or {_how_to_omit(name, asked)}")
    if missing == "drop" and not is_complete.any():
        raise ValueError("every row lacks a value; set data.missing=mean or median")
    done = "are left out and get no label" if missing == "drop" else f"get the column's {missing}"
    count = f"{np.count_nonzero(~is_complete):,} of {len(points):,}"
    warnings.warn(f"{count} rows lack a value, and {done}", stacklevel=4)
    if missing == "drop":
        return points[is_complete], is_complete
    return points.fillna(points.agg(missing)), None


def _numbers(column: pd.Series, decimal: str, missing: str, asked: Names) -> np.ndarray:
    """Parse a column as floats, with NaN for each missing value unless `missing` is "error"."""
    name, is_missing = str(column.name), column.isna().to_numpy(copy=True)
    if column.dtype.kind in "fiub":
        dtype = np.float32 if column.dtype == np.float32 else np.float64
        numbers = column.to_numpy(dtype, na_value=np.nan)
    elif column.dtype == object and any(isinstance(cell, np.ndarray) for cell in column):
        raise ValueError(f"{_uneven_lists(column)}; mend it, or {_how_to_omit(name, asked)}")
    else:
        text = column.astype(str).str.strip().str.lower()
        is_missing |= text.isin(MISSING).to_numpy()
        text = text.replace({"true": "1", "false": "0"}).str.replace("\N{MINUS SIGN}", "-")
        if decimal == ",":
            text = text.str.translate(str.maketrans(",.", ".,"))
        # to_numeric finds the numbers, but only float() reads every digit of them.
        is_number = pd.to_numeric(text, errors="coerce").notna()
        numbers = text.where(is_number, "nan").to_numpy(object).astype(np.float64)
    if (is_wrong := ~np.isfinite(numbers) & ~is_missing).any():
        first = is_wrong.argmax()
        problem = f"holds {str(column.iloc[first])[:40]!r}, not a finite number; "
        is_grouped = re.fullmatch(r"[-+]?\d+([.,' \xa0]\d+)+", str(column.iloc[first]).strip())
        problem += (
            "remove thousands separators, set data.decimal, or " if is_grouped else "mend it, or "
        )
        problem += _how_to_omit(name, asked)
    elif is_missing.any() and missing == "error":
        first = is_missing.argmax()
        problem = (
            f"has no value; set data.missing=drop, mean or median, or {_how_to_omit(name, asked)}"
        )
    else:
        return numbers
    raise ValueError(f"{column.index.name} {column.index[first]}, column {name!r} {problem}")


def _uneven_lists(column: pd.Series) -> str:
    """Describe what is wrong with a column of lists, by the first row whose length is unusual."""
    lengths = column.map(len, na_action="ignore")
    usual = int(lengths.mode().max())
    if (lengths == usual).all():
        return f"column {column.name!r} holds lists that are not all numbers"
    row = (lengths != usual).idxmax()
    held = "no list" if pd.isna(lengths[row]) else f"a list of {int(lengths[row])}"
    return f"row {row}, column {column.name!r} has {held}, but others have {usual} entries"


def _how_to_omit(name: str, asked: Names) -> str:
    """Advise how to do without a column, which depends on how the columns were `asked` for."""
    if isinstance(asked, Tested):
        return "fit a new tree without the column, since this one tests it"
    if asked is not None:
        return "take the column out of data.columns"
    keys = (_key(option, name) for option in ("drop", "id", "classes"))
    return "set the column aside with {}, {} or {}".format(*keys)


def _key(option: str, name: str) -> str:
    """Return data.option=name, or only data.option if the name would need quotes in a shell."""
    return f"data.{option}={name}" if name.isidentifier() and name.isascii() else f"data.{option}"
