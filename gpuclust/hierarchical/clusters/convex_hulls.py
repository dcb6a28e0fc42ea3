"""Complete linkage in few dimensions needs only the points on each cluster's convex hull.

The distance from a point under any norm is convex, so over a cluster it is greatest at a vertex.
"""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from gpuclust.backends.layout import Array, Members

# For each number of features, this is the size from which a cluster's hull repays its cost.
LEAST_POINTS = {1: 32, 2: 96, 3: 128, 4: 1024}


class Hulls:
    """Finds the points that a growing cluster no longer needs."""

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._least = LEAST_POINTS[points.shape[1]]
        # A cluster's hull is taken once it has this many points.
        self._due_size = np.full(len(points), self._least, np.int32)

    @classmethod
    def of(cls, points: Array) -> "Hulls | None":
        """Return None for too many features, or for points on a GPU, which Qhull cannot reach."""
        is_served = isinstance(points, np.ndarray) and points.shape[1] in LEAST_POINTS
        return cls(points) if is_served else None

    def inner_points(self, members: Members, clusters: np.ndarray) -> np.ndarray:
        """Return the points inside the hulls, for those of the clusters that have grown enough."""
        rows, offsets, _ = members
        inner = [rows[:0]]
        for cluster in clusters[
            offsets[clusters + 1] - offsets[clusters] >= self._due_size[clusters]
        ]:
            own = rows[offsets[cluster] : offsets[cluster + 1]]
            inner.append(np.delete(own, _boundary(self._points[own].astype(np.float64))))
            # A cluster that is all boundary is not worth another try until it has doubled.
            self._due_size[cluster] = max(self._least, 2 * (len(own) - len(inner[-1])))
        return np.concatenate(inner)


def _boundary(points: np.ndarray) -> np.ndarray:
    """Return the hull's vertices, and the points that rounding cannot tell from the surface."""
    points = points - points[0]
    # Stretching an axis keeps the hull, and gives a thin cluster the precision of a round one.
    extents = np.abs(points).max(axis=0)
    points = points[:, extents > 0] / extents[extents > 0]
    if points.shape[1] == 1:
        return np.array([points.argmin(), points.argmax()])
    try:
        hull = ConvexHull(points, qhull_options="Qc")
    except QhullError:  # the points lie in a plane
        return np.arange(len(points))
    return np.concatenate([hull.simplices.ravel(), hull.coplanar[:, 0]])
