"""The radius of the smallest ball around points of many features.

There, hundreds of points touch the ball, and an active-set method would add them one at a time.
Any centre gives an upper bound on the squared radius, and the points' variance under any shares
gives a lower one. The methods here run until the two meet.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from gpuclust.backends.threads import one_blas_thread

TOLERANCE = 2e-10  # of the squared radius
GRADIENT_STEPS, PIVOT_STEPS, NEWTON_STEPS = 60, 10, 30
GRADIENT_STEPS_PER_GUESS = 20  # at which points touch the ball
SPARSE_ROUNDS = 500  # of GRADIENT_STEPS each; the bounds usually meet within ten
STEP_SHARE = 0.995  # of the way to the nearest zero slack or share


def radius_bound(points: np.ndarray, enough: float = 0.0) -> tuple[float, bool]:
    """Return the radius of a ball around the points, and whether no other is smaller.

    This stops early once the radius is below `enough`, or if rounding prevents any progress.
    """
    points = points - points[0]
    points -= points.mean(axis=0)
    unit = max(points.max(), -points.min())
    if unit == 0:
        return 0.0, True
    points /= unit
    upper, lower = np.inf, 0.0
    with one_blas_thread():
        for high, low in _bounds(points):
            upper, lower = min(upper, high), max(lower, low)
            if upper - lower <= TOLERANCE * upper or unit * np.sqrt(upper) < enough:
                break
    return float(unit * np.sqrt(upper)), bool(upper - lower <= TOLERANCE * upper)


def sparse_radius(points: Any, enough: float) -> float:
    """Return the least radius of a ball around the rows of a CSR matrix, or one below `enough`.

    Only products with the matrix are used, as a system of the touching rows might not fit.
    """
    squares = points.power(2).sum(axis=1)
    shares, upper = np.full(len(squares), 1 / len(squares)), np.inf
    for _ in range(SPARSE_ROUNDS):
        center = shares @ points
        reach = squares - 2 * (points @ center) + center @ center
        upper, lower = min(upper, reach.max()), shares @ reach
        if upper - lower <= TOLERANCE * upper or upper < enough**2:
            break
        rows = np.flatnonzero((shares > 0) | (reach >= lower))
        shares[rows] = _ascend(points[rows], squares[rows], shares[rows])
    return float(np.sqrt(upper))


def _ascend(points: Any, squares: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Raise the variance as _projected_gradient does, but never step so far that it falls."""
    center, length = shares @ points, 0.5 / squares.max()
    for _ in range(GRADIENT_STEPS):
        reach = squares - 2 * (points @ center)
        reach -= reach.max()
        change = _nearest_shares(shares + length * reach) - shares
        shift = change @ points
        if (slope := change @ (reach - shares @ reach)) <= 0:
            break
        # Between equal rows the variance has no curvature, which must not give an infinite length.
        curvature = max(shift @ shift, TOLERANCE * squares.max() * (change @ change))
        step = min(0.9 * slope / curvature, 1)
        shares, center = np.maximum(shares + step * change, 0), center + step * shift
        length = change @ change / (2 * curvature)
    return shares / shares.sum()


def _bounds(points: np.ndarray) -> Iterator[tuple[float, float]]:
    """Yield upper and lower bounds: by cheap steps, and then by dear ones that converge faster."""
    squares = np.einsum("ij,ij->i", points, points)
    for step, (shares, reach) in enumerate(_projected_gradient(points, squares), 1):
        yield reach.max(), shares @ reach
        if step % GRADIENT_STEPS_PER_GUESS == 0:
            yield from _block_pivoting(points, squares, shares > 0)
    may_touch = reach >= 2 * reach[shares > 0].min() - reach.max()
    for rows in (np.flatnonzero(may_touch), np.arange(len(points))):
        for shares in _interior_point(points[rows], squares[rows]):
            center = np.bincount(rows, shares, len(points)) @ points
            farthest = (squares - 2 * (points @ center)).max()
            yield farthest + center @ center, shares @ squares[rows] - center @ center


