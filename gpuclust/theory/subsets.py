"""A value for every subset of a few points. A subset is the integer with its members' bits."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.distances.enclosing_ball import Ball, smallest_ball


def check_size(what: str, n: int, most: int) -> None:
    if n > most:
        raise ValueError(f"{what} is solved exactly for at most {most} points; got {n:,}")


def members(subset: int, n: int) -> np.ndarray:
    return np.flatnonzero(subset >> np.arange(n) & 1)


def _over_members(values: np.ndarray, combine: np.ufunc) -> np.ndarray:
    found = np.zeros(1)
    for value in values:
        found = np.append(found, combine(found, value))
    return found


def sizes(n: int) -> np.ndarray:
    return _over_members(np.ones(n), np.add)


def over_pairs(matrix: np.ndarray, combine: np.ufunc) -> np.ndarray:
    """The sum, or the maximum, of the entries for the unordered pairs within."""
    found = np.zeros(1)
    for point, row in enumerate(matrix):
        found = np.append(found, combine(found, _over_members(row[:point], combine)))
    return found


@compiled
def median_costs(ordered: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The arguments are (n_features, n): each feature's sorted values, and whose they are."""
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
    balls = [Ball(points[0], 0.0, np.zeros(0))]
    for newest, point in enumerate(points):
        for subset in range(1 << newest):
            ball = balls[subset]
            if not subset or np.linalg.norm(point - ball.center) > ball.radius:
                ball = smallest_ball(points[members(subset | 1 << newest, len(points))])
            balls.append(ball)
    return np.array([ball.radius for ball in balls])
