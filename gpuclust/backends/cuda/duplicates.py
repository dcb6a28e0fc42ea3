"""Find the rows that repeat an earlier one."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.layout import Array


def first_duplicate_index(points: Array) -> Array:
    table, buckets = cupy.full(3 * len(points), -1, np.int32), cupy.empty(len(points), np.int64)
    launch("enter_rows", warps(len(points)), points, *points.shape, len(table), table, buckets)
    return table[buckets]
