"""The nearest-neighbour chain algorithm, for a small matrix and a reducible linkage."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.layout import (
    Array,
    Merges,
)


def nn_chain(D: Array, weights: Array, link: int, equal_weights: bool) -> Merges:
    n = len(D)
    merges = cupy.empty(n - 1, np.int32), cupy.empty(n - 1, np.int32), cupy.empty(n - 1)
    chain, formed_at = cupy.empty(n, np.int32), cupy.zeros(n)
    launch("nn_chain", 1, D, weights, chain, formed_at, n, link, equal_weights, *merges)
    return Merges(*map(cupy.asnumpy, merges))
