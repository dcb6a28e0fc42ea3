"""The entry points for reading a user's file, which choose a reader by the file's ending."""

import csv
import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from gpuclust.data.arrays import read_npy, read_npz
from gpuclust.data.cells import THOUSANDS
from gpuclust.data.parquet import PARQUET, read_parquet
from gpuclust.data.sheets import read_xlsx
from gpuclust.data.table import MISSING_POLICIES, Choice, Dataset, Names, as_dataset
from gpuclust.data.text import read_text_file
from gpuclust.data.transposing import transposed
from gpuclust.options import option
from gpuclust.tables.frames import ColumnsError
from gpuclust.validation import check_choice

_PICKLES = (".pkl", ".pickle", ".joblib", ".pt")
_UNSUPPORTED = (".xls", ".ods", ".json", ".zip", ".h5", ".hdf5", ".feather", ".mat")
_OTHER_COMPRESSIONS = (".bz2", ".xz", ".zst")
_READ_ERRORS = (
    ValueError,
    EOFError,
    csv.Error,
    gzip.BadGzipFile,
    zlib.error,
    pd.errors.ParserWarning,
)
_FORMATS = "CSV, TSV, Parquet, xlsx, .npy or .npz"


def read_dataset(
    path: str | Path,
    *,
    columns: Names | Callable[[list[str]], Names] = None,
    drop: Names = (),
    id: str | None = None,
    classes: str | None = None,
    categorical: Names = None,
    missing: str = "error",
    find_id: bool = False,
    transpose: bool = False,
    sheet: str | None = None,
    array: str | None = None,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    totals: bool | None = None,
) -> Dataset:
    """Read a file's columns of numbers and of categories, together with any ids and true classes.

    Columns are named in any letter case, and those with no name are called x0, x1, ... The layout
    of a text file or a sheet is worked out from its first lines, unless the last six options set
    it. docs/files.md has the details.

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
        Columns to read as categories, besides those of text.
    missing : "error", "drop", "mean", "median" or "keep"
        Whether a missing value is an error, drops its row, gets its column's mean or median (or
        its commonest category), or stays NaN for a model that stores its own fill values.
    find_id : bool
        Whether to take as the ids a first column of distinct text, or a column called id.
    transpose : bool
        Whether the file has a row for each feature, and a column for each point.
    sheet : str or None
        The sheet to read, if an xlsx file has several.
    array : str or None
        The array to read, if an npz file has several matrices.
    encoding : str
        The encoding of a text file. The default is UTF-8, with or without a byte-order mark.
    separator : "comma", "semicolon", "tab", "bar", "space" or None
        What separates the cells of a text file.
    decimal : "point", "comma" or None
        The decimal mark.
    thousands : "comma", "point", "space", "apostrophe" or None
        What separates the thousands, as in 2,239.
    header : bool or None
        Whether the first row of the table holds the column names.
    skip : int or None
        The number of lines above the table.
    totals : bool or None
        Whether the last row holds totals, and so is left out.

    Returns
    -------
    Dataset
        Its `points` are a DataFrame of floats and text, or the sparse matrix of an npz file.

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
    check_choice(option("missing"), missing, MISSING_POLICIES)
    for key, value in (("header", header), ("totals", totals), ("transpose", transpose)):
        if value is not None and not isinstance(value, bool):
            raise ValueError(f"{option(key)} must be true or false; got {value!r}")
    if skip is not None and (type(skip) is not int or skip < 0):
        raise ValueError(f"{option('skip')} must be a number of lines; got {skip!r}")
    thousands, decimal = _marks(thousands, decimal)
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(
            f"{str(path)!r} is a folder, which is read only for a tree; save the table as one file"
        )
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    suffix = file.suffix.lower()
    verbatim = {str(name).strip().casefold() for name in (id, classes) if name is not None}
    layout: Any = {"separator": separator, "decimal": decimal, "header": header, "skip": skip}
    as_text = [categorical] if isinstance(categorical, str) else categorical or ()
    layout |= {"totals": totals, "verbatim": verbatim | {str(name).casefold() for name in as_text}}
    layout["verbatim"] |= {"id"} if find_id else set()
    try:
        if suffix in _PICKLES:
            raise ValueError(f"a pickle can run code, so none is loaded; save it as {_FORMATS}")
        if suffix in _UNSUPPORTED:
            raise ValueError(f"{suffix} files are not supported; save it as {_FORMATS}")
        if suffix in _OTHER_COMPRESSIONS:
            raise ValueError(f"{suffix} files are not supported; unpack it, or use gzip")
        if suffix in PARQUET:
            cells = read_parquet(file)
        elif suffix in (".xlsx", ".xlsm"):
            cells = read_xlsx(file, sheet, **layout)
        elif suffix == ".npy":
            cells = read_npy(file)
        elif suffix == ".npz":
            cells = read_npz(file, array, verbatim)
        else:
            cells = read_text_file(file, encoding, **layout)
        if transpose:
            cells, drop, id = transposed(cells, drop, id)
        header_of = cells.values if cells.sparse is None else cells.sparse
        chosen = (
            columns(list(header_of.columns) if cells.has_header else [])
            if callable(columns)
            else columns
        )
        return as_dataset(
            cells, Choice(chosen, drop, id, classes, categorical, missing, thousands, find_id)
        )
    except _READ_ERRORS as error:
        kind = ColumnsError if isinstance(error, ColumnsError) else ValueError
        raise kind(f"cannot read {path}: {str(error).strip()}") from None


def _marks(thousands: str | None, decimal: str | None) -> tuple[str | None, str | None]:
    """Return the name of the thousands separator, and the decimal mark that it implies."""
    if thousands is None:
        return None, decimal
    thousands = {mark: name for name, mark in THOUSANDS.items()}.get(thousands, thousands)
    check_choice(option("thousands"), thousands, THOUSANDS)
    if decimal in (thousands, THOUSANDS[thousands]):
        raise ValueError(f"{option('thousands')} and {option('decimal')} must differ")
    return thousands, decimal or {"comma": "point", "point": "comma"}.get(thousands)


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
