"""The distances of listed pairs of points."""

import numpy as np

from gpuclust.backends.cpu.tiles import fetch_ahead, plain, point_distance
from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import Array, Measure
from gpuclust.backends.threads import in_parallel


@subroutine
def _measure_pairs(A: Array, a: Array, B: Array, b: Array, measure: Measure, out: Array) -> None:
    for pair in range(len(out)):
        fetch_ahead(A, a, pair)
        out[pair] = point_distance(A[a[pair]], B[b[pair]], measure)


@compiled
def _pair_distances(
    start: int, stop: int, A: Array, a: Array, B: Array, b: Array, measure: Measure, out: Array
) -> None:
    _measure_pairs(A, a[start:], B, b[start:], measure, out[start:stop])


def pair_distances(A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
    out = np.empty(len(a))
    in_parallel(_pair_distances, len(a), 40 + 4 * A.shape[1], A, a, B, b, plain(measure), out)
    return out
