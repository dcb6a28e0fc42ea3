"""A known-answer check of the tensor cores, without which the filter does not run on a card.

A wrong fragment layout would not crash. It would rule out true neighbours, and so change a tree.
"""

import warnings
from functools import cache

import cupy
import numpy as np

from gpuclust.backends.cuda import filtering
from gpuclust.backends.layout import N_NEIGHBORS, Codes, Link, Queries

# This is estimated from the kernels' instructions, and only chooses between two exact searches.
SPEEDUP = 10.0
N_POINTS, N_FEATURES = 70, 96  # two sheets, and an odd number of steps


def filter_speedup(n_features: int) -> float:
    is_usable = n_features <= filtering.MOST_FEATURES and _is_sound(cupy.cuda.Device().id)
    return SPEEDUP if is_usable else 0.0


@cache
def _is_sound(device: int) -> bool:
    integers = np.random.default_rng(0).integers(-127, 128, (N_POINTS, N_FEATURES), np.int8)
    products = integers.astype(np.int64) @ integers.T
    # These are whole numbers below 2^24, so float32 computes them exactly.
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    np.fill_diagonal(squares, squares.max() + 1)
    expected = np.sort(squares)[:, :N_NEIGHBORS]

    halved_lengths = cupy.asarray(products.diagonal() / 2, np.float32)
    codes = Codes(
        cupy.asarray(integers.view(np.int32)), cupy.ones(N_POINTS, np.float32), halved_lengths
    )
    points = cupy.arange(N_POINTS, dtype=np.int32)
    queries = Queries(points, cupy.full(N_POINTS, np.inf), points, cupy.zeros(N_POINTS), points)
    found = filtering.filter_neighbors(
        codes, None, queries, Link.ADDITIVE, N_NEIGHBORS, lambda _: None
    )
    halves, neighbors = map(cupy.asnumpy, found)
    listed = np.take_along_axis(squares, neighbors.clip(0, N_POINTS - 1), axis=1)
    if np.array_equal(2 * halves, expected) and np.array_equal(listed, expected):
        return True
    warnings.warn(
        f"the tensor cores of device {device} failed a known-answer check, so linkages use the "
        "slower float32 search there; their results are not affected",
        RuntimeWarning,
        stacklevel=2,
    )
    return False
