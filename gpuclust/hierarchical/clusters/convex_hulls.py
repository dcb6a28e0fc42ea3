"""Complete linkage in few dimensions needs only the points on each cluster's convex hull.

The distance from a point under any norm is convex, so over a cluster it is greatest at a vertex.
"""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from gpuclust.backends.layout import Members

# By the number of features: the points from which a hull saves more than it costs.
LEAST_POINTS = {1: 32, 2: 96, 3: 128, 4: 1024}


class Hulls:
    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._least = LEAST_POINTS[points.shape[1]]
        self._due = np.full(len(points), self._least, np.int32)  # by slot: the size to act at

    def inner_points(self, members: Members, slots: np.ndarray) -> np.ndarray:
        """Points that lie inside those of these clusters that have grown enough."""
        rows, offsets, _ = members
        inner = [rows[:0]]
        for slot in slots[offsets[slots + 1] - offsets[slots] >= self._due[slots]]:
            own = rows[offsets[slot] : offsets[slot + 1]]
            inner.append(np.delete(own, _boundary(self._points[own].astype(np.float64))))
            # A cluster that is all boundary is not worth another try until it has doubled.
            self._due[slot] = max(self._least, 2 * (len(own) - len(inner[-1])))
        return np.concatenate(inner)


def _boundary(points: np.ndarray) -> np.ndarray:
    """The vertices, and the points that rounding cannot tell from the surface."""
    points = points - points[0]
    # Stretching an axis keeps the hull, and gives a thin cluster the precision of a round one.
    extents = np.abs(points).max(axis=0)
    points = points[:, extents > 0] / extents[extents > 0]
    if points.shape[1] == 1:
        return np.array([points.argmin(), points.argmax()])
    try:
        hull = ConvexHull(points, qhull_options="Qc")
    except QhullError:  # flat
        return np.arange(len(points))
    return np.concatenate([hull.simplices.ravel(), hull.coplanar[:, 0]])
