"""The cut scans that separate centres, in time that follows the stored values."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpuclust.backends.cpu.small.columns import Cut, as_cuts
from gpuclust.backends.cpu.small.explanation_size import explanation_sizes
from gpuclust.backends.cpu.sparse.columns import SparseColumns, Sweep
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms
from gpuclust.backends.protocols import Backend

FIRST_BLOCK = 16  # features; each further block is twice as wide
BLOCK_ENTRIES = 2**22  # the most values that are made dense at once
BOUND_ROUNDING = 1e-12


def _sweeps(columns: SparseColumns, nodes: OpenNodes) -> Iterator[tuple[Sweep, Array, Array]]:
    """Yield each node, the centres on the left of each of its cuts, and which are allowed."""
    for span, least in zip(pairwise(nodes.offsets), nodes.least_centers, strict=True):
        sweep = Sweep(columns.segment(*span))
        intervals = sweep.on_left(np.repeat(np.array([0, 1], np.int64), [sweep.n, sweep.k]))
        yield (
            sweep,
            intervals,
            sweep.is_interval & (np.minimum(intervals, sweep.k - intervals) >= least),
        )


def _mistakes(sweep: Sweep, centers: Array, labels: Array, weights: Array) -> Array:
    """Return the weight of the rows that each cut parts from their centres.

    `centers` are the node's own, and `labels` and the int64 `weights` are by its rows. A row is a
    mistake from its own value up to its centre's, or the other way round.
    """
    steps, flat = np.zeros(len(sweep.items), np.int64), centers.ravel()
    stored = np.flatnonzero(sweep.items < sweep.n)
    own, rows = weights[sweep.items[stored]], sweep.items[stored]
    cells = labels[rows] * np.int64(centers.shape[1]) + sweep.features[stored]
    steps[stored] = np.sign(flat[cells] - sweep.values[stored]).astype(np.int64) * own
    # The rows at zero are counted as a centre's whole weight, less that of its stored rows.
    by_cell, by_label = np.zeros(centers.size, np.int64), np.zeros(len(centers), np.int64)
    np.add.at(by_cell, cells, np.sign(flat[cells]).astype(np.int64) * own - steps[stored])
    np.add.at(by_label, labels, weights)
    stored = np.flatnonzero((sweep.items >= sweep.n) & (sweep.items < sweep.n + sweep.k))
    which, signs = sweep.items[stored] - sweep.n, np.sign(sweep.values[stored]).astype(np.int64)
    cells = which * np.int64(centers.shape[1]) + sweep.features[stored]
    steps[stored] = by_cell[cells] - signs * by_label[which]
    return sweep.running_sums(steps, 0)


def fewest_mistakes(
    columns: SparseColumns, nodes: OpenNodes, labels: Array, weights: Array, per_center: bool
) -> Cuts:
    found = []
    for sweep, intervals, is_cut in _sweeps(columns, nodes):
        own = sweep.centers.searchsorted(labels[sweep.rows])
        mistakes = _mistakes(sweep, columns.centers[sweep.centers], own, weights[sweep.rows])
        divisors = np.maximum(np.minimum(intervals, sweep.k - intervals), 1) if per_center else 1
        found.append(sweep.best(mistakes / divisors, is_cut))
    return as_cuts(found)


def cheapest_cuts(
    dense: Backend,
    columns: SparseColumns,
    nodes: OpenNodes,
    terms: Terms,
    depth_factor: float,
    tested: Array,
) -> Cuts:
    """Bound every cut from below, and scan in full only the features that may still win.

    A row that a cut parts from its cheapest centre pays at least for its second cheapest.
    """
    found = []
    for index, (sweep, intervals, is_cut) in enumerate(_sweeps(columns, nodes)):
        n_left = sweep.on_left(np.ones(sweep.n, np.int64))
        cuts = np.flatnonzero(
            is_cut & (n_left >= intervals) & (sweep.n - n_left >= sweep.k - intervals)
        )
        if not len(cuts):
            found.append(Cut())
            continue
        values, weights = terms.values[np.ix_(sweep.rows, sweep.centers)], terms.weights[sweep.rows]
        own = Terms(values, weights, terms.scales[index, None], terms.ceilings[index, None])
        with np.errstate(over="ignore", invalid="ignore"):
            costs = np.fmin(values * (weights * own.scales)[:, None], own.ceilings).astype(np.int64)
        least, second = np.partition(costs, 1, axis=1)[:, :2].T
        centers, features = columns.centers[sweep.centers], sweep.features[cuts]
        mistakes = _mistakes(sweep, centers, costs.argmin(axis=1), second - least)
        bounds = (least.sum() + mistakes[cuts]).astype(np.float64)
        if depth_factor:
            shapes = n_left[cuts], sweep.n, intervals[cuts], sweep.k, tested[index, features]
            bounds += float(depth_factor) * max(int(least.sum()), 1) * explanation_sizes(*shapes)

        firsts = np.flatnonzero(np.diff(features, prepend=-1))
        bounds = np.minimum.reduceat(bounds, firsts) * (1 - BOUND_ROUNDING)
        order, best, width = bounds.argsort(kind="stable"), Cut(), FIRST_BLOCK
        node = OpenNodes(np.array([0, sweep.n + sweep.k]), *(v[index, None] for v in nodes[1:]))
        matrix, ranking = columns.X.matrix[sweep.rows].tocsc(), dense.rank_centers(values)
        while len(order := order[bounds[order] <= best.score]):
            block, order = np.sort(features[firsts[order[:width]]]), order[width:]
            points = matrix[:, block].toarray(order="C"), np.ascontiguousarray(centers[:, block])
            given = node, own, ranking, depth_factor, tested[index, block][None]
            cut = dense.cheapest_cuts(dense.index_columns(*points), *given)
            best = min(best, Cut(cut.scores[0], block[cut.features[0]], cut.thresholds[0]))
            width = min(2 * width, BLOCK_ENTRIES // sweep.n + 1)
        found.append(best)
    return as_cuts(found)
