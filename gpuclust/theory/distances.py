"""What the theory needs of a metric space."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist, squareform

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.distances.input import Input, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.validation import check_count

MOST_FOR_TRIANGLES = 2000
BLOCK_ENTRIES = 2**21
_TRUE_METRICS = ("euclidean", "cityblock", "chebyshev", "minkowski")


def square(data: Input) -> np.ndarray:
    return squareform(data.condensed().astype(np.float64))


def why_not_metric(data: Input, tolerance: float) -> str | None:
    if data.metric.name in _TRUE_METRICS:
        return None
    if data.n > MOST_FOR_TRIANGLES:
        return (
            f"not known to be a metric: triangles are checked up to {MOST_FOR_TRIANGLES:,} points"
        )
    a, b, c = _bad_triangle(square(data), 1 + tolerance)
    return None if a < 0 else f"not a metric: from row {a} to {c} is shorter by way of {b}"


@compiled
def _bad_triangle(matrix: np.ndarray, allowance: float) -> tuple[int, int, int]:
    for a in range(len(matrix)):
        for b in range(len(matrix)):
            direct, first, second, broken = matrix[a, :a], matrix[a, b], matrix[b, :a], False
            for c in range(a):
                broken |= direct[c] > (first + second[c]) * allowance
            for c in range(a if broken else 0):
                if direct[c] > (first + second[c]) * allowance:
                    return a, b, c
    return -1, -1, -1


class Distances:
    """Blocks of a metric space's matrix, which is held whole only if it was given."""

    def __init__(self, data: Input) -> None:
        self._data = data
        self._values = data.values.astype(np.float64) if data.are_points else square(data)
        self._arguments = data.metric.scipy_arguments(self._values) if data.are_points else {}

    def from_row(self, row: int) -> np.ndarray:
        if not self._data.are_points:
            return self._values[row]
        return cdist(self._values[row : row + 1], self._values, **self._arguments)[0]

    def largest_total(self, backend: Backend, rows: np.ndarray) -> float:
        """The most that one of these rows' distances to the others add up to."""
        metric, step = self._data.metric, max(BLOCK_ENTRIES // len(rows), 16)
        blocks = [slice(first, first + step) for first in range(0, len(rows), step)]
        if not self._data.are_points:
            return max(self._values[np.ix_(rows[own], rows)].sum(axis=1).max() for own in blocks)
        points = self._values[rows]
        if metric.name not in ("euclidean", "sqeuclidean", "cityblock"):
            found = (cdist(points[own], points, **self._arguments) for own in blocks)
            return max(block.sum(axis=1).max() for block in found)
        largest = 0.0
        with backend.activate():
            points = backend.asarray(points)
            for own in blocks:
                block = backend.center_distances(points, points[own], metric.measure.norm)
                block = backend.xp.sqrt(block) if metric.is_root else block
                largest = max(largest, float(block.sum(axis=1).max()))
        return largest


def diameter_lower_bound(
    X: Any, k: int | Iterable[int], metric: Any = "euclidean", *, p: float | None = None
) -> Any:
    """A number r with r <= OPT_DM, and in a metric also OPT_DM <= 2 r; an array for several k.

    The first k + 1 points of a farthest-first traversal are at least r apart, and two of them must
    share a cluster (Gonzalez 1985). It takes k passes over the points.
    """
    data = check_input(X, check_metric(metric, p))
    ks = [check_count("k", each, data.n) for each in (k if isinstance(k, Iterable) else [k])]
    distances, nearest = Distances(data), np.full(data.n, np.inf)
    radii = np.empty(max(ks, default=0) + 1)
    for count in range(1, len(radii)):
        np.minimum(nearest, distances.from_row(int(nearest.argmax())), out=nearest)
        radii[count] = nearest.max()
    return radii[ks] if isinstance(k, Iterable) else float(radii[ks[0]])
