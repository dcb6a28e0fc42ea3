"""Read a large file a piece at a time. Its first piece decides what each column is."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from gpuclust.data.arrays import as_decoded, mapped
from gpuclust.data.parquet import PARQUET, read_parquet
from gpuclust.data.readings import TEXT, ColumnsError, Reading, noted, place
from gpuclust.data.table import Decoded, Names, chosen_columns, reading
from gpuclust.data.values import Wanted, converted, find_column_readings, selected, typed
from gpuclust.distributed.clients import import_extra
from gpuclust.options import names_keys, naming_keys, option
from gpuclust.validation import check_choice

PIECE_ENTRIES = 2**22  # A piece is larger only where a row group, or a chunk of Zarr's, is.
_HIVES_NULL = "__HIVE_DEFAULT_PARTITION__"
_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")


@dataclass(frozen=True)
class Piece:
    file: Path
    rows: range  # among those of the file
    width: int
    groups: range | None = None  # of a Parquet file
    first: int = 0  # counts the rows of all the earlier pieces
    partition: tuple[tuple[str, str], ...] = ()  # the values in Hive's folders, as in year=2024


def pieces_of(path: Path) -> list[Piece]:
    """Cut a Parquet file, a folder of them, an .npy file or a Zarr array, by its metadata alone."""
    if not path.exists():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    with reading(path):
        if path.suffix.lower() == ".npy" or any((path / mark).exists() for mark in _ZARR_MARKS):
            pieces = _array_pieces(path)
        else:
            pieces = [own for file in _parquet_files(path) for own in _parquet_pieces(file, path)]
        if not pieces:
            raise ValueError("it has no rows")
    firsts = accumulate((len(piece.rows) for piece in pieces), initial=0)
    return [replace(piece, first=first) for piece, first in zip(pieces, firsts, strict=False)]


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
    # With its numbers padded, part.10 comes after part.9.
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _parquet_pieces(file: Path, folder: Path) -> Iterator[Piece]:
    import pyarrow.parquet  # slow to import

    layout = pyarrow.parquet.read_metadata(file)
    pairs = (unquote(name).partition("=") for name in file.relative_to(folder).parts[:-1])
    partition = tuple((key, value) for key, is_pair, value in pairs if is_pair)
    first_group = first_row = end = n_values = 0
    for number in range(layout.num_row_groups):
        group = layout.row_group(number)
        end += group.num_rows
        n_values += sum(group.column(at).num_values for at in range(layout.num_columns))
        if end > first_row and (n_values >= PIECE_ENTRIES or number == layout.num_row_groups - 1):
            rows, groups = range(first_row, end), range(first_group, number + 1)
            yield Piece(file, rows, n_values // len(rows), groups, partition=partition)
            first_group, first_row, n_values = number + 1, end, 0


def _survey(pieces: list[Piece]) -> tuple[list[Piece], list[str], set[str]]:
    """Return a piece for each schema among the files, all their columns, and those with nulls."""
    import pyarrow.parquet

    firsts, names, with_nulls = dict[str, Piece](), dict[str, None](), set()
    for piece in pieces:
        if piece.groups is not None and piece.rows.start == 0:
            layout = pyarrow.parquet.read_metadata(piece.file)
            schema = layout.schema.to_arrow_schema()
            firsts.setdefault(str([schema.names, schema.types]), piece)
            names |= dict.fromkeys([*schema.names, *dict(piece.partition)])
            for group in map(layout.row_group, range(layout.num_row_groups)):
                for chunk in map(group.column, range(layout.num_columns)):
                    if chunk.statistics is None or chunk.statistics.null_count != 0:
                        with_nulls.add(chunk.path_in_schema)
    return list(firsts.values()) or pieces[:1], list(names), with_nulls


class PieceReader:
    """Decodes every piece alike. `first` has the columns and their types, but no rows.

    The options are those of Wanted.
    """

    def __init__(self, pieces: list[Piece], **wanted: Any) -> None:
        self._wanted, self._names_keys = Wanted.of(**wanted), names_keys()
        with reading(pieces[0].file):
            firsts, self._stored, with_nulls = _survey(pieces)
            parts = [self._undecoded(piece, self._wanted) for piece in firsts]
            # A column that some files lack has gaps, which must not turn long ids into floats.
            with_nulls |= {name for own in parts for name in self._stored if name not in own.frame}
            frames = [_with_room(own.frame, with_nulls) for own in parts]
            frame = pd.concat(frames, ignore_index=True)
            lists = {name: entries for own in parts for name, entries in own.lists.items()}
            left_out = [name for own in parts for name in own.left_out]
            # The first pieces lie in few of the folders, but the others' values count too.
            keys = pd.DataFrame([dict(piece.partition) for piece in pieces], dtype=TEXT)
            if keys.size:
                frame = frame.iloc[np.arange(max(len(frame), len(keys))) % len(frame)]
                cycle = keys.iloc[np.arange(len(frame)) % len(keys)].replace(_HIVES_NULL, None)
                frame = frame.assign(**{key: own.array for key, own in cycle.items()})
            labels = next(filter(None, (own.row_labels for own in parts)), None)
            sample = Decoded(frame, labels, parts[0].has_header, lists, left_out=left_out)
            sample = selected(sample, self._wanted)
            self._readings = find_column_readings(sample, self._wanted)
        frame = sample.frame
        # A column with no value yet may hold any text later.
        unseen = [name for name, own in frame.items() if own.dtype == TEXT and not own.count()]
        self._readings |= dict.fromkeys(
            set(unseen) - set(self._wanted.stored(unseen)), Reading("text")
        )
        empty = typed(frame, self._readings)[:0].copy()
        self._converted = set(frame.columns[empty.dtypes != frame.dtypes])
        empty = _with_room(empty, with_nulls | self._converted).reset_index(drop=True)
        self.first = sample._replace(frame=noted(empty.rename_axis("row"), self._readings))

    def _undecoded(self, piece: Piece, wanted: Wanted) -> Decoded:
        if piece.groups is None:
            return as_decoded(np.array(_open_array(piece.file)[piece.rows.start : piece.rows.stop]))
        decoded = read_parquet(piece.file, wanted, piece.groups, self._stored)
        for key, value in piece.partition:
            cell = None if value == _HIVES_NULL else value
            decoded.frame[key] = pd.Series(cell, decoded.frame.index, TEXT)
        return decoded

    def frame(self, piece: Piece, names: list[str] | None = None) -> pd.DataFrame:
        """Return a piece's rows, numbered through all the files. Only `names` are read."""
        dtypes = self.first.frame.dtypes if names is None else self.first.frame.dtypes[names]
        wanted = self._wanted if names is None else Wanted(self._wanted.drop, names)
        with reading(piece.file), naming_keys(self._names_keys):
            frame = self._undecoded(piece, wanted).frame
            frame.index += piece.rows.start
            if self.first.row_labels in dtypes and self.first.row_labels not in frame:
                frame[self.first.row_labels] = frame.index.astype(str)
            frame = frame.reindex(columns=dtypes.index)
            for name in self._converted.intersection(frame):
                frame[name] = converted(frame[name], self._readings[name])
            for name, dtype in dtypes[frame.dtypes != dtypes].items():
                column = frame[name] if frame[name].count() else pd.Series(None, frame.index, dtype)
                frame[name] = column.astype(dtype)
        frame.index = pd.RangeIndex(piece.first, piece.first + len(frame), name="row")
        frame.attrs = self.first.frame.attrs
        return frame


