"""A row's terms in each channel, and the score of a cut from their sums on its two sides."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.cpu.trees.bin_scan import fixed_point
from gpuclust.backends.jit import inlined, reassociated
from gpuclust.backends.layout import Array, Scalar, SplitCriterion, Terms


class SplitScoring(NamedTuple):
    """The arguments of best_split, in one value for the compiled loops."""

    terms: Terms
    origin: Array
    fixed_point_weights: Array
    criterion: int
    min_left_weight: int
    min_right_weight: int
    unit: float  # under SQUARED_SUMS, floors are divided by this so that they fit in int64

    def of_node(self, node_weight: int) -> "SplitScoring":
        """Set the unit for a node of this fixed-point weight."""
        return self._replace(unit=2.0**62 / node_weight)


@reassociated
def _squared_sums(left: Array, through: Array, totals: Array) -> tuple[float, float]:
    """Return the squared lengths of `left` and of `totals - through`."""
    of_left = of_right = 0.0
    for channel in range(len(left)):
        a, b = np.float64(left[channel]), np.float64(totals[channel] - through[channel])
        of_left, of_right = of_left + a * a, of_right + b * b
    return of_left, of_right


@inlined
def load_row(scoring: SplitScoring, row: Scalar, out: Array) -> None:
    """Write a row's term in each channel, and then its weight, to `out`."""
    terms, origin = scoring.terms, scoring.origin
    values, factor = terms.values[row], terms.weights[row] * terms.scales[0]
    ceiling = terms.ceilings[0]
    for channel in range(len(origin)):
        out[channel] = fixed_point((values[channel] - origin[channel]) * factor, ceiling)
    out[len(origin)] = scoring.fixed_point_weights[row]


@inlined
def score_sides(
    scoring: SplitScoring, left: Array, through: Array, totals: Array, floor: int
) -> float:
    """Score a cut whose left side sums to `left`, and whose right side to `totals - through`.

    For an exact score the two vectors are the same and `floor` is 0. For a bound on a bin, its rows
    are on neither side, and `floor` is the sum of their floors.
    """
    n_channels = len(scoring.origin)
    if scoring.criterion == SplitCriterion.LEFT_SUM:
        return np.float64(left[0] + floor)
    if scoring.criterion == SplitCriterion.BEST_CHANNEL:
        least_left = least_right = uncut = 2**62
        for channel in range(n_channels):
            least_left, uncut = min(least_left, left[channel]), min(uncut, totals[channel])
            least_right = min(least_right, totals[channel] - through[channel])
        return np.float64(least_left + least_right + floor - uncut)
    of_left, of_right = _squared_sums(left[:n_channels], through, totals)
    on_left, on_right = left[n_channels], totals[n_channels] - through[n_channels]
    score = -(of_left / max(on_left, 1) + of_right / max(on_right, 1))
    return (score + floor * scoring.unit) * (1 + 1e-9) if floor else score
