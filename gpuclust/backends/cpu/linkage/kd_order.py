"""The order of a k-d tree's leaves, by selecting each split's median in place."""

from itertools import pairwise

import numpy as np

from gpuclust.backends.cpu.selection import select
from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.layout import TILE


def kd_order(points: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
    n = len(points)
    if cells is not None:
        # NumPy sorts 16-bit integers by radix.
        order = np.argsort(cells.astype(np.uint16), kind="stable").astype(np.int32)
        edges = np.concatenate([[0], np.bincount(cells).cumsum()])
    else:
        order = np.arange(n, dtype=np.int32)
        # The first few splits leave subtrees for the threads to share.
        subtree = TILE << max((n // TILE).bit_length() - 3, 0)
        _split(points, order, 0, n, subtree)
        edges = np.append(np.arange(0, n, subtree), n)

    def split_cells(first: int, last: int) -> None:
        for start, stop in pairwise(edges[first : last + 1]):
            _split(points, order, start, stop, TILE)

    in_parallel(split_cells, len(edges) - 1, 200 * n / len(edges))
    return order


@subroutine
def _widest_feature(points: np.ndarray, rows: np.ndarray) -> int:
    """Choose by mean gaps within a sample, which one outlier sways less than it does the range."""
    step = max(len(rows) // 32, 1)
    widest, most = 0, -1.0
    for feature in range(points.shape[1]):
        total = 0.0
        for at in range(0, len(rows) // 2, step):
            total += abs(points[rows[at], feature] - points[rows[len(rows) - 1 - at], feature])
        if total > most:
            widest, most = feature, total
    return widest


@compiled
def _split(points: np.ndarray, order: np.ndarray, first: int, last: int, leaf_size: int) -> None:
    """Split order[first:last] down to the leaf size, at multiples of large powers of two.

    Those are the boundaries of the blocks, and of the boxes above them.
    """
    keys = np.empty(last - first)
    ranges = [(np.int64(first), np.int64(last))]
    while ranges:
        start, stop = ranges.pop()
        unit = leaf_size
        if (stop - 1) // unit <= start // unit:
            continue
        while (stop - 1) // (2 * unit) > start // (2 * unit):
            unit *= 2
        middle = (stop - 1) // unit * unit
        rows = order[start:stop]
        feature = _widest_feature(points, rows)
        for at in range(len(rows)):
            keys[at] = points[rows[at], feature]
        select(keys[: len(rows)], rows, int(middle - start))
        ranges.append((start, middle))
        ranges.append((middle, stop))
