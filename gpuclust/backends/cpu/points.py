"""Passes over all the points, in blocks that stay in a core's cache. None of them compiles."""

import math
from typing import Any

import numpy as np

from gpuclust.backends.threads import in_parallel

_BLOCK_ENTRIES = 2**16
_EXPONENT_STEP = 120  # 2 to this power is a normal float32, and so is its inverse


def _by_blocks(work: Any, X: np.ndarray) -> None:
    """Call work(rows) on all cores, for slices of rows that stay in a core's cache."""
    step = _BLOCK_ENTRIES // X.shape[1] + 1

    def run(start: int, stop: int) -> None:
        for block in range(start, stop):
            work(slice(block * step, (block + 1) * step))

    in_parallel(run, -(-len(X) // step), 8 * step * X.shape[1])


def column_extremes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # NumPy reduces long rows much faster than short ones, so several are read as one.
    joined = min(512 // X.shape[1] + 1, len(X))
    found = [X[len(X) // joined * joined :]]

    def reduce(rows: slice) -> None:
        found.extend(how(long_rows[rows], axis=0).reshape(joined, -1) for how in (np.min, np.max))

    long_rows = X[: len(X) // joined * joined].reshape(len(X) // joined, -1)
    _by_blocks(reduce, long_rows)
    candidates = np.concatenate(found, dtype=np.float64)
    return candidates.min(axis=0), candidates.max(axis=0)


def move_points(X: np.ndarray, shift: np.ndarray, exponent: int, dtype: Any) -> np.ndarray:
    points, shift = np.empty(X.shape, dtype), shift.astype(dtype)

    def move(rows: slice) -> None:
        own = np.subtract(X[rows], shift, out=points[rows])
        # The whole factor may be too large for a float, so it is applied in steps.
        for done in range(0, abs(exponent), _EXPONENT_STEP):
            own *= 2.0 ** math.copysign(min(abs(exponent) - done, _EXPONENT_STEP), exponent)
        own += 0.0  # turns -0 into 0, so that equal rows have equal bits

    _by_blocks(move, X)
    return points


def unit_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    units, largest = np.empty(X.shape), np.empty(len(X))

    def normalize(rows: slice) -> None:
        largest[rows] = np.abs(X[rows]).max(axis=1)
        if largest[rows].all():
            own = np.divide(X[rows], largest[rows, None], out=units[rows])
            own *= 1 / np.sqrt(np.einsum("if,if->i", own, own))[:, None]

    _by_blocks(normalize, X)
    return units, largest
