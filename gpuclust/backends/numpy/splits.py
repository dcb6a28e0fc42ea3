"""The cut scan that keeps a running sum of every channel."""

import numpy as np

from gpuclust.backends.jit import compiled, inlined, reassociated
from gpuclust.backends.layout import Array, Cuts, SortedColumns, Terms
from gpuclust.backends.numpy.cuts import best_of_features, fixed_point, no_cuts
from gpuclust.backends.threads import in_parallel


@inlined
def _add_row(sums: Array, terms: Terms, origin: Array, row: int) -> None:
    values, factor = terms.values[row], terms.weights[row] * terms.scales[0]
    ceiling = terms.ceilings[0]
    for channel in range(len(sums)):
        sums[channel] += fixed_point((values[channel] - origin[channel]) * factor, ceiling)


@inlined
def _least_sums(left: Array, totals: Array) -> int:
    least_left = least_right = 2**62
    for channel in range(len(left)):
        least_left = min(least_left, left[channel])
        least_right = min(least_right, totals[channel] - left[channel])
    return least_left + least_right


@reassociated
def _squared_sums(left: Array, totals: Array) -> tuple[float, float]:
    of_left = of_right = 0.0
    for channel in range(len(left)):
        a, b = np.float64(left[channel]), np.float64(totals[channel] - left[channel])
        of_left += a * a
        of_right += b * b
    return of_left, of_right


@compiled
def _totals(rows: Array, terms: Terms, origin: Array, masses: Array) -> tuple[Array, int]:
    totals, mass = np.zeros(len(origin), np.int64), 0
    for row in rows:
        _add_row(totals, terms, origin, row)
        mass += masses[row]
    return totals, mass


@compiled
def _scan_splits(
    start: int,
    stop: int,
    columns: SortedColumns,
    terms: Terms,
    origin: Array,
    masses: Array,
    squares: bool,
    totals: Array,
    total_mass: int,
    scores: Array,
    positions: Array,
) -> None:
    uncut = totals.min()
    for feature in range(start, stop):
        items, ranks = columns.items[feature], columns.ranks[feature]
        left, mass, best, position = np.zeros(len(totals), np.int64), 0, np.inf, -1
        for at in range(len(items) - 1):
            _add_row(left, terms, origin, items[at])
            mass += masses[items[at]] if squares else 0
            if ranks[at] == ranks[at + 1]:
                continue
            if squares:
                of_left, of_right = _squared_sums(left, totals)
                score = -(of_left / mass + of_right / (total_mass - mass))
            else:
                score = np.float64(_least_sums(left, totals) - uncut)
            if score < best:
                best, position = score, at
        scores[feature, 0], positions[feature, 0] = best, position


def best_split(
    columns: SortedColumns, terms: Terms, origin: Array, masses: Array, squares: bool
) -> Cuts:
    n_features, length = columns.items.shape
    best, totals = no_cuts(n_features, 1), _totals(columns.items[0], terms, origin, masses)
    arguments = (columns, terms, origin, masses, squares, *totals)
    in_parallel(_scan_splits, n_features, 4 * length * (len(origin) + 10), *arguments, *best)
    return best_of_features(*best)
