"""The cut scan that keeps a running sum of every channel, along sparse columns."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpuclust.backends.cpu.small.columns import Cut, as_cuts
from gpuclust.backends.cpu.sparse.columns import SparseColumns, Sweep
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Compressed, Cuts, SplitCriterion, Terms
from gpuclust.backends.threads import in_parallel


def best_split(
    columns: SparseColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    sweep = Sweep(columns)
    on_left = sweep.on_left(fixed_point_weights[sweep.rows])
    on_right = fixed_point_weights[sweep.rows].sum() - on_left
    is_cut = sweep.is_interval & (on_left >= min_weights[0]) & (on_right >= min_weights[1])
    if not is_cut.any():
        return as_cuts([Cut()])
    values, factors = terms.values[sweep.rows], terms.weights[sweep.rows] * terms.scales[0]
    squares = np.zeros(len(sweep.items))
    if isinstance(values, SparsePoints):
        full, values, rest = values.parts
        squares = _squared_sums(sweep, rest, factors)
        origin = origin[full]
    with np.errstate(over="ignore"):
        channels = np.fmin((values - origin).T * factors, terms.ceilings[0]).astype(np.int64)
    sums = ((sweep.on_left(channel), channel.sum()) for channel in channels)
    if criterion == SplitCriterion.LEFT_SUM:
        scores = next(sums)[0]
    elif criterion == SplitCriterion.BEST_CHANNEL:
        scores = _best_channels(sums) - channels.sum(axis=1).min()
    else:
        scores = -_gains(sums, squares, np.maximum(on_left, 1), np.maximum(on_right, 1))
    return as_cuts([sweep.best(scores.astype(np.float64, copy=False), is_cut)])


def _best_channels(sums: Iterator[tuple[Array, int]]) -> Array:
    least_left, total = next(sums)
    least_right = total - least_left
    for left, total in sums:
        np.minimum(least_left, left, out=least_left)
        np.minimum(least_right, np.subtract(total, left, out=left), out=least_right)
    return least_left + least_right


def _gains(
    sums: Iterable[tuple[Array, int]], squares: Array, on_left: Array, on_right: Array
) -> Array:
    """`squares` is what the sparse channels add to either side."""
    left_squares, right_squares = squares, squares.copy()
    for left, total in sums:
        left_squares += left.astype(np.float64) ** 2
        right_squares += (total - left).astype(np.float64) ** 2
    return left_squares / on_left + right_squares / on_right


def _squared_sums(sweep: Sweep, rows: Array, weights: Array) -> Array:
    """Return the squared length of each side's weighted sum of deviations from the rows' mean.

    The two sides' sums are opposite, so only the side without the zeros is added up. Bisection is
    the one method with sparse channels, and its origin is that mean.
    """
    mean, out = (weights / weights.sum()) @ rows, np.zeros(len(sweep.items))
    ends = sweep.starts, sweep.zeros, sweep.starts + sweep.lengths
    by_row = np.column_stack([weights, weights * (rows @ mean)])
    given = *ends, sweep.items, Compressed.of(rows), by_row, mean @ mean, rows.shape[1], out
    in_parallel(
        _sweep_squares, len(sweep.starts), 8 * rows.nnz**2 / rows.shape[0] / len(ends[0]), *given
    )
    return out


@inlined
def _add_row(rows: Compressed, row: int, weight: float, sums: Array) -> float:
    """Add a weighted row to the sums, and return how much their squared length grows."""
    growth = 0.0
    for entry in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
        column, value = np.uint64(rows.indices[entry]), weight * rows.values[entry]
        growth += value * (2 * sums[column] + value)
        sums[column] += value
    return growth


@compiled
def _sweep_squares(
    start: int,
    stop: int,
    starts: Array,
    zeros: Array,
    ends: Array,
    items: Array,
    rows: Compressed,
    by_row: Array,
    mean_square: float,
    n_channels: int,
    out: Array,
) -> None:
    """Walk from each end of a feature to its zeros. `by_row` has w and w * (row @ mean)."""
    sums = np.zeros(n_channels)
    for feature in range(start, stop):
        for first, step in ((starts[feature], 1), (ends[feature] - 1, -1)):
            square = weight = along = 0.0
            for at in range(first, zeros[feature], step):
                row = items[at]
                square += _add_row(rows, row, by_row[row, 0], sums)
                weight, along = weight + by_row[row, 0], along + by_row[row, 1]
                out[at - (step < 0)] = square - weight * (2 * along - weight * mean_square)
            for at in range(first, zeros[feature], step):
                for entry in range(rows.offsets[items[at]], rows.offsets[items[at] + 1]):
                    sums[np.uint64(rows.indices[entry])] = 0
