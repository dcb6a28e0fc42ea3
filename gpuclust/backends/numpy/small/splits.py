"""The cut scan that keeps a running sum of every channel, along sorted columns."""

import numpy as np
import scipy.sparse

from gpuclust.backends.layout import Array, Charge, Cuts, Terms
from gpuclust.backends.numpy.pruning import Cut, as_cuts
from gpuclust.backends.numpy.small.columns import SortedColumns

BLOCK_ENTRIES = 2**16  # of the running sums for a block of features
RUN = 32  # rows between two exact sums of a bound


def best_split(
    columns: SortedColumns,
    terms: Terms,
    origin: Array,
    masses: Array,
    charge: int,
    least_masses: tuple[int, int],
) -> Cuts:
    rows = columns.members
    on_left, mass = masses[columns.items[:, :-1]].cumsum(axis=1), masses[rows].sum()
    on_right = mass - on_left
    is_cut = columns.gaps() & (on_left >= least_masses[0]) & (on_right >= least_masses[1])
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
    if charge == Charge.SQUARED_SUMS and len(features) > 2 * step:
        bounds = np.where(is_cut, _least_scores(values, order, on_left, on_right), 0).min(axis=1)
    features, best = features[bounds[features].argsort(kind="stable")], Cut()
    for first in range(0, len(features), step):
        block = np.sort(features[first : first + step])
        if bounds[block].min() > best.score:
            break
        left = values.take(order[block, :-1], axis=0)
        np.cumsum(left, axis=1, out=left)
        scores = _scores(left, values.sum(axis=0), on_left[block], on_right[block], charge)
        scores[~is_cut[block]] = np.inf
        slot, position = divmod(int(scores.argmin()), scores.shape[1])
        feature = int(block[slot])
        best = min(best, Cut(scores[slot, position], feature, columns.values[feature, position]))
    return as_cuts([best])


def _scores(left: Array, totals: Array, on_left: Array, on_right: Array, charge: int) -> Array:
    if charge == Charge.LEFT_SUM:
        return left[..., 0].astype(np.float64)
    if charge == Charge.BEST_CHANNEL:
        return (left.min(axis=2) + (totals - left).min(axis=2) - totals.min()).astype(np.float64)
    return -(_squares(left) / on_left + _squares(totals - left) / on_right)


def _squares(sums: Array) -> Array:
    sums = sums.astype(np.float64, copy=False)
    return np.einsum("...c,...c->...", sums, sums)


def _least_scores(values: Array, order: Array, on_left: Array, on_right: Array) -> Array:
    """Bounds under SQUARED_SUMS, from the sums at every RUN rows and the triangle inequality."""
    n, rough = len(values), values.astype(np.float64)
    lengths, totals = np.sqrt(_squares(rough)), rough.sum(axis=0)
    ends, sizes = np.append(np.arange(0, n, RUN), n), np.arange(1, n)
    nearest_end = np.minimum((sizes + RUN // 2) // RUN, len(ends) - 1)
    left, right = np.empty((2, len(order), len(ends)))
    for feature, rows in enumerate(order):
        runs = scipy.sparse.csr_array((np.ones(n), rows, np.append(0, ends)), (len(ends), n))
        sums = (runs @ rough).cumsum(axis=0)
        left[feature], right[feature] = _squares(sums), _squares(totals - sums)
    walked = np.pad(lengths[order].cumsum(axis=1), ((0, 0), (1, 0)))
    slack = abs(walked[:, sizes] - walked[:, ends[nearest_end]]) + 1e-9 * lengths.sum()
    left, right = (np.sqrt(side)[:, nearest_end] + slack for side in (left, right))
    return -(left**2 / on_left + right**2 / on_right)
