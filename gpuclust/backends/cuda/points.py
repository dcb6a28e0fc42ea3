"""Prepare points for a linkage without copying them to the host."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import BUSY_BLOCKS, THREADS, blocks_for, launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import Array

ROWS_PER_PART = 32  # at least, so that the parts' extremes are small beside the points


def column_extremes(X: Array) -> tuple[np.ndarray, np.ndarray]:
    n_parts = max(min(BUSY_BLOCKS * THREADS // X.shape[1], len(X) // ROWS_PER_PART), 1)
    low, high = (cupy.empty((n_parts, X.shape[1])) for _ in range(2))
    launch("column_extremes", blocks_for(low.size), X, *X.shape, n_parts, low, high)
    return cupy.asnumpy(low.min(axis=0)), cupy.asnumpy(high.max(axis=0))


def move_points(X: Array, shift: np.ndarray, exponent: int, dtype: Any) -> Array:
    return _moved(X, upload(shift), (2.0 ** (exponent // 2), 2.0 ** -(-exponent // 2)), dtype)


def negated(X: Array) -> Array:
    return _moved(X, cupy.zeros(1), (-1.0, 1.0), X.dtype)


def cast(values: Array, dtype: Any) -> Array:
    """Convert between float32 and float64. CuPy's own cast would flush subnormal values to zero."""
    return _moved(values, cupy.zeros(1), (1.0, 1.0), dtype)


def _moved(values: Array, shift: Array, factors: tuple[float, float], dtype: Any) -> Array:
    out, sizes = cupy.empty(values.shape, dtype), (values.size, len(shift))
    launch("move_points", blocks_for(values.size), values, shift, *sizes, *factors, out)
    return out


def unit_rows(X: Array) -> tuple[Array, Array]:
    units, largest = cupy.empty(X.shape), cupy.empty(len(X))
    launch("unit_rows", warps(len(X)), X, *X.shape, units, largest)
    return units, largest
