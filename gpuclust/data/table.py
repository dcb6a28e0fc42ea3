"""Turn a file's cells into points: choose the columns, parse numbers and handle missing values."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.cells import NO_CATEGORY, as_text, read_numbers
from gpuclust.data.columns import ColumnReader, Tested
from gpuclust.options import option

ROW_LABELS = "row_label"  # the column name given to a saved index that had no name
MISSING_POLICIES = ("error", "drop", "mean", "median", "keep")

Names = Sequence[str] | str | None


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
        The rows to cluster. A categorical column holds text.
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


class Choice(NamedTuple):
    """The arguments of read_dataset that say what each column is."""

    columns: Any  # For a PieceReader, this may be read_dataset's callable.
    drop: Names
    id: str | None
    classes: str | None
    categorical: Names
    missing: str
    thousands: str | None
    find_id: bool


def as_dataset(cells: Cells, choice: Choice) -> Dataset:
    """Choose and parse the columns of a table."""
    table, names, columns = cells.values, list(cells.values.columns), choice.columns
    id, classes = _one_column(cells, choice.id, "id"), _one_column(cells, choice.classes, "classes")
    if cells.sparse is not None:
        is_whole = columns is None or isinstance(columns, Tested)
        if not is_whole or choice.drop or choice.categorical:
            keys = map(option, ("columns", "drop", "categorical"))
            raise ValueError("a sparse matrix is read whole, without {}, {} or {}".format(*keys))
        return Dataset(cells.sparse, *_ids_and_classes(table, id, classes))
    dropped, named = (
        _look_up(cells, choice.drop, "drop"),
        _look_up(cells, choice.categorical, "categorical"),
    )
    wanted = names if columns is None else _look_up(cells, columns, "columns")
    aside, asked = set(dropped), None if columns is None else wanted
    if isinstance(columns, Tested):
        asked = columns
        if lost := aside.intersection(wanted):
            raise ValueError(
                f"the tree tests {min(lost)!r}, so {option('drop')} cannot name it; "
                "to do without that column, fit a new tree"
            )
    found: list[str] = []
    if choice.find_id and (columns is None or isinstance(columns, Tested)):
        taken = {*aside, *named, *(asked or ()), id, classes}
        found = find_ids(
            cells, [name for name in names if name not in taken], has_id=id is not None
        )
    id = id or next(iter(found), cells.row_labels)
    if columns is None:
        aside.update(filter(None, (id, classes, cells.row_labels, *found)))
    if not (chosen := [name for name in dict.fromkeys(wanted) if name not in aside]):
        raise ValueError("no column is left to cluster")
    named = [name for name in named if name in chosen]
    reader = ColumnReader(cells.decimal, choice.thousands, choice.missing, named, asked, dropped)
    points, kept = _points(table if chosen == names else table[chosen], reader)
    for name in found if columns is None else ():
        role = "is taken as the rows' ids" if name == id else "holds ids, and is left out"
        warnings.warn(
            f"column {name!r} {role}; list it in {option('columns')} to cluster it", stacklevel=3
        )
    points = points.copy(deep=False)  # before pandas 3, reset_index would copy the values
    points.index = pd.RangeIndex(len(points))
    if id is None and (gaps := np.flatnonzero(np.diff(table.index) > 1)).size:
        first = f"{table.index.name} {table.index[gaps[0]] + 1}"
        message = f"empty rows inside the table, first at {first}, get no label and are left out"
        warnings.warn(message, stacklevel=3)
    return Dataset(points, *_ids_and_classes(table, id, classes), kept)


def find_ids(cells: Cells, free: list[str], *, has_id: bool) -> list[str]:
    """Return those of the free columns that only tell the rows apart.

    That is a first column of distinct text, or one called id of distinct whole numbers or text.
    """
    table, found = cells.values, list[str]()
    for name in free:
        is_first = name == table.columns[0] and not has_id and table[name].dtype.kind not in "fiub"
        if name == cells.row_labels or not (is_first or name.casefold() == "id"):
            continue
        text = as_text(table[name].map(str, na_action="ignore"))
        numbers = read_numbers(table[name], cells.decimal, None)
        is_text = 2 * numbers.is_wrong.sum() > len(table) and not any(
            2 * own.sum() > len(table) for own in numbers.grouped.values()
        )
        is_whole = name.casefold() == "id" and not np.nan_to_num(numbers.values % 1).any()
        is_list = isinstance(table[name].iloc[0], np.ndarray)
        if (
            (is_text or is_whole)
            and text.dropna().is_unique
            and len(free) > len(found) + 1
            and not is_list
        ):
            found.append(name)
    return found


def _ids_and_classes(
    table: pd.DataFrame, id: str | None, classes: str | None
) -> tuple[pd.Series | None, pd.Series | None]:
    return (
        None if id is None else table[id].astype("string").str.strip(),
        None if classes is None else _classes(table[classes]),
    )


def find_name(names: list[str], wanted: str, asker: str, kind: str = "columns") -> str:
    """Return the name that equals `wanted`, or the only one that differs just in case or spaces.

    `asker` and `kind` word the error: who asked for the name, and what the names are of.
    """
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(name) == plain(wanted)]
    if len(alike) != 1:
        shown = ", ".join(map(repr, alike or names[:20])) + ", ..." * (len(names) > 20)
        raise ValueError(f"{asker} names {wanted!r}, but the {kind} are {shown}")
    return alike[0]


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def listed(typed: Names) -> list[Any]:
    return list(typed) if isinstance(typed, list | tuple) else [typed] * (typed is not None)


def choose(kind: str, names: list[str], wanted: str | None) -> str:
    """Return the sheet or array that its option names, or the only one if it names none."""
    if not names:
        raise ValueError("it has no rows")
    if wanted is not None:
        return find_name(names, str(wanted), option(kind), f"{kind}s")
    if len(names) > 1:
        shown = ", ".join(map(repr, names))
        raise ValueError(f"it has the {kind}s {shown}; choose one with {option(kind)}")
    return names[0]


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Index the rows of a binary file from 0, since it has no line numbers for errors to cite."""
    if not table.size:
        raise ValueError("it has no rows")
    table.index = pd.RangeIndex(len(table), name="row")
    return table


