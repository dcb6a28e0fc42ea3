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
    table, labels = pd.read_parquet(file), None
    if table.index.name is not None or not isinstance(table.index, pd.RangeIndex):
        names = [ROW_LABELS if name is None else name for name in table.index.names]
        saved = table.index.to_flat_index()
        labels = ", ".join(map(str, names))
        table = table if labels in table else table.assign(**{labels: saved})
    return Cells(_numbered(table.rename(columns=str)), row_labels=labels)


def read_xlsx(file: Path, sheet: str | None, **options: Any) -> Cells:
    """As text, so that titles and headers follow the one set of rules."""
    import openpyxl  # slow to import

    with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:  # about styles
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, OSError):
            raise ValueError("it is not an xlsx workbook") from None
        for page in book.worksheets:
            page.reset_dimensions()  # some programs store too small a size, which would lose rows
        filled = [page.title for page in book.worksheets if _has_values(page)]
        text = io.StringIO()
        csv.writer(text).writerows(book[_choose("sheet", filled, sheet)].values)
    options |= {"separator": "comma"}
    return read_text(lambda: io.StringIO(text.getvalue(), newline=None), "row", **options)


def _has_values(page: Any) -> bool:
    return any(cell is not None for row in page.values for cell in row)


def read_npy(file: Path) -> Cells:
    # Copy on write, since loops would be compiled a second time for a read-only array.
    return Cells(_as_table(np.lib.format.open_memmap(file, mode="c")))


def read_npz(file: Path, array: str | None, verbatim: Collection[str]) -> Cells:
    """The only matrix or the one named, with the arrays named in `verbatim` as further columns."""
    try:
        with np.lib.npyio.NpzFile(file.open("rb"), own_fid=True, allow_pickle=False) as archive:
            beside = [name for name in archive if name.casefold() in verbatim]
            names = [name for name in archive if name not in beside]
            if array is None:
                names = [name for name in names if archive[name].ndim == 2] or names
            table = _as_table(archive[_choose("array", names, array)])
            return Cells(table.assign(**{name: archive[name] for name in beside}))
    except zipfile.BadZipFile:
        raise ValueError("it is not an npz archive") from None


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
