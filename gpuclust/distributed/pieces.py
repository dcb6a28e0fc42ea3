"""Dask's arrays and frames as pieces of whole rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import is_sparse, to_host
from gpuclust.distributed.chunked.programs import Chunk
from gpuclust.validation import (
    check_points,
    check_some_weight,
    check_weight_shape,
    check_weight_values,
    check_weights,
)

# Smaller pieces are joined into chunks of about this many values, since each chunk costs a task.
LEAST_ENTRIES = 2**21
LEAST_CHUNKS = 8  # but not into fewer than this, so that several workers have work
MOST_ENTRIES = 2**23  # in a chunk of an array that is in memory


Compute = Callable[[Any], Any]  # gives the value of one of Dask's Delayed objects


class Pieces(NamedTuple):
    """The pieces of X, as Delayed objects or in memory."""

    stored: list[Any]
    lengths: np.ndarray
    template: Any  # an array or a DataFrame with the columns of X, and no rows

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.lengths.sum()), self.template.shape[1]

    @property
    def may_have_text(self) -> bool:
        return any(dtype.kind not in "fiub" for dtype in _dtypes(self.template))

    @property
    def dtype(self) -> np.dtype:
        """The type of the points, as check_points would choose it."""
        dtypes = _dtypes(self.template)
        is_plain = all(isinstance(each, np.dtype) and each.kind in "fiub" for each in dtypes)
        return np.dtype("f4" if is_plain and np.result_type(*dtypes) == "f4" else "f8")


class Weights(NamedTuple):
    """The user's weights, cut as X is."""

    by_piece: list[Any] | None  # None if there are none
    counts: np.ndarray  # the rows of each piece whose weight is above 0