def _look_up(cells: Cells, typed: Names, key: str) -> list[str]:
    """Resolve the names that a user typed to columns. A list column stands for all its entries."""
    names = [*cells.lists, *cells.values.columns.tolist()]
    found = [find_name(names, str(wanted), option(key)) for wanted in listed(typed)]
    return [column for name in found for column in cells.lists.get(name, [name])]


def _one_column(cells: Cells, typed: str | None, key: str) -> str | None:
    found = _look_up(cells, typed, key)
    if len(found) > 1:
        raise ValueError(f"{option(key)} must name one column; got {len(found)}")
    return found[0] if found else None


def _classes(column: pd.Series) -> pd.Series:
    """Return a column of classes as text, with null where a row has none."""
    text = as_text(column)
    is_unknown = text.str.lower().isin(NO_CATEGORY - {""})
    if is_unknown.any():
        marks = ", ".join(text[is_unknown].unique())
        warnings.warn(f"in column {column.name!r}, {marks} is taken as no class", stacklevel=5)
    classes = text.mask(is_unknown | (text.fillna("") == ""))
    if classes.isna().all():
        raise ValueError(
            f"column {column.name!r} has no values, so it cannot be {option('classes')}"
        )
    return classes


def _points(table: pd.DataFrame, reader: ColumnReader) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return the table as floats and text, and a mask of the rows kept, or None if all were."""
    dtypes, missing = set(table.dtypes), reader.missing
    is_plain = dtypes <= {np.dtype(np.int64), np.dtype(np.float64)} or dtypes == {
        np.dtype(np.float32)
    }
    if is_plain and not reader.categorical:
        values = table.to_numpy()
        if np.isfinite([values.min(), values.max()]).all():
            # Floats are not copied, so a mapped file stays mapped.
            return table.astype(np.float64) if np.dtype(np.int64) in dtypes else table, None
    points = reader.read(table).reset_index(drop=True)
    is_complete = points.notna().all(axis="columns").to_numpy()
    if is_complete.all() or missing == "keep":
        return points, None
    if missing == "drop" and not is_complete.any():
        raise ValueError(f"every row lacks a value; set {option('missing', 'mean')} or median")
    warn_of_gaps(
        points,
        "are left out and get no label" if missing == "drop" else f"get the column's {missing}",
    )
    if missing == "drop":
        return points[is_complete], is_complete
    numbers = points.select_dtypes("number")
    commonest = {name: points[name].mode()[0] for name in points if name not in numbers}
    return points.fillna((numbers.agg(missing).to_dict() if numbers.size else {}) | commonest), None


def warn_of_gaps(points: pd.DataFrame, outcome: str) -> None:
    warn_of_count(points.isna().any(axis="columns").sum(), len(points), outcome)


def warn_of_count(n_lacking: int, n_rows: int, outcome: str) -> None:
    if n_lacking:
        warnings.warn(f"{n_lacking:,} of {n_rows:,} rows lack a value, and {outcome}", stacklevel=6)
