"""The cut scan that keeps a running sum of every channel, along sorted columns."""

import numpy as np

from gpuclust.backends.cpu.small.columns import Cut, SortedColumns, as_cuts
from gpuclust.backends.layout import Array, Cuts, SplitCriterion, Terms

BLOCK_ENTRIES = 2**16  # features go in blocks, to keep their running sums this small
BOUND_CHANNELS = 16  # with this many channels, it pays to bound the features before scanning
RUN = 16  # _least_scores takes the rows in runs of this length


def best_split(
    columns: SortedColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    rows = columns.members
    on_left = fixed_point_weights[columns.items[:, :-1]].cumsum(axis=1)
    on_right = fixed_point_weights[rows].sum() - on_left
    is_cut = columns.intervals() & (on_left >= min_weights[0]) & (on_right >= min_weights[1])
    features = np.flatnonzero(is_cut.any(axis=1))
    if not len(features):
        return as_cuts([Cut()])
    with np.errstate(over="ignore"):
        values = (terms.values[rows] - origin) * (terms.weights[rows, None] * terms.scales[0])
    values = np.fmin(values, terms.ceilings[0]).astype(np.int64)
    places = np.empty(len(columns.X), np.int64)
    places[rows] = np.arange(len(rows))
    order, step = places[columns.items], BLOCK_ENTRIES // values.size + 1

    bounds = np.full(len(order), -np.inf)
    if (
        criterion == SplitCriterion.SQUARED_SUMS
        and values.shape[1] >= BOUND_CHANNELS
        and step < len(features)
    ):
        bounds = np.where(is_cut, _least_scores(values, order, on_left, on_right), 0).min(axis=1)
    # Scan the most promising features first, and stop when no bound can beat the best cut.
    features, best = features[bounds[features].argsort(kind="stable")], Cut()
    for first in range(0, len(features), step):
        block = np.sort(features[first : first + step])
        if bounds[block].min() > best.score:
            break
        left = values.take(order[block, :-1], axis=0)
        np.cumsum(left, axis=1, out=left)
        scores = _scores(left, values.sum(axis=0), on_left[block], on_right[block], criterion)
        scores[~is_cut[block]] = np.inf
        slot, position = divmod(int(scores.argmin()), scores.shape[1])
        feature = int(block[slot])
        best = min(best, Cut(scores[slot, position], feature, columns.values[feature, position]))
    return as_cuts([best])


def _scores(left: Array, totals: Array, on_left: Array, on_right: Array, criterion: int) -> Array:
    """Score each cut from its left side's sums by channel, and the weight on each side."""
    if criterion == SplitCriterion.LEFT_SUM:
        return left[..., 0].astype(np.float64)
    if criterion == SplitCriterion.BEST_CHANNEL:
        return (left.min(axis=2) + (totals - left).min(axis=2) - totals.min()).astype(np.float64)
    if criterion == SplitCriterion.SQUARED_SUMS:
        return -(_squares(left) / on_left + _squares(totals - left) / on_right)
    raise ValueError(f"there is no split criterion {criterion!r}")


def _squares(sums: Array) -> Array:
    sums = sums.astype(np.float64, copy=False)
    return np.einsum("...c,...c->...", sums, sums)


def _least_scores(values: Array, order: Array, on_left: Array, on_right: Array) -> Array:
    """Bound each cut's score under SQUARED_SUMS from below, using inner products.

    Adding a row to a sum raises the sum's squared length by the row's own square, and by twice its
    product with the rows before it. The sum at the start of the row's run covers most of those
    rows, and the Gram matrix gives the rest. The result is lowered by a bound on its rounding
    error.
    """
    n, n_channels = values.shape
    rough = np.vstack([values, np.zeros(n_channels)])  # the last row fills the last run
    gram, (later, earlier) = rough @ rough.T, np.tril_indices(RUN, -1)
    owners = np.eye(RUN)[later]
    padded = np.pad(order, ((0, 0), (0, -n % RUN)), constant_values=n)
    products = np.empty(padded.shape)
    for feature, runs in enumerate(padded.reshape(len(order), -1, RUN)):
        rows = rough.take(runs, axis=0)
        sums = np.ones(RUN) @ rows
        before = rows @ (sums.cumsum(axis=0) - sums)[..., None]
        within = gram.take(runs[:, later] * (n + 1) + runs[:, earlier]) @ owners
        products[feature] = (before[..., 0] + within).ravel()
    passed, squares, with_total = order[:, :-1], gram.diagonal(), gram.sum(axis=1)
    error = (n + n_channels) * 2.0**-48 * np.sqrt(squares).sum() ** 2
    left = (2 * products[:, : n - 1] + squares[passed]).cumsum(axis=1) + error
    right = left - 2 * with_total[passed].cumsum(axis=1) + with_total.sum()
    return -(left / on_left + right / on_right)
