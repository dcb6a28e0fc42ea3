"""Tables in Parquet, xlsx and NumPy's files. None of these readers loads a pickle."""

import csv
import io
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.table import ROW_LABELS, Cells, find_name
from gpuclust.data.text import read_text


def read_parquet(file: Path) -> Cells:
    import pyarrow.parquet  # slow to import

    # Whole numbers with a gap would otherwise become floats, which long ids do not survive.
    table, labels = pyarrow.parquet.read_table(file).to_pandas(integer_object_nulls=True), None
    has_header = not isinstance(table.columns, pd.RangeIndex)
    table.columns = [_joined(name) if has_header else f"x{name}" for name in table.columns]
    if table.index.name is not None or not isinstance(table.index, pd.RangeIndex):
        labels = _joined(tuple(ROW_LABELS if name is None else name for name in table.index.names))
        if labels not in table:
            table[labels] = table.index.map(_joined)
    return Cells(_numbered(table), row_labels=labels, has_header=has_header)


def _joined(label: Any) -> str:
    """The levels of a MultiIndex as one text."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def read_xlsx(file: Path, sheet: str | None, **options: Any) -> Cells:
    """As text, so that titles and headers follow the one set of rules."""
    import openpyxl  # slow to import

    text = io.StringIO()
    try:
        with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:  # about styles
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # some programs store too small a size, which loses rows
            filled = [page.title for page in book.worksheets if _has_values(page)]
            csv.writer(text).writerows(book[_choose("sheet", filled, sheet)].values)
    except (zipfile.BadZipFile, KeyError, SyntaxError):  # the last is XML's
        raise ValueError("it is damaged, or not an xlsx workbook") from None
    options |= {"separator": "comma"}
    return read_text(lambda: io.StringIO(text.getvalue(), newline=None), "row", **options)


def _has_values(page: Any) -> bool:
    return any(cell is not None for row in page.values for cell in row)


def read_npy(file: Path) -> Cells:
    # Copy on write, since loops would be compiled a second time for a read-only array.
    try:
        array = np.lib.format.open_memmap(file, mode="c")
    except ValueError as error:
        raise ValueError(f"it is cut short, or not an array of numbers ({error})") from None
    return Cells(_as_table(array), has_header=array.dtype.names is not None)


def read_npz(file: Path, array: str | None, verbatim: Collection[str]) -> Cells:
    """The only matrix or the one named, with the arrays named in `verbatim` as further columns."""
    try:
        with np.lib.npyio.NpzFile(file.open("rb"), own_fid=True, allow_pickle=False) as archive:
            beside = [name for name in archive if name.casefold() in verbatim]
            names = [name for name in archive if name not in beside]
            if array is None:
                names = [name for name in names if _is_matrix(archive, name)] or names
            values = archive[_choose("array", names, array)]
            table = _as_table(values)
            for name in beside:
                if (column := archive[name]).shape != (len(table),):
                    raise ValueError(
                        f"array {name!r} has shape {column.shape}, not ({len(table)},)"
                    )
                table[name] = column
            return Cells(table, has_header=values.dtype.names is not None)
    except zipfile.BadZipFile:
        raise ValueError("it is not an npz archive") from None


def _is_matrix(archive: Any, name: str) -> bool:
    try:
        return archive[name].ndim == 2
    except ValueError:  # it holds a pickle
        return False


def _choose(option: str, names: list[str], wanted: str | None) -> str:
    if not names:
        raise ValueError("it has no rows")
    if wanted is not None:
        return find_name(names, str(wanted), f"data.{option}", f"{option}s")
    if len(names) > 1:
        shown = ", ".join(map(repr, names))
        raise ValueError(f"it has the {option}s {shown}; choose one with data.{option}")
    return names[0]


def _as_table(array: np.ndarray) -> pd.DataFrame:
    is_records = array.dtype.names is not None and array.ndim == 1
    if not (is_records or (array.ndim in (1, 2) and array.dtype.kind in "fiub")):
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not a matrix of numbers")
    table = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
    if not is_records:
        table.columns = [f"x{place}" for place in table]
    return _numbered(table)


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    if not table.size:
        raise ValueError("it has no rows")
    table.index = pd.RangeIndex(len(table), name="row")
    return table
