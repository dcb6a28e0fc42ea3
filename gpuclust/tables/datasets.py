"""Read a file as points, ids and classes. These are public as names of gpuclust.data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.files import decode
from gpuclust.data.layout import Options
from gpuclust.data.readings import NO_CATEGORY
from gpuclust.data.table import (
    Dataset,
    Names,
    as_classes,
    chosen_columns,
    listed,
    plain,
    reading,
)
from gpuclust.options import option
from gpuclust.tables import preparation
from gpuclust.validation import check_choice


def read_dataset(
    path: str | Path,
    *,
    columns: Names | Callable[[list[str]], Names] = None,
    drop: Names = (),
    id: str | None = None,
    classes: str | None = None,
    categorical: Names = None,
    missing: str = "keep",
    find_id: bool = False,
    transpose: bool = False,
    sheet: str | None = None,
    array: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    day_first: bool | None = None,
    header: int | None = None,
    skip: int | None = None,
    totals: bool | None = None,
) -> Dataset:
    """Read a file as a table, together with any ids and true classes.

    Columns are named in any letter case, and those with no name are called x0, x1, ... The layout
    of a text file or a sheet is worked out from its first lines, unless the last eight options set
    it. docs/reference/files.md has the details.

    Parameters
    ----------
    path : str or Path
        A Parquet, xlsx, .npy or .npz file, or delimited text such as CSV, which may be gzipped.
    columns : str, list of str, callable or None
        The columns to cluster. None takes all but those of `drop`, `id` and `classes`. A callable
        chooses them from the file's column names, which are an empty list if it has no header.
    drop : str or list of str
        The columns to leave out.
    id : str or None
        The column that identifies the rows. It is kept as text, so 007 stays 007.
    classes : str or None
        The column of true classes.
    categorical : str, list of str or None
        Columns to return as pandas Categoricals, which a model takes as categories.
    missing : "keep", "error", "drop", "mean" or "median"
        Whether a missing value stays for the model to fill, is an error, drops its row, or gets
        its column's mean or median (or its commonest category).
    find_id : bool
        Whether to take out the columns that a model would take as ids, and return the first.
    transpose : bool
        Whether the file has a row for each feature, and a column for each point.
    sheet, array : str or None
        What to read, if an xlsx file has several tables, or an npz file several matrices.
    encoding : str or None
        The encoding of a text file. None tells UTF-8, UTF-16 and Windows-1252 apart.
    separator, decimal, thousands : str or None
        What separates the cells, the decimals and the thousands, such as "comma" or "space".
    day_first : bool or None
        Whether 01/02/2024 is the first of February.
    header, skip : int or None
        The number of rows of column names, and of lines above the table.
    totals : bool or None
        Whether the last row holds totals, and so is left out.

    Returns
    -------
    Dataset
        Its `points` are a DataFrame of numbers, flags, dates and text, or an npz's sparse matrix.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gpuclust
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "parts.csv")
    ...     with file.open("w") as out:
    ...         print("code;width;kind", "007;1,5;bolt", "008;2,5;nut", sep="\\n", file=out)
    ...     found = gpuclust.data.read_dataset(file, id="code", classes="kind")
    >>> found.points
       width
    0    1.5
    1    2.5
    >>> list(found.ids), list(found.classes)
    (['007', '008'], ['bolt', 'nut'])
    """
    check_choice(option("missing"), missing, ("keep", "error", "drop", "mean", "median"))
    apart = listed(id) + listed(classes)
    layout = sheet, array, encoding, separator, decimal, thousands, day_first, header, skip, totals
    decoded = decode(
        path,
        drop=[name for name in listed(drop) if plain(name) not in map(plain, apart)],
        columns=None if callable(columns) else columns,
        as_text=apart + listed(categorical),
        transpose=transpose,
        id=id,
        **Options(*layout)._asdict(),
    )
    frame, points, kept = decoded.frame, decoded.sparse, None
    with reading(path):
        id = decoded.find_one(id, "id") or decoded.row_labels
        classes = decoded.find_one(classes, "classes")
        if points is None:
            if callable(columns):
                columns = columns(list(frame.columns) if decoded.has_header else [])
            names = chosen_columns(decoded, columns, [id, classes])
            # Before pandas 3, selecting the columns would copy a mapped file.
            points = frame.copy(deep=False) if names == list(frame) else frame[names]
            named = [name for name in decoded.find(categorical, "categorical") if name in points]
            if find_id and columns is None and (ids := _prepare(points, named).schema.ids):
                id, points = id or ids[0], points.drop(columns=list(ids))
            if missing != "keep":
                points, kept = _without_gaps(points, named, missing)
            points = points.astype(dict.fromkeys(named, "category")) if named else points
            points.index = pd.RangeIndex(len(points))
        elif columns is not None or drop or categorical:
            keys = map(option, ("columns", "drop", "categorical"))
            raise ValueError("a sparse matrix is read whole, without {}, {} or {}".format(*keys))
        written = None if id is None else frame[id].astype("string")
        return Dataset(
            points, written, None if classes is None else as_classes(frame[classes]), kept
        )


def _prepare(points: pd.DataFrame, categorical: list[str], missing: str = "auto") -> Any:
    options = preparation.TableOptions(scale="none", missing=missing, categorical=categorical)
    return preparation.prepare(points, options, is_quiet=True, always=True)


def _without_gaps(
    points: pd.DataFrame, categorical: list[str], missing: str
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Fill or drop as a model would. Also return the rows that are kept, unless all are."""
    table = _prepare(points, categorical, missing)
    if missing == "drop":
        kept = None if table.is_left_out is None else ~table.is_left_out
        return (points, None) if kept is None else (points[kept], kept)
    points = points.copy()
    for own in table.schema.columns:
        if own.is_used and own.fill is not None:
            column = points[own.name]
            if column.dtype.kind == "O" and own.name not in categorical:
                column = column.mask(column.astype(str).str.strip().str.lower().isin(NO_CATEGORY))
            if column.hasnans:
                column = column.astype(float) if column.dtype.kind in "iub" else column
                is_date = column.dtype.kind == "M"
                fill = pd.Timestamp(own.fill, unit="s") if is_date else own.fill
                points[own.name] = column.fillna(fill)
    return points, None


def read_points(path: str | Path, **options: Any) -> pd.DataFrame:
    """Read a file's columns as a DataFrame.

    Parameters
    ----------
    path : str or Path
        A Parquet, xlsx, .npy or .npz file, or delimited text such as CSV, which may be gzipped.
    **options
        Any keyword argument of read_dataset.

    Returns
    -------
    DataFrame of shape (n_samples, n_features)

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gpuclust
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "iris.csv")
    ...     gpuclust.data.iris().to_csv(file, index=False)
    ...     gpuclust.data.read_points(file, drop="sepal width (cm)").shape
    (150, 3)
    """
    return read_dataset(path, **options).points
