"""Tables with a value for every subset of a few points.

A subset is a bit mask, with bit i set if it holds point i. That integer indexes each table.
"""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.distances.enclosing_ball import Ball, smallest_ball


def check_size(what: str, n: int, most: int) -> None:
    """Refuse more than `most` points, since a table has 2^n entries."""
    if n > most:
        raise ValueError(f"{what} is solved exactly for at most {most} points; got {n:,}")


def members(subset: int, n: int) -> np.ndarray:
    """Return the points in a subset of n points."""
    return np.flatnonzero(subset >> np.arange(n) & 1)


def _over_members(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Return each subset's sum or maximum of its members' values, as `combine` says."""
    found = np.zeros(1)
    for value in values:
        found = np.append(found, combine(found, value))
    return found


def sizes(n: int) -> np.ndarray:
    """Return the number of points in each subset."""
    return _over_members(np.ones(n), np.add)


def over_pairs(matrix: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """Return each subset's sum or maximum of the matrix entries for the pairs of its members."""
    found = np.zeros(1)
    for point, row in enumerate(matrix):
        found = np.append(found, combine(found, _over_members(row[:point], combine)))
    return found


@compiled
def median_costs(ordered: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return each subset's k-medians cost as one cluster: its L1 distances to its median.

    Both arguments have shape (n_features, n). `ordered` holds each feature's sorted values, and
    `orders` the point that each of those belongs to.
    """
    costs, own = np.zeros(1 << orders.shape[1]), np.empty(orders.shape[1])
    for subset in range(len(costs)):
        for feature in range(len(orders)):
            count = 0
            for at in range(len(own)):
                own[count] = ordered[feature, at]
                count += subset >> orders[feature, at] & 1
            for at in range(count // 2):
                costs[subset] += own[count - 1 - at] - own[at]
    return costs


def ball_radii(points: np.ndarray) -> np.ndarray:
    """Return the radius of each subset's smallest enclosing ball.

    A subset keeps the ball of the subset without its last point, if that point lies inside it.
    """
    balls = [Ball(points[0], 0.0, np.zeros(0))]
    for newest, point in enumerate(points):
        for subset in range(1 << newest):
            ball = balls[subset]
            if not subset or np.linalg.norm(point - ball.center) > ball.radius:
                ball = smallest_ball(points[members(subset | 1 << newest, len(points))])
            balls.append(ball)
    return np.array([ball.radius for ball in balls])
