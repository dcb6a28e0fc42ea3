"""Lists of nearest neighbours, which slices of the targets fill and which are then joined."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import N_NEIGHBORS, Array


def empty_neighbor_lists(n_slices: int, n_queries: int, dtype: Any) -> tuple[Array, Array]:
    shape = n_slices, n_queries, N_NEIGHBORS
    return cupy.empty(shape, dtype), cupy.empty(shape, np.int32)


def join_slices(values: Array, indices: Array, positions: Array) -> tuple[Array, Array]:
    n_slices, n_queries, _ = values.shape
    if n_slices > 1:
        parts = values, indices, positions, n_slices, n_queries
        values, indices = empty_neighbor_lists(1, n_queries, values.dtype)
        launch("join_neighbor_lists", blocks_for(n_queries), *parts, values, indices)
    return values[0], indices[0]
