"""Input that is a matrix of distances, or has to become one."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.spatial.distance import pdist, squareform

from gpuclust.backends import to_host
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import TILE
from gpuclust.backends.threads import in_parallel
from gpuclust.metrics.distance import Metric
from gpuclust.metrics.scaling import Scaled
from gpuclust.validation import check_points


class Input(NamedTuple):
    """Points and their metric, or their distances with the metric "precomputed". On the host."""

    values: np.ndarray
    n: int
    metric: Metric

    @property
    def are_points(self) -> bool:
        return self.metric.name != "precomputed"

    @property
    def condensed_bytes(self) -> int:
        """What condensed() allocates."""
        return 4 * self.n**2 * (self.values.ndim == 2)

    def condensed(self) -> np.ndarray:
        if self.are_points:
            arguments = self.metric.scipy_arguments(self.values)
            return check_distances(pdist(self.values, **arguments), self.n)
        return check_distances(self.values, self.n)


def check_input(y: Any, metric: Metric) -> Input:
    """As in SciPy, a 1-D array is a condensed matrix whatever the metric."""
    # Preparing the points is linear work, and small beside their pairs; the host does it.
    y = to_host(y)
    dimensions = y.ndim if hasattr(y, "ndim") else np.asarray(y).ndim
    if scipy.sparse.issparse(y) or (metric.name != "precomputed" and dimensions != 1):
        points = check_points(y)
        return Input(points, len(points), metric)
    distances = np.asarray(y)
    return Input(distances, count_points(distances), Metric("precomputed"))


def scale_exponent(condensed: np.ndarray) -> int:
    """The power of two that takes distances near 1, where no sum or square leaves the range."""
    return -max(math.frexp(condensed.max(initial=0))[1] - 1, -1022)


def square_matrix(condensed: np.ndarray, n: int, *, squared: bool) -> Scaled:
    exponent = scale_exponent(condensed)
    values = np.empty((n, n))
    in_parallel(_expand, -(-n // TILE), 8 * TILE * n, condensed, 2.0**exponent, squared, values)
    return Scaled(values, exponent)


def count_points(distances: np.ndarray) -> int:
    """The number of points that a condensed or a square matrix is about."""
    if distances.ndim == 2 and distances.shape[0] == distances.shape[1]:
        return len(distances)
    if distances.ndim != 1:
        raise ValueError(f"a precomputed matrix must be square; got shape {distances.shape}")
    n = (1 + math.isqrt(1 + 8 * len(distances))) // 2
    if n * (n - 1) // 2 != len(distances):
        raise ValueError(
            f"a 1-D input is a condensed distance matrix, but {len(distances)} is not n(n-1)/2 for "
            "any n; for points with one feature, pass a column: y.reshape(-1, 1)"
        )
    return n


def check_distances(distances: Any, n: int) -> np.ndarray:
    """As a condensed matrix, of finite values that are not negative."""
    if distances.ndim == 2:
        square = check_points(distances, "the distance matrix")
        row, column = first_asymmetry(square, hollow=True)
        if row >= 0:
            raise ValueError(
                "a precomputed matrix must hold distances: symmetric, with a zero diagonal; "
                f"row {row}, column {column} has {square[row, column]}"
                + (f" but its mirror image has {square[column, row]}" if row != column else "")
            )
        distances = squareform(square, checks=False)
    if distances.dtype.kind == "c":
        raise ValueError("distances must be real; got complex numbers")
    condensed = np.ascontiguousarray(distances, "f4" if distances.dtype == "f4" else "f8")
    if not (condensed.min(initial=0) >= 0 and condensed.max(initial=0) < np.inf):
        index = int(np.argmin(np.isfinite(condensed) & (condensed >= 0)))
        row_ends = np.cumsum(np.arange(n - 1, 0, -1))
        row = int(np.searchsorted(row_ends, index, side="right"))
        raise ValueError(
            f"distances must be finite and not negative; row {row}, "
            f"column {n + index - row_ends[row]} has {condensed[index]}"
        )
    return condensed


def first_asymmetry(square: np.ndarray, *, hollow: bool) -> tuple[int, int]:
    """The row and column, or -1. With `hollow`, a diagonal entry other than 0 counts as one."""
    return _first_asymmetry(square, symmetry_tolerance(square), hollow)


def symmetry_tolerance(values: np.ndarray) -> float:
    """Matrices made by the norm expansion are only this symmetric."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    return float(np.sqrt(np.finfo(values.dtype).eps) * largest)


@compiled
def _first_asymmetry(square: np.ndarray, tolerance: float, hollow: bool) -> tuple[int, int]:
    for first in range(0, len(square), TILE):
        for column in range(first, len(square)):
            for row in range(first, min(first + TILE, column + 1)):
                mirror = 0.0 if hollow and row == column else square[column, row]
                if abs(square[row, column] - mirror) > tolerance:
                    return row, column
    return -1, -1


@compiled
def _expand(
    start: int, stop: int, condensed: np.ndarray, factor: float, squared: bool, out: np.ndarray
) -> None:
    n = len(out)
    for first in range(start * TILE, min(stop * TILE, n), TILE):
        last = min(first + TILE, n)
        for row in range(first, last):
            out[row, row] = 0
            offset = row * (2 * n - row - 3) // 2 - 1
            for column in range(row + 1, n):
                value = condensed[offset + column] * factor
                out[row, column] = value * value if squared else value
        for column in range(first + 1, n):
            for row in range(first, min(last, column)):
                out[column, row] = out[row, column]