def is_lazy(X: Any) -> bool:
    """Tell whether this is a collection of Dask's, without importing Dask."""
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def _is_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def by_rows(X: Any) -> Any:
    """Check that X is a matrix, and return it in pieces of whole rows."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError(f"X must have rows and columns; got {type(X).__name__} {X!r:.80}")
    return X if _is_frame(X) or X.numblocks[1] == 1 else X.rechunk({1: -1})


def template(X: Any) -> Any:
    """Return an array or a DataFrame in memory, with the columns of X and no rows."""
    if not _is_frame(X):
        return np.empty((0, X.shape[1]), X.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(X)


def _delayed_pieces(X: Any) -> list[Any]:
    return X.to_delayed() if _is_frame(X) else X.to_delayed().ravel().tolist()


def over_pieces(function: Callable[..., Any], pieces: list[Any], compute: Compute) -> list[Any]:
    """Call `function` on each piece, where Dask computes it, and return the results."""
    import dask

    return compute(dask.delayed(list)(list(map(dask.delayed(function), pieces))))


def pieces_of(X: Any, compute: Compute) -> Pieces:
    """Take a collection's pieces, or cut an array or a DataFrame that is in memory."""
    if is_lazy(X):
        delayed = _delayed_pieces(X := by_rows(X))
        is_known = not (_is_frame(X) or np.isnan(X.shape[0]))
        lengths = X.chunks[0] if is_known else over_pieces(len, delayed, compute)
        pieces = Pieces(delayed, np.array(lengths), template(X))
    else:
        count = max(LEAST_CHUNKS, X.size // MOST_ENTRIES + 1)
        ends, rows = np.arange(count + 1) * len(X) // count, getattr(X, "iloc", X)
        pieces = Pieces([rows[a:b] for a, b in pairwise(ends)], np.diff(ends), rows[:0])
    if 0 in pieces.shape:
        raise ValueError(f"X must have at least one row and one column; got shape {pieces.shape}")
    return pieces


def weight_pieces(sample_weight: Any, pieces: Pieces, compute: Compute) -> Weights:
    """Check the user's weights, which may be lazy, and cut them as the rows are cut."""
    n_rows, starts = pieces.shape[0], pieces.lengths.cumsum() - pieces.lengths
    if sample_weight is None:
        return Weights(None, pieces.lengths)
    if not is_lazy(sample_weight):
        by_piece = np.split(check_weights(sample_weight, n_rows), starts[1:])
        return Weights(by_piece, np.array(list(map(np.count_nonzero, by_piece))))
    delayed = _delayed_pieces(sample_weight)
    lengths = over_pieces(len, delayed, compute)
    check_weight_shape((sum(lengths), *sample_weight.shape[1:]), n_rows)
    weights = _as_array(delayed, lengths, as_floats, np.dtype(np.float64))
    delayed = _delayed_pieces(weights.rechunk((tuple(pieces.lengths.tolist()),)))
    counts = np.array(over_pieces(_count, list(zip(delayed, starts, strict=True)), compute))
    check_some_weight(counts)
    return Weights(delayed, counts)


def _count(pair: tuple[np.ndarray, int]) -> int:
    check_weight_values(*pair)
    return int(np.count_nonzero(pair[0]))


def _as_array(pieces: list[Any], lengths: Any, function: Any, dtype: np.dtype) -> Any:
    """Make a Dask array whose pieces are the vectors that `function` returns for these pieces."""
    import dask
    import dask.array

    # Dask would drop the pieces that it knew to be empty, so the lengths are set afterwards.
    vectors = [
        dask.array.from_delayed(dask.delayed(function)(each), (np.nan,), dtype) for each in pieces
    ]
    joined, shape = dask.array.concatenate(vectors), (tuple(np.asarray(lengths).tolist()),)
    return dask.array.Array(joined.__dask_graph__(), joined.name, shape, dtype)


def as_floats(piece: Any, dtype: Any = np.float64) -> np.ndarray:
    if is_sparse(piece):
        raise TypeError("the pieces of a Dask array must be dense, not sparse")
    # Only pandas' own types have a missing value that is not NaN, and looking for it is slow.
    if hasattr(piece, "iloc") and not all(isinstance(own, np.dtype) for own in _dtypes(piece)):
        return piece.to_numpy(dtype, na_value=np.nan)
    if dtype == np.float32 and np.dtype(np.float64) in _dtypes(piece):
        raise TypeError("some pieces of X are float32 and others float64; cast them all to one")
    return np.asarray(to_host(piece), dtype)


def _dtypes(piece: Any) -> list[Any]:
    return list(piece.dtypes) if hasattr(piece, "columns") else [piece.dtype]


def chunk_groups(pieces: Pieces) -> list[np.ndarray]:
    """Group the pieces that have rows into chunks, and return their numbers."""
    least = max(min(LEAST_ENTRIES // pieces.shape[1], pieces.shape[0] // LEAST_CHUNKS), 1)
    numbers = np.flatnonzero(pieces.lengths)
    starts = (pieces.lengths.cumsum() - pieces.lengths)[numbers]
    return np.split(numbers, np.flatnonzero(np.diff(starts // least)) + 1)


def load_chunk(number: int, pieces: list[Any], weights: Any, read: Any, size: int) -> Chunk:
    """Join pieces into a chunk that will need `size` bytes. `read` turns a piece into floats."""
    rows = list(map(read, pieces))
    X = check_points(rows[0] if len(rows) == 1 else np.concatenate(rows), finite=False)
    return Chunk(number, X, weights and np.concatenate(weights), size)


def map_rows(
    function: Callable[[Any], Any], X: Any, dtype: np.dtype, lengths: np.ndarray | None = None
) -> Any:
    """Return the Dask array of function(piece), which has an entry for each row of the piece."""
    X, own = by_rows(X), partial(_on_piece, function, dtype)
    if not (_is_frame(X) or np.isnan(X.shape[0])):
        return X.map_blocks(own, drop_axis=1, meta=np.empty(0, dtype))
    delayed = _delayed_pieces(X)
    return _as_array(delayed, [np.nan] * len(delayed) if lengths is None else lengths, own, dtype)


def _on_piece(function: Callable[[Any], Any], dtype: np.dtype, piece: Any) -> np.ndarray:
    with within_a_piece():
        return to_host(function(piece)) if piece.shape[0] else np.empty(0, dtype)


@contextmanager
def within_a_piece() -> Iterator[None]:
    """Say in a ValueError that its row number counts from the start of a piece."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in one piece of X, whose rows are counted from 0: {error}") from None
