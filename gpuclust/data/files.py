"""Users' files as points: the columns to use, and the cells that are no numbers."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gpuclust.data.layout import MISSING
from gpuclust.data.text import read_text

_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".parquet", ".npz", ".pkl", ".pickle", ".json", ".zip")


def read_points(
    path: str | Path,
    *,
    columns: Sequence[str] | str | None = None,
    drop: Sequence[str] | str = (),
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
) -> pd.DataFrame:
    """The numbers in a .npy file or in delimited text, which may be gzipped.

    docs/command.md describes the options. Columns with no name are called x0, x1, ...
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    try:
        if file.suffix.lower() in _UNSUPPORTED:
            raise ValueError(f"{file.suffix} files are not supported; save it as CSV or .npy")
        if file.suffix.lower() == ".npy":
            table, mark = _read_array(file), "."
        else:
            options = {"separator": separator, "decimal": decimal, "header": header, "skip": skip}
            cells, layout = read_text(file, encoding, **options)
            table, mark = _name_columns(cells, layout.names).rename_axis("line"), layout.decimal
        chosen = _choose_columns(list(table.columns), columns, drop)
        return pd.DataFrame({name: _numbers(table[name], mark) for name in chosen})
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {str(error).strip()}") from None


def _read_array(file: Path) -> pd.DataFrame:
    array = np.lib.format.open_memmap(file, mode="r")  # refuses pickles
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "fiub":
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not a matrix of numbers")
    return pd.DataFrame(array).add_prefix("x").rename_axis("row")


def _name_columns(cells: pd.DataFrame, header: list[str] | None) -> pd.DataFrame:
    given = dict(enumerate(header or []))
    # A separator at the start or the end of each line makes a column of nothing.
    cells = cells[[column for column in cells if given.get(column) or cells[column].notna().any()]]
    if header and cells.columns[-1] >= len(header):
        line = cells[cells.columns[-1]].first_valid_index()
        raise ValueError(f"line {line} has more cells than the header's {len(header)}")
    if header and cells.shape[1] > 1 and not header[0] and 0 in cells and _are_labels(cells[0]):
        warnings.warn("the first column has no name, so it is taken as row labels", stacklevel=3)
        cells = cells.drop(columns=0)
    names = [given.get(column) or f"x{place}" for place, column in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are called {name!r}; give each a name of its own")
    return cells.set_axis(names, axis="columns")


def _are_labels(column: pd.Series) -> bool:
    return column.is_unique and (column.dtype.kind != "f" or bool((column % 1 == 0).all()))


def _choose_columns(
    names: list[str], columns: Sequence[str] | str | None, drop: Sequence[str] | str
) -> list[str]:
    dropped = _look_up(names, drop, "drop")
    wanted = names if columns is None else _look_up(names, columns, "columns")
    chosen = [name for name in dict.fromkeys(wanted) if name not in dropped]
    if not chosen:
        raise ValueError("data.columns and data.drop leave no column")
    return chosen


def _look_up(names: list[str], typed: Sequence[str] | str | None, option: str) -> list[str]:
    found = []
    for wanted in map(str, typed if isinstance(typed, list | tuple) else [typed] * bool(typed)):
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if wanted not in names and len(alike) != 1:
            shown = ", ".join(map(repr, alike or names[:20])) + ", ..." * (len(names) > 20)
            raise ValueError(f"data.{option} names {wanted!r}, but the columns are {shown}")
        found.append(wanted if wanted in names else alike[0])
    return found


def _numbers(column: pd.Series, decimal: str) -> np.ndarray:
    values = column
    if column.dtype.kind not in "fiub":
        text = column.astype(str).str.strip().str.lower().replace({"true": "1", "false": "0"})
        if decimal == ",":
            text = text.str.translate(str.maketrans(",.", ".,"))
        values = pd.to_numeric(text, errors="coerce")
    numbers = values.to_numpy(np.float32 if values.dtype == np.float32 else np.float64)
    bad = ~np.isfinite(numbers)
    if not bad.any():
        return numbers
    cell, place = column.iloc[bad.argmax()], f"{column.index.name} {column.index[bad.argmax()]}"
    is_missing = pd.isna(cell) or str(cell).strip().lower() in MISSING
    problem = "has no value" if is_missing else f"holds {str(cell)[:40]!r}, not a finite number"
    name = str(column.name)
    typed = f"data.drop={name}" if name.isidentifier() and name.isascii() else "data.drop"
    raise ValueError(
        f"{place}, column {name!r} {problem}; mend it, or leave the column out with {typed}"
    )
