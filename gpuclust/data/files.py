"""Users' files as points."""

import csv
import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from gpuclust.data.arrays import read_npy, read_npz
from gpuclust.data.parquet import read_parquet
from gpuclust.data.sheets import read_xlsx
from gpuclust.data.table import REMEDIES, Dataset, Names, as_dataset
from gpuclust.data.text import read_text_file
from gpuclust.validation import check_choice

_PICKLES = (".pkl", ".pickle", ".joblib", ".pt")
_UNSUPPORTED = (".xls", ".ods", ".json", ".zip", ".h5", ".hdf5", ".feather", ".mat")
_OTHER_COMPRESSIONS = (".bz2", ".xz", ".zst")
_FAULTS = (ValueError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error, pd.errors.ParserWarning)
_FORMATS = "CSV, TSV, Parquet, xlsx, .npy or .npz"


def read_dataset(
    path: str | Path,
    *,
    columns: Names | Callable[[list[str]], Names] = None,
    drop: Names = (),
    id: str | None = None,
    classes: str | None = None,
    missing: str = "error",
    sheet: str | None = None,
    array: str | None = None,
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    totals: bool | None = None,
) -> Dataset:
    """A file's numbers, with its column of ids and its column of true classes.

    docs/files.md describes the formats and the options. Columns with no name are called x0, x1, ...
    `columns` may be a function of the names that the file gives, which may be none.
    """
    check_choice("data.missing", missing, REMEDIES)
    for key, value in (("header", header), ("totals", totals)):
        if value is not None and not isinstance(value, bool):
            raise ValueError(f"data.{key} must be true or false; got {value!r}")
    if skip is not None and (type(skip) is not int or skip < 0):
        raise ValueError(f"data.skip must be a number of lines; got {skip!r}")
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"{str(path)!r} is a folder; save the table as one file")
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    suffix = file.suffix.lower()
    verbatim = {str(name).strip().casefold() for name in (id, classes) if name is not None}
    layout: Any = {"separator": separator, "decimal": decimal, "header": header, "skip": skip}
    layout |= {"totals": totals, "verbatim": verbatim}
    try:
        if suffix in _PICKLES:
            raise ValueError(f"a pickle can run code, so none is loaded; save it as {_FORMATS}")
        if suffix in _UNSUPPORTED:
            raise ValueError(f"{suffix} files are not supported; save it as {_FORMATS}")
        if suffix in _OTHER_COMPRESSIONS:
            raise ValueError(f"{suffix} files are not supported; unpack it, or use gzip")
        if suffix in (".parquet", ".pq"):
            cells = read_parquet(file)
        elif suffix in (".xlsx", ".xlsm"):
            cells = read_xlsx(file, sheet, **layout)
        elif suffix == ".npy":
            cells = read_npy(file)
        elif suffix == ".npz":
            cells = read_npz(file, array, verbatim)
        else:
            cells = read_text_file(file, encoding, **layout)
        chosen = (
            columns(list(cells.values.columns) * cells.has_header) if callable(columns) else columns
        )
        return as_dataset(cells, chosen, drop, id, classes, missing)
    except _FAULTS as error:
        raise ValueError(f"cannot read {path}: {str(error).strip()}") from None


def read_points(path: str | Path, **options: Any) -> pd.DataFrame:
    """The numbers alone. The options are those of read_dataset."""
    return read_dataset(path, **options).points
