"""Bring points into a range where no distance overflows, and distances back from it."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.threads import in_parallel, thread_count
from gpuclust.metrics.distance import Metric

# Coordinates are scaled to this power of two: their squares then fit float32, with room below.
_SCALE_EXPONENT = 32


class Scaled(NamedTuple):
    points: np.ndarray
    exponent: int  # distances are 2^exponent times the true ones


def scale_for(metric: Metric, X: np.ndarray, dtype: Any) -> Scaled:
    """Points whose distances by metric.measure are 2^exponent times those of X by the metric."""
    if metric.name == "cosine":
        points, exponent = scale(unit_rows(X), dtype)
        return Scaled(points, 2 * exponent + 1)
    points, exponent = scale(X, dtype)
    return Scaled(points, 2 * exponent if metric.name == "sqeuclidean" else exponent)


def unscale(values: Any, exponent: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ldexp(values, -exponent)


def unit_rows(X: np.ndarray) -> np.ndarray:
    """Cosine distance is half the squared distance of unit rows, which does not cancel."""
    units = np.empty(X.shape)
    largest = np.empty(len(X))
    in_parallel(_normalize, len(X), 16 * X.shape[1], X, largest, units)
    if not largest.all():
        raise ValueError(f"row {largest.argmin()} is all zeros, so it has no cosine distance")
    return units


@compiled
def _normalize(start: int, stop: int, X: np.ndarray, largest: np.ndarray, out: np.ndarray) -> None:
    for row in range(start, stop):
        point, unit = X[row], out[row]
        top = total = 0.0
        for value in point:
            top = max(top, abs(value))
        largest[row] = top
        for feature in range(len(point)):
            unit[feature] = point[feature] / top
        for value in unit:
            total += value * value
        factor = 1 / np.sqrt(total)
        for feature in range(len(point)):
            unit[feature] *= factor


def scale(X: np.ndarray, dtype: Any) -> Scaled:
    """A copy with far-off columns moved to the origin, times a power of two. Both are exact."""
    extremes = np.empty((thread_count(), 2, X.shape[1]))
    in_parallel(_column_extremes, len(extremes), 4 * X.size / len(extremes), X, extremes)
    low, high = extremes[:, 0].min(axis=0), extremes[:, 1].max(axis=0)
    # The difference of two floats within a factor of two has no rounding (Sterbenz).
    shift = np.select([(low > 0) & (high / 2 <= low), (high < 0) & (low / 2 >= high)], [low, high])
    exponent = _SCALE_EXPONENT - int(np.frexp(np.maximum(high - shift, shift - low).max())[1])
    points = np.empty(X.shape, dtype)
    # In two factors, since one may not be a float.
    factors = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    in_parallel(_shift_and_scale, len(X), 8 * X.shape[1], X, shift, *factors, points)
    return Scaled(points, exponent)


@compiled
def _column_extremes(start: int, stop: int, X: np.ndarray, extremes: np.ndarray) -> None:
    for piece in range(start, stop):
        low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
        for point in X[piece * len(X) // len(extremes) : (piece + 1) * len(X) // len(extremes)]:
            for feature in range(len(point)):
                low[feature] = min(low[feature], point[feature])
                high[feature] = max(high[feature], point[feature])
        for feature in range(len(low)):
            extremes[piece, 0, feature], extremes[piece, 1, feature] = low[feature], high[feature]


@compiled
def _shift_and_scale(
    start: int, stop: int, X: np.ndarray, shift: np.ndarray, a: float, b: float, out: np.ndarray
) -> None:
    for row in range(start, stop):
        for feature in range(len(shift)):
            # Adding zero turns -0 into 0, so that equal rows have equal bits.
            out[row, feature] = (X[row, feature] - shift[feature]) * a * b + 0.0
