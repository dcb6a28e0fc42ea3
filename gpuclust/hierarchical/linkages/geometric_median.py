"""The geometric median: the point of space with the least total distance to some points."""

import numpy as np

TOLERANCE = 1e-12  # of the last step, relative to the points' extent
# Across a thinner set, the total distance changes by less than its own rounding.
FLATNESS = 1e-8
MOST_STEPS = 200
_ROUNDING = 1e-14


def geometric_median(
    points: np.ndarray, weights: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Return the median, searching from `start`. If a whole segment is best, take its middle."""
    offsets = points - points[0]
    lengths = _lengths(offsets)
    extent = lengths.max()
    if extent == 0:
        return points[0].copy()
    offsets /= extent
    axis = offsets[lengths.argmax()]
    along = offsets @ axis
    if _lengths(offsets - np.outer(along, axis)).max() <= FLATNESS:
        order = np.argsort(along)
        shares = np.cumsum(weights[order]) / weights.sum()
        return points[order[np.searchsorted(shares, [0.5 - TOLERANCE, 0.5 + TOLERANCE])]].mean(0)

    guess = weights @ offsets / weights.sum() if start is None else (start - points[0]) / extent
    if len(points) > points.shape[1]:
        return points[0] + extent * _descend(offsets, weights, guess)
    # Few points span few dimensions, however many features they have.
    basis = np.linalg.qr(offsets[1:].T).Q
    return points[0] + extent * (basis @ _descend(offsets @ basis, weights, guess @ basis))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _descend(points: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Minimise the total distance from x by Newton's method.

    The total has a kink at every point, so the nearest point is tested and, if it is not the
    median, stepped off.
    """
    tested = set()
    distances = _lengths(points - x)
    for _ in range(MOST_STEPS):
        nearest = int(distances.argmin())
        if nearest not in tested or distances[nearest] == 0:
            tested.add(nearest)
            step = _step_off(points, weights, points[nearest])
            if np.linalg.norm(step) <= _ROUNDING:
                return points[nearest]
            moved = _lengths(points - (points[nearest] + step))
            if weights @ moved < weights @ distances or distances[nearest] == 0:
                x, distances = points[nearest] + step, moved
                continue
        step = _newton_step(points - x, distances, weights)
        while True:
            moved = _lengths(points - (x + step))
            if np.linalg.norm(step) <= TOLERANCE:
                return x + step
            if weights @ moved <= weights @ distances * (1 + _ROUNDING):
                break
            step /= 2
        x, distances = x + step, moved
    return x


def _step_off(points: np.ndarray, weights: np.ndarray, vertex: np.ndarray) -> np.ndarray:
    """Return Vardi and Zhang's (2000) step from one of the points. From the median, it is zero."""
    offsets = points - vertex
    distances = _lengths(offsets)
    pulls = weights / np.where(distances > 0, distances, np.inf)
    resultant = pulls @ offsets
    force, hold = np.linalg.norm(resultant), weights[distances == 0].sum()
    return resultant * ((1 - hold / force) / pulls.sum() if force > hold else 0)


def _newton_step(offsets: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    pulls = weights / distances
    hessian = -(offsets.T * (pulls / distances**2)) @ offsets
    # The excess keeps it invertible where the points are all but on a line.
    hessian[np.diag_indices_from(hessian)] += pulls.sum() * (1 + _ROUNDING)
    return np.linalg.solve(hessian, pulls @ offsets)
