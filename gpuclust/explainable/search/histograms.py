"""The sums by bin from which the search chooses a cut, for an octet of features at a time."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import inlined, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.state import (
    LEFT,
    N_BINS,
    OCTET,
    RIGHT,
    Chain,
    SearchProblem,
    count_work,
)

# Names for a flag below. Compiled helpers take their arguments by position.
CLEAR_FIRST, ACCUMULATE = True, False


@inlined
def _needs_weights(problem: SearchProblem) -> bool:
    """Tell whether choosing a cut depends on the weight on each side."""
    return problem.min_leaf_weight > 0 or problem.condition_cost > 0


@subroutine
def _add_octet(
    codes: np.ndarray, features: np.ndarray, rows: np.ndarray, terms: np.ndarray, sums: np.ndarray
) -> None:
    """Add the rows' terms to `sums`, (N_BINS * OCTET,), by their codes in the first 8 features."""
    # A tuple stays in registers, where an array would be read again after each store.
    last = len(features) - 1
    low = features[0], features[min(1, last)], features[min(2, last)], features[min(3, last)]
    high = (
        features[min(4, last)],
        features[min(5, last)],
        features[min(6, last)],
        features[min(7, last)],
    )
    for row in rows:
        own, term = codes[row], terms[row]
        for lane in range(4):
            sums[np.uint64(np.int64(own[low[lane]]) * OCTET + lane)] += term
        if last >= 4:
            for lane in range(4):
                sums[np.uint64(np.int64(own[high[lane]]) * OCTET + 4 + lane)] += term


@subroutine
def add_to_histograms(problem: SearchProblem, chain: Chain, rows: np.ndarray, clear: bool) -> None:
    """Add the rows' `changes`, and if need be their weights, to each feature's histogram."""
    n_features, n_planes = len(chain.features), 1 + _needs_weights(problem)
    for plane in range(n_planes):
        terms = problem.weights if plane else chain.changes
        for first in range(0, n_features, OCTET):
            sums = chain.histograms[plane, first // OCTET]
            for at in range(0, len(sums) if clear else 0, OCTET):
                simd.store(sums, at, simd.filled_octet(sums, 0))
            _add_octet(problem.codes, chain.features[first:], rows, terms, sums)
    count_work(chain, n_planes * (len(rows) + 16) * (n_features + 2))


@inlined
def _cheaper_sides(
    problem: SearchProblem,
    chain: Chain,
    octet: int,
    code: int,
    passed: tuple[Scalar, Scalar],
    totals: tuple[Scalar, Scalar],
    limits: tuple[Scalar, Scalar, Scalar],
) -> tuple[Scalar, Scalar, tuple[Scalar, Scalar]]:
    """Move an octet of cuts past one more bin, and return what each side of them would pay.

    `passed` and `totals` are the sums of the changes and of the weights: before this bin, and over
    all. The first is returned, updated. `limits` are the price of a unit of weight, and the least
    and the most that the paying side may weigh.
    """
    (low, low_weight), (per_weight, least, most) = passed, limits
    low = low + simd.load_octet(chain.histograms[0, octet], code * OCTET)
    on_left, on_right = low, totals[0] - low
    if _needs_weights(problem):
        low_weight = low_weight + simd.load_octet(chain.histograms[1, octet], code * OCTET)
        high_weight, never = totals[1] - low_weight, simd.filled_octet(chain.changes, np.inf)
        on_left = simd.where_less(low_weight, least, never, on_left + per_weight * low_weight)
        on_left = simd.where_less(most, low_weight, never, on_left)
        on_right = simd.where_less(high_weight, least, never, on_right + per_weight * high_weight)
        on_right = simd.where_less(most, high_weight, never, on_right)
    return on_left, on_right, (low, low_weight)


@subroutine
def best_cut(
    problem: SearchProblem, chain: Chain, n_moved: int, n_staying: int, per_weight: float
) -> tuple[float, Scalar, int, int]:
    """Find the cut and side whose rows have the least sum of changes in the histograms.

    Those rows also pay `per_weight` for each unit of weight. They must be heavy enough for
    `n_moved` leaves, and the other rows for `n_staying`. Returns the sum, the feature, the bin, and
    the side (LEFT or RIGHT).
    """
    floats, n_features = chain.changes, len(chain.features)
    zeros, one = simd.filled_octet(floats, 0), simd.filled_octet(floats, 1)
    total = weight = zeros
    for at in range(0, N_BINS * OCTET, OCTET):
        total = total + simd.load_octet(chain.histograms[0, 0], at)
        weight = weight + simd.load_octet(chain.histograms[1, 0], at)
    # Every feature has the same totals, but for rounding. The first serves them all.
    total, weight = (
        simd.filled_octet(floats, simd.lane(total, 0)),
        simd.filled_octet(floats, simd.lane(weight, 0)),
    )
    least, most = simd.filled_octet(floats, -np.inf), simd.filled_octet(floats, np.inf)
    if problem.min_leaf_weight:
        least = simd.filled_octet(floats, n_moved * problem.min_leaf_weight)
        most = weight - simd.filled_octet(floats, n_staying * problem.min_leaf_weight)
    limits = simd.filled_octet(floats, per_weight), least, most

    best, best_slot, best_choice = np.float32(np.inf), 0, 0
    for first in range(0, n_features, OCTET):
        # A choice is twice the bin, plus 1 for the right side.
        passed, choice, choices = (zeros, zeros), zeros, zeros
        cheapest = simd.filled_octet(floats, np.inf)
        for code in range(N_BINS - 1):
            on_left, on_right, passed = _cheaper_sides(
                problem, chain, first // OCTET, code, passed, (total, weight), limits
            )
            cost, chosen = (
                simd.lesser(on_left, on_right),
                simd.where_less(on_right, on_left, choice + one, choice),
            )
            choices, cheapest = (
                simd.where_less(cost, cheapest, chosen, choices),
                simd.lesser(cost, cheapest),
            )
            choice = choice + (one + one)
        for lane in range(min(OCTET, n_features - first)):
            if simd.lane(cheapest, lane) < best:
                best, best_slot = simd.lane(cheapest, lane), first + lane
                best_choice = int(simd.lane(choices, lane))
    count_work(chain, 60 * (n_features + 12))
    side = RIGHT if best_choice % 2 else LEFT
    return np.float64(best), np.int64(chain.features[best_slot]), best_choice // 2, side
