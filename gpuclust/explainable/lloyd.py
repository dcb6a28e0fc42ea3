"""k-means and k-medians: greedy k-means++ seeding (Arthur and Vassilvitskii 2007), then Lloyd."""

import math

import numpy as np

from gpuclust.explainable.weighted_rows import WeightedRows
from gpuclust.progress import Progress

MAX_ITERATIONS = 300
# Lloyd's iterations stop once the centres move by less than this share of the data's mean variance
# (for k-medians, its mean absolute deviation). scikit-learn's KMeans has the same default.
TOLERANCE = 1e-4
FLOAT32_COST_RANGE = 1e15  # a mean cost above this, or below its reciprocal, needs float64
NUDGE = 1e-4  # This is far above rounding, and far below the step between two scaled categories.


def fit_centers(
    data: WeightedRows, k: int, n_init: int, random: np.random.RandomState
) -> np.ndarray:
    """Return the centres of the cheapest of n_init runs, (k, n_features).

    There are fewer than k if the data has fewer distinct rows.
    """
    one_label = data.backend.row_numbers(data.X) * 0
    middle = data.recenter(one_label, np.zeros((1, data.X.shape[1])))
    mean_cost = data.cost(one_label, middle) / data.total_weight
    # Float32 is enough to assign float32 rows, as long as it can hold their costs.
    dtype = data.X.dtype.type if _fits_float32(mean_cost) else np.float64
    tolerance = TOLERANCE * mean_cost / data.X.shape[1]

    def run(progress: Progress) -> tuple[np.ndarray, type]:
        state = random.get_state()
        seeds, cost = _seed(data, k, dtype, random, progress)
        if dtype == np.float64 or _fits_float32(cost):
            return _iterate(data, seeds, dtype, tolerance, progress), dtype
        # The costs within the clusters underflow in float32, and a GPU flushes more than a CPU.
        random.set_state(state)
        seeds, _ = _seed(data, k, np.float64, random, progress)
        return _iterate(data, seeds, np.float64, tolerance, progress), np.float64

    with Progress(f"{data.objective.name} centres", None, "steps") as progress:
        runs = [run(progress) for _ in range(n_init)]
    if n_init == 1:
        return runs[0][0]
    return min(runs, key=lambda found: data.total(data.nearest(*found)[1]))[0]


def past_ties(data: WeightedRows, centers: np.ndarray) -> np.ndarray:
    """Go on from centres at which Lloyd's iterations may have stalled.

    Ordered categories put many rows just between two centres, and moving those lowers the cost.
    A nudge or its opposite moves them, to whichever side rounding had sent them.
    """
    nudge = NUDGE * np.random.RandomState(0).standard_normal(centers.shape)
    cost = data.total(data.nearest(centers)[1])
    tolerance = TOLERANCE * cost / data.total_weight / centers.shape[1]
    with Progress(f"{data.objective.name} centres", None, "steps") as progress:
        for sign in (1, -1):
            moved = _iterate(data, centers + sign * nudge, np.float64, tolerance, progress)
            if (own := data.total(data.nearest(moved)[1])) < cost * (1 - TOLERANCE):
                centers, cost = moved, own
    return centers


def _fits_float32(mean_cost: float) -> bool:
    return 1 / FLOAT32_COST_RANGE < mean_cost < FLOAT32_COST_RANGE


def _seed(
    data: WeightedRows, k: int, dtype: type, random: np.random.RandomState, progress: Progress
) -> tuple[np.ndarray, float]:
    """Choose each centre in turn as the best of a few rows, drawn in proportion to their cost.

    Also returns the rows' mean cost at those centres.
    """
    backend = data.backend
    n_trials = 4 + int(1.5 * math.log(k))
    weights = data.weights / data.heaviest
    ones = backend.row_numbers(data.X) * 0 + 1.0
    centers = [data.draw(ones * weights, random.random_sample(1))[0]]
    costs = data.nearest(centers[0][None], dtype)[1] * weights
    while len(centers) < k and costs.any():
        trials = data.draw(costs, random.random_sample(n_trials))
        after = backend.center_distances(data.X, backend.asarray(trials, dtype), data.norm)
        after = after.astype(np.float64, copy=False)
        after *= weights
        after = data.capped(after, costs)
        best = int(after.sum(axis=1).argmin())
        centers.append(trials[best])
        costs = after[best].copy()
        if data.recomputes:
            # These are the same costs, by a formula that does not repeat all the earlier trials.
            costs = data.nearest(np.array(centers), dtype)[1] * weights
        progress.advance()
    return np.array(centers), float(costs.sum()) * data.heaviest / data.total_weight


def _iterate(
    data: WeightedRows, centers: np.ndarray, dtype: type, tolerance: float, progress: Progress
) -> np.ndarray:
    """Run Lloyd's iterations. A centre that loses all its rows moves to a row of highest cost."""
    power = 1 if data.objective.uses_medians else 2
    for _ in range(MAX_ITERATIONS):
        labels, costs = data.nearest(centers, dtype)
        moved = data.recenter(labels, centers)
        empty = np.isnan(moved[:, 0])
        if empty.any():
            moved[empty] = data.costliest(costs, int(empty.sum()))
        shift = (np.abs(moved - centers) ** power).sum()
        centers = moved
        progress.advance()
        if shift <= tolerance and not empty.any():
            break
    return centers
