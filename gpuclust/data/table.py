"""What a decoded file is, and how the names that a user types are matched with its own."""

import csv
import gzip
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust.data.readings import NO_CATEGORY, ColumnsError
from gpuclust.options import notify, option

ROW_LABELS = "row_label"  # the column name given to a saved index that had no name

Names = Sequence[str] | str | None


class Decoded(NamedTuple):
    """Every row of a file's table, under distinct column names."""

    # The index holds the line or row numbers that errors cite, and is named "line" or "row".
    frame: pd.DataFrame
    row_labels: str | None = None  # the column that holds a saved index, or R's row names
    has_header: bool = True  # if False, the column names are x0, x1, ...
    lists: Mapping[str, list[str]] = {}  # the columns that each list column has become
    sparse: Any = None  # the points, if they are a sparse matrix; `frame` then has the rest
    left_out: Sequence[str] = ()  # the file's other columns, which were dropped or not needed
    parsed_with: str | None = "."  # the decimal mark of its numbers, as in find_readings
    shown_mark: str | None = None  # the same, if some cell of a text file leaves no doubt of it

    def find(self, typed: Names, key: str) -> list[str]:
        """Return the columns that the option `key` names, but for any that were left out.

        A list column stands for all its entries.
        """
        columns = dict.fromkeys(self.frame.columns.tolist())
        names = dict.fromkeys([*self.lists, *columns, *self.left_out])
        found = [find_name(names, wanted, option(key)) for wanted in listed(typed)]
        return [own for name in found for own in self.lists.get(name, [name]) if own in columns]

    def find_one(self, typed: str | None, key: str) -> str | None:
        if len(found := self.find(typed, key)) > 1:
            raise ValueError(f"{option(key)} must name one column; got {len(found)}")
        return found[0] if found else None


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


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name the file in any error that its content causes."""
    try:
        yield
    except (ValueError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        kind = ColumnsError if isinstance(error, ColumnsError) else ValueError
        raise kind(f"cannot read {path}: {str(error).strip()}") from None


def find_name(names: Iterable[str], wanted: str, asker: str, kind: str = "columns") -> str:
    """Return the name that equals `wanted`, or the only one that differs just in case or spaces.

    `asker` and `kind` word the error: who asked for the name, and what the names are of.
    """
    if wanted in names:
        return wanted
    alike = [name for name in names if plain(name) == plain(wanted)]
    if len(alike) != 1:
        others = alike or list(names)
        shown = ", ".join(map(repr, others[:20])) + (", ..." if len(others) > 20 else "")
        raise ValueError(f"{asker} names {wanted!r}, but the {kind} are {shown}")
    return alike[0]


def matching(names: Iterable[str], typed: Iterable[str]) -> dict[str, str]:
    """Map each of the names that is among the typed ones, in any case, to how it was typed."""
    exact, own = set(typed), dict.fromkeys(names)
    loose = {plain(name): name for name in exact if name not in own}
    found = {name: name if name in exact else loose.get(plain(name)) for name in own}
    return {name: spelling for name, spelling in found.items() if spelling is not None}


def plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def listed(typed: Names) -> list[str]:
    if typed is None:
        return []
    return list(map(str, typed if pd.api.types.is_list_like(typed) else [typed]))


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats of a name as pandas does: a, a.1, a.2."""
    given, result = list(names), []
    taken, repeats = set(given), Counter[str]()
    for name in given:
        own = name
        while repeats[name] and own in taken:
            own = f"{name}.{repeats[name]}"
            repeats[name] += own in taken
        repeats[name] += 1
        taken.add(own)
        result.append(own)
    return result


def as_classes(column: pd.Series) -> pd.Series:
    """Return a column of classes as text, with null where a row has none."""
    text = column.astype("string").str.strip().str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    classes = text.mask(text.str.lower().isin(NO_CATEGORY))
    if marks := ", ".join(filter(None, text[classes.isna()].dropna().unique())):
        notify(f"in column {column.name!r}, {marks} is taken as no class")
    if classes.isna().all():
        raise ValueError(
            f"column {column.name!r} has no values, so it cannot be {option('classes')}"
        )
    return classes


def chosen_columns(decoded: Decoded, columns: Names, apart: list[str | None]) -> list[str]:
    """Return the columns that the user names, or else all but the row labels and those `apart`."""
    names = [name for name in decoded.frame if name not in (decoded.row_labels, *apart)]
    if not (names := names if columns is None else decoded.find(columns, "columns")):
        raise ValueError("no column is left to cluster")
    return list(dict.fromkeys(names))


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
    if not len(table):
        raise ValueError("it has no rows")
    table.index = pd.RangeIndex(len(table), name="row")
    return table
