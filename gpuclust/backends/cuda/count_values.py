"""How often each whole number occurs."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.layout import Array

VALUES_PER_BLOCK = 8192


def count_values(values: Array, n_bins: int) -> Array:
    """Count with our own kernel.

    cupy.bincount waits for the device twice, and CUB's histogram has miscounted with many bins.
    """
    counts, grid = cupy.zeros(n_bins, np.int64), -(-len(values) // VALUES_PER_BLOCK)
    launch("count_values", grid, values, len(values), n_bins, VALUES_PER_BLOCK, counts)
    return counts