def _projected_gradient(
    points: np.ndarray, squares: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Raise the variance by steps of Barzilai and Borwein's length.

    Each step yields the shares, and each point's squared distance from their mean.
    """
    shares, length = np.full(len(points), 1 / len(points)), 0.5 / squares.max()
    center = shares @ points
    for _ in range(GRADIENT_STEPS):
        reach = squares - 2 * (points @ center) + center @ center
        yield shares, reach
        moved = _nearest_shares(shares + length * (reach - reach.max()))
        change = moved - shares
        shift = change @ points
        if shift @ shift <= TOLERANCE**2 * (change @ change):
            break
        shares, center = moved, center + shift
        length = change @ change / (2 * shift @ shift)


def _nearest_shares(values: np.ndarray) -> np.ndarray:
    """Return the nearest shares that sum to 1: the values less a constant, with none below 0."""
    excess = (np.sort(values)[::-1].cumsum() - 1) / np.arange(1, len(values) + 1)
    shares = np.maximum(values - excess.max(), 0)
    return shares / shares.sum()


def _block_pivoting(
    points: np.ndarray, squares: np.ndarray, touches: np.ndarray
) -> Iterator[tuple[float, float]]:
    """Yield bounds from the sphere through the points that are thought to touch the ball.

    Each step drops all those with a negative share, and adds all that lie outside. From a close
    guess, that ends in a few steps. From any other it may cycle, or take dependent points.
    """
    for _ in range(PIVOT_STEPS):
        rows = np.flatnonzero(touches)
        if len(rows) > points.shape[1] + 1:
            return
        # The shares sum to 1, so adding 1 to each product only makes the system definite.
        system = blas.dsyrk(1.0, points[rows].T, trans=True) + 1
        sides = np.column_stack([squares[rows] / 2, np.ones(len(rows))])
        _, solutions, failed = lapack.dposv(system, sides, overwrite_a=True)
        if failed:
            return
        totals = solutions.sum(axis=0)
        shares = solutions @ [1, (1 - totals[0]) / totals[1]]
        center = shares @ points[rows]
        reach = squares - 2 * (points @ center) + center @ center
        valid = np.maximum(shares, 0) / np.maximum(shares, 0).sum()
        mean = valid @ points[rows]
        yield reach.max(), valid @ squares[rows] - mean @ mean
        touches = reach > reach[rows].max()
        touches[rows] = shares > 0


def _interior_point(points: np.ndarray, squares: np.ndarray) -> Iterator[np.ndarray]:
    """Yield shares by Mehrotra's predictor and corrector, which needs about a dozen steps.

    With centre c and r = radius^2 - |c|^2, it minimises |c|^2 + r while each point's slack,
    r + 2 x.c - |x|^2, stays positive. The multipliers are the shares.
    """
    constraints = np.column_stack([2 * _in_their_span(points), np.ones(len(points))])
    variables = np.zeros(constraints.shape[1])
    variables[-1] = 2 * squares.max() - 0.999 * squares.mean()
    shares = np.full(len(points), 1 / len(points))
    for _ in range(NEWTON_STEPS):
        slacks = constraints @ variables - squares
        if slacks.min() <= 0 or not _step(constraints, variables, slacks, shares):
            return
        yield shares / shares.sum()


def _in_their_span(points: np.ndarray) -> np.ndarray:
    """Return points with the same products, and no more features than rows."""
    if len(points) >= points.shape[1]:
        return points
    factor, order, rank, _ = lapack.dpstrf(points @ points.T, lower=True)
    return np.tril(factor)[np.argsort(order), :rank]


def _step(
    constraints: np.ndarray, variables: np.ndarray, slacks: np.ndarray, shares: np.ndarray
) -> bool:
    """Move the variables and the shares in place. Returns whether that was possible."""
    weights, size = shares / slacks, len(variables)
    system = blas.dsyrk(1.0, (constraints * np.sqrt(weights)[:, None]).T)
    system[np.diag_indices(size - 1)] += 2
    factor, failed = lapack.dpotrf(system, clean=False, overwrite_a=True)
    if failed:
        return False
    gradient = np.append(2 * variables[:-1], 1)

    def direction(products: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Aim at these products of each slack and share. The last result is the longest step."""
        change = lapack.dpotrs(factor, products / slacks @ constraints - gradient)[0]
        of_slacks = constraints @ change
        of_shares = products / slacks - shares - weights * of_slacks
        steepest = -min((of_slacks / slacks).min(), (of_shares / shares).min())
        return change, of_slacks, of_shares, 1 / max(steepest, STEP_SHARE)

    _, of_slacks, of_shares, length = direction(np.zeros(len(slacks)))
    length, gap = min(length, 1), slacks @ shares
    predicted_gap = (slacks + length * of_slacks) @ (shares + length * of_shares)
    target = (predicted_gap / gap) ** 3 * gap / len(slacks)
    change, _, of_shares, length = direction(target - of_slacks * of_shares)
    variables += STEP_SHARE * length * change
    shares += STEP_SHARE * length * of_shares
    return True
