"""Dask's arrays and frames as blocks of whole rows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import to_host
from gpuclust.distributed.chunked.programs import Chunk
from gpuclust.validation import check_points, check_weights

# Smaller blocks are joined into chunks of about this many values, since each chunk costs a task.
LEAST_ENTRIES = 2**21
LEAST_CHUNKS = 8  # but not into fewer than this, so that several workers have work
MOST_ENTRIES = 2**23  # in a chunk of an array that is in memory


Compute = Callable[[Any], Any]  # gives the value of one of Dask's Delayed objects


class Blocks(NamedTuple):
    """The blocks of X, as Delayed objects or in memory."""

    parts: list[Any]
    lengths: np.ndarray
    template: Any  # an array or a DataFrame with the columns of X, and no rows

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.lengths.sum()), self.template.shape[1]

    @property
    def dtype(self) -> np.dtype:
        """The type of the points, as check_points would choose it."""
        dtypes = getattr(self.template, "dtypes", None)
        dtypes = [self.template.dtype] if dtypes is None else list(dtypes)
        is_plain = all(isinstance(each, np.dtype) and each.kind in "fiub" for each in dtypes)
        return np.dtype("f4" if is_plain and np.result_type(*dtypes) == "f4" else "f8")


def is_lazy(X: Any) -> bool:
    """Tell whether this is a collection of Dask's, without importing Dask."""
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def _is_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def by_rows(X: Any) -> Any:
    """Check that X is a matrix, and give it blocks of whole rows."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError(f"X must have rows and columns; got {type(X).__name__} {X!r:.80}")
    return X if _is_frame(X) or X.numblocks[1] == 1 else X.rechunk({1: -1})


def template(X: Any) -> Any:
    """Return an array or a DataFrame in memory, with the columns of X and no rows."""
    return X._meta if _is_frame(X) else np.empty((0, X.shape[1]), X.dtype)


def _parts(X: Any) -> list[Any]:
    return X.to_delayed() if _is_frame(X) else X.to_delayed().ravel().tolist()


def over_parts(function: Callable[..., Any], parts: list[Any], compute: Compute) -> list[Any]:
    import dask

    return compute(dask.delayed(list)(list(map(dask.delayed(function), parts))))


def blocks_of(X: Any, compute: Compute) -> Blocks:
    """Take a collection's blocks, or cut an array or a DataFrame that is in memory."""
    if is_lazy(X):
        parts = _parts(X := by_rows(X))
        is_known = not (_is_frame(X) or np.isnan(X.shape[0]))
        lengths = X.chunks[0] if is_known else over_parts(len, parts, compute)
        blocks = Blocks(parts, np.array(lengths), template(X))
    else:
        count = max(LEAST_CHUNKS, X.size // MOST_ENTRIES + 1)
        ends, rows = np.arange(count + 1) * len(X) // count, getattr(X, "iloc", X)
        blocks = Blocks([rows[a:b] for a, b in pairwise(ends)], np.diff(ends), rows[:0])
    if 0 in blocks.shape:
        raise ValueError(f"X must have at least one row and one column; got shape {blocks.shape}")
    return blocks


def weight_blocks(sample_weight: Any, blocks: Blocks, compute: Compute) -> list[Any] | None:
    """Cut the user's weights as the rows are cut. Lazy ones are checked later, chunk by chunk."""
    if sample_weight is None:
        return None
    n_rows = blocks.shape[0]
    if not is_lazy(sample_weight):
        return np.split(check_weights(sample_weight, n_rows), blocks.lengths.cumsum()[:-1])
    parts = _parts(sample_weight)
    lengths = over_parts(len, parts, compute)
    if sample_weight.ndim != 1 or sum(lengths) != n_rows:
        shape = sum(lengths), *sample_weight.shape[1:]
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {shape}")
    weights = _as_array(parts, lengths, as_floats, np.dtype(np.float64))
    return _parts(weights.rechunk((tuple(blocks.lengths.tolist()),)))


def _as_array(parts: list[Any], lengths: Any, function: Any, dtype: np.dtype) -> Any:
    """Join function(part), a vector, for each part into a Dask array."""
    import dask
    import dask.array

    each = zip(map(dask.delayed(function), parts), np.asarray(lengths).tolist(), strict=True)
    return dask.array.concatenate([dask.array.from_delayed(part, (n,), dtype) for part, n in each])


def as_floats(part: Any, dtype: Any = np.float64) -> np.ndarray:
    if hasattr(part, "iloc"):
        return part.to_numpy(dtype, na_value=np.nan)
    return np.asarray(to_host(part), dtype)


def chunk_groups(blocks: Blocks) -> list[np.ndarray]:
    """Group the blocks that have rows into chunks, and return their numbers."""
    least = max(min(LEAST_ENTRIES // blocks.shape[1], blocks.shape[0] // LEAST_CHUNKS), 1)
    numbers = np.flatnonzero(blocks.lengths)
    starts = (blocks.lengths.cumsum() - blocks.lengths)[numbers]
    return np.split(numbers, np.flatnonzero(np.diff(starts // least)) + 1)


def load_chunk(number: int, parts: list[Any], weights: Any, read: Any, size: int) -> Chunk:
    """`read` turns a block into floats."""
    pieces = list(map(read, parts))
    X = check_points(pieces[0] if len(pieces) == 1 else np.concatenate(pieces), finite=False)
    return Chunk(number, X, weights and np.concatenate(weights), size)


def map_rows(
    function: Callable[[Any], Any], X: Any, dtype: np.dtype, lengths: np.ndarray | None = None
) -> Any:
    """Return the Dask array of function(block), which has an entry for each row of the block."""
    X, own = by_rows(X), partial(_on_block, function, dtype)
    if not (_is_frame(X) or np.isnan(X.shape[0])):
        return X.map_blocks(own, drop_axis=1, meta=np.empty(0, dtype))
    parts = _parts(X)
    return _as_array(parts, [np.nan] * len(parts) if lengths is None else lengths, own, dtype)


def _on_block(function: Callable[[Any], Any], dtype: np.dtype, block: Any) -> np.ndarray:
    return to_host(function(block)) if len(block) else np.empty(0, dtype)
