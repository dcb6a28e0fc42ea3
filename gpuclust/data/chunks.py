"""Read a large file a piece at a time. Its first piece decides what each column is."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.arrays import as_cells, mapped
from gpuclust.data.columns import Tested
from gpuclust.data.parquet import PARQUET, read_parquet
from gpuclust.data.table import Cells, Choice, Dataset, Names, as_dataset
from gpuclust.distributed.clients import import_extra
from gpuclust.options import names_keys, naming_keys, option
from gpuclust.tables.frames import ColumnsError
from gpuclust.validation import check_choice

PIECE_ENTRIES = 2**22  # A piece is larger only where a row group, or a chunk of Zarr's, is.
_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")


@dataclass(frozen=True)
class Piece:
    file: Path
    rows: range  # among those of the file
    width: int
    groups: range | None = None  # of a Parquet file
    first: int = 0  # counts the rows of all the earlier pieces


def pieces_of(path: Path) -> list[Piece]:
    """Cut a Parquet file, a folder of them, an .npy file or a Zarr array, by its metadata alone."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    with _reading(path):
        if path.suffix.lower() == ".npy" or any((path / mark).exists() for mark in _ZARR_MARKS):
            pieces = _array_pieces(path)
        else:
            pieces = [piece for file in _parquet_files(path) for piece in _parquet_pieces(file)]
        if not pieces:
            raise ValueError("it has no rows")
    firsts = accumulate((len(piece.rows) for piece in pieces), initial=0)
    return [replace(piece, first=first) for piece, first in zip(pieces, firsts, strict=False)]


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = ColumnsError if isinstance(error, ColumnsError) else ValueError
        raise kind(f"cannot read {path}: {str(error).strip()}") from None


def _open_array(path: Path) -> Any:
    if path.is_file():
        return mapped(path, "r")
    array = import_extra("zarr", "a Zarr array").open(str(path), mode="r")
    if not hasattr(array, "shape"):
        raise ValueError(f"it is a Zarr group; name one of its folders: {sorted(array)}")
    return array


def _array_pieces(path: Path) -> list[Piece]:
    array = _open_array(path)
    if not array.shape:
        raise ValueError("it holds a single value, not a matrix of numbers")
    width, stored = math.prod(array.shape[1:]), getattr(array, "chunks", [1])[0]
    step, n = max(PIECE_ENTRIES // (stored * max(width, 1)), 1) * stored, array.shape[0]
    return [Piece(path, range(first, min(first + step, n)), width) for first in range(0, n, step)]


def _parquet_files(path: Path) -> list[Path]:
    if path.is_file() and path.suffix.lower() in PARQUET:
        return [path]
    # Spark, Dask and notebooks keep their own files under names that start with _ or a point.
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in PARQUET
        and file.is_file()
        and not any(name.startswith(("_", ".")) for name in file.relative_to(path).parts)
    ]
    if not found:
        raise ValueError("it is not Parquet, a folder of Parquet files, .npy or a Zarr array")
    folders = found[0].relative_to(path).parts[:-1]
    if keys := [name.partition("=")[0] for name in folders if "=" in name]:
        warnings.warn(
            f"the columns {keys} are only in folders' names, and are not read", stacklevel=1
        )
    in_order = import_extra("dask.utils", "reading in chunks").natural_sort_key
    return sorted(found, key=lambda file: in_order(str(file)))