def _with_room(frame: pd.DataFrame, with_nulls: set[str]) -> pd.DataFrame:
    """Give each column a type that can hold it in every piece."""
    dtypes = {}
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            dtypes[name] = TEXT
        elif name in with_nulls and dtype.kind in "iub":
            dtypes[name] = pd.Series(dtype=dtype).convert_dtypes().dtype
    return frame.astype(dtypes) if dtypes else frame


def lazy_frame(pieces: list[Piece], reader: PieceReader, names: list[str] | None = None) -> Any:
    """Return a Dask DataFrame with a partition for each piece."""
    frames = import_extra("dask.dataframe", "reading in chunks")
    meta = reader.first.frame if names is None else reader.first.frame[names]
    read = partial(reader.frame, names=names)
    return frames.from_map(read, pieces, meta=meta, enforce_metadata=False)


def _refuse_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    for row, at in np.argwhere(frame.isna().to_numpy())[:1]:
        raise ColumnsError(
            f"{place(frame.iloc[:, at], row)} has no value; set {option('missing', 'keep')} or "
            f"{option('missing', 'drop')}"
        )
    return frame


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
        As in read_dataset.
    missing : "keep", "drop" or "error"
        Whether a missing value stays NaN for the model to fill, drops its row, or is an error.

    Returns
    -------
    dask.dataframe.DataFrame
        The points, indexed by their row numbers. Its partitions are read only when needed.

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
    reader = PieceReader(pieces, drop=drop, columns=columns, as_text=categorical)
    with reading(path):
        names = chosen_columns(reader.first, columns, [])
        named = [own for own in reader.first.find(categorical, "categorical") if own in names]
    points = lazy_frame(pieces, reader, names)
    if missing == "error":
        points = points.map_partitions(_refuse_gaps, meta=reader.first.frame[names])
    points = points.dropna() if missing == "drop" else points
    return points.astype(dict.fromkeys(named, "category")) if named else points
