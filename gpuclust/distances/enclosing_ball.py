"""The smallest ball around some points, by an active-set method on the dual problem.

The centre is a convex combination of a few affinely independent points on the sphere: the support.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

TOLERANCE = 1e-12  # of the squared radius
_DEPENDENT = 1e-7  # a point this near the support's affine hull, relative to the radius, is in it


class Ball(NamedTuple):
    center: np.ndarray
    radius: float
    support: np.ndarray  # rows


def smallest_ball(points: np.ndarray, start: np.ndarray | None = None) -> Ball:
    """Return the smallest ball. `start` may give all or part of the support of a similar one."""
    offsets = points - points[0]
    squares = np.einsum("ij,ij->i", offsets, offsets)
    support = np.zeros(1, np.int64) if start is None or not len(start) else start
    shares = np.full(len(support), 1 / len(support))
    seen = set()
    while True:
        support, shares = _walk_to_circumcenter(offsets, support, shares)
        center = shares @ offsets[support]
        reach = squares - 2 * (offsets @ center) + center @ center
        farthest = int(reach.argmax())
        # The radius grows at every step, so only rounding can bring a support back.
        key = frozenset(support.tolist())
        if reach[farthest] <= reach[support].max() * (1 + TOLERANCE) or key in seen:
            return Ball(points[0] + center, float(np.sqrt(reach[farthest])), support)
        seen.add(key)
        support, shares = _admit(offsets, support, shares, farthest, np.sqrt(reach[farthest]))


def _walk_to_circumcenter(
    points: np.ndarray, support: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Walk to the support's circumcentre, dropping each point whose share runs out on the way."""
    while True:
        edges = points[support[1:]] - points[support[0]]
        factor = _gram_factor(edges)
        others = _solve(factor, np.einsum("ij,ij->i", edges, edges) / 2)
        target = np.append(1 - others.sum(), others)
        if target.min() >= -TOLERANCE:
            return support, np.maximum(target, 0)
        support, shares = _walk(support, shares, target - shares)


def _admit(
    points: np.ndarray, support: np.ndarray, shares: np.ndarray, new: int, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Add a point that lies outside the ball to the support, with no share yet."""
    edges, edge = points[support[1:]] - points[support[0]], points[new] - points[support[0]]
    factor = _gram_factor(edges)
    mix = _solve(factor, edges @ edge)
    mix += _solve(factor, edges @ (edge - mix @ edges))
    support, shares = np.append(support, new), np.append(shares, 0)
    is_full = len(edges) == points.shape[1]
    if is_full or np.linalg.norm(edge - mix @ edges) <= _DEPENDENT * radius:
        # It is a combination of the others, so it can replace one without moving the centre.
        return _walk(support, shares, np.concatenate([[mix.sum() - 1], -mix, [1]]))
    return support, shares


def _gram_factor(edges: np.ndarray) -> np.ndarray:
    """Return R with R'R = edges edges'. Forming that product would lose a thin direction."""
    return lapack.dgeqrf(edges.T)[0][: len(edges)] if len(edges) else edges


def _solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    return lapack.dpotrs(factor, right)[0] if len(right) else right


def _walk(
    support: np.ndarray, shares: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Change the shares until one is zero, and drop that point."""
    falling = np.flatnonzero(direction < -TOLERANCE / 2)
    room = shares[falling] / -direction[falling]
    kept = np.arange(len(support)) != falling[room.argmin()]
    return support[kept], np.maximum(shares + room.min() * direction, 0)[kept]