def _parquet_pieces(file: Path) -> Iterator[Piece]:
    import pyarrow.parquet  # slow to import

    layout = pyarrow.parquet.read_metadata(file)
    first_group = first_row = end = n_values = 0
    for number in range(layout.num_row_groups):
        group = layout.row_group(number)
        end += group.num_rows
        n_values += sum(group.column(at).num_values for at in range(layout.num_columns))
        if end > first_row and (n_values >= PIECE_ENTRIES or number == layout.num_row_groups - 1):
            rows = range(first_row, end)
            yield Piece(file, rows, n_values // len(rows), range(first_group, number + 1))
            first_group, first_row, n_values = number + 1, end, 0


def _cells(piece: Piece, unwanted: list[str] | None = None) -> Cells:
    if piece.groups is None:
        cells = as_cells(np.array(_open_array(piece.file)[piece.rows.start : piece.rows.stop]))
    else:
        cells = read_parquet(piece.file, piece.groups, unwanted)
    cells.values.index += piece.rows.start
    return cells


class PieceReader:
    """Reads every piece with the columns, the categories and the ids that the first one has."""

    def __init__(self, first: Piece, choice: Choice) -> None:
        self._drops, self._names_keys = choice.missing == "drop", names_keys()
        with _reading(
            f"the first {len(first.rows):,} rows of {first.file}, which decide the columns"
        ):
            cells, columns = _cells(first), choice.columns
            if callable(columns):
                columns = columns(list(cells.values.columns) if cells.has_header else [])
            missing = "error" if choice.missing == "error" else "keep"
            choice = choice._replace(columns=columns, missing=missing)
            points, ids, *_ = as_dataset(cells, choice)
        self.template = points.iloc[:0].copy()
        if not isinstance(columns, Tested):
            # Under `Tested`, a column may have no value in one piece, and keeps its kind.
            columns = Tested(list(points), {}, is_of_tree=False)
        self._choice = choice._replace(
            columns=columns,
            drop=(),
            id=None if ids is None else ids.name,
            categorical=[name for name, dtype in points.dtypes.items() if dtype.kind not in "fiub"],
            find_id=False,
        )
        self._unwanted = [name for name in cells.values if name not in points]

    def dataset(self, piece: Piece) -> Dataset:
        return self._read(piece, self._choice, None)

    def points(self, piece: Piece) -> pd.DataFrame:
        """Return the points alone, which spares the reading of the other columns."""
        return self._read(piece, self._choice._replace(id=None), self._unwanted).points

    def _read(self, piece: Piece, choice: Choice, unwanted: list[str] | None) -> Dataset:
        with _reading(piece.file), naming_keys(self._names_keys):
            cells = _cells(piece, unwanted)._replace(row_labels=None)
            if lacking := [name for name in self.template if name not in cells.values]:
                raise ValueError(f"it lacks the columns {lacking}, which the first file has")
            data = as_dataset(cells, choice)
        data.points.index += piece.first
        if not self._drops:
            return data
        kept = data.points.notna().all(axis="columns").to_numpy()
        return data._replace(points=data.points[kept], kept=kept)


def lazy_points(pieces: list[Piece], reader: PieceReader) -> Any:
    frames = import_extra("dask.dataframe", "reading in chunks")
    return frames.from_map(reader.points, pieces, meta=reader.template, enforce_metadata=False)


def read_chunks(
    path: str | Path,
    *,
    columns: Names = None,
    drop: Names = (),
    categorical: Names = None,
    missing: str = "keep",
) -> Any:
    """Open a table that may not fit in memory, for `ExplainableClustering`.

    Parameters
    ----------
    path : str or Path
        A Parquet file, a folder of them, an .npy file or a Zarr array. A cluster's workers must
        find it at the same path.
    columns, drop, categorical : str, list of str or None
        As in read_dataset. Categories are told apart letter for letter.
    missing : "keep", "drop" or "error"
        Whether a missing value stays NaN for the model to fill, drops its row, or is an error.

    Returns
    -------
    dask.dataframe.DataFrame
        The points, as floats and text, indexed by their row numbers. Its partitions are read only
        when they are needed.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> import gpuclust
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(file := pathlib.Path(folder, "points.npy"), np.eye(3))
    ...     gpuclust.data.read_chunks(file, drop="x1").compute().shape
    (3, 2)
    """
    check_choice(option("missing"), missing, ("error", "drop", "keep"))
    pieces = pieces_of(Path(path).expanduser().absolute())
    choice = Choice(columns, drop, None, None, categorical, missing, None, find_id=False)
    return lazy_points(pieces, PieceReader(pieces[0], choice))
