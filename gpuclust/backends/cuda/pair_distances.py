"""The distances of listed pairs of points."""

import cupy

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import Array, Measure

PAIR_LANES = 8  # as in kernels/pair_distances.cu


def pair_distances(A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
    out = cupy.empty(len(a))
    sizes = len(a), A.shape[1], measure.norm, measure.p
    launch("pair_distances", blocks_for(len(a) * PAIR_LANES), A, a, B, b, *sizes, out)
    return out
