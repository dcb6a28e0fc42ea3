"""The cut scans on the GPU.

Each warp scores one stretch, which is a run of consecutive positions in one feature's sorted order
within one node. A last kernel keeps the best cut of each node.
"""

from collections.abc import Iterator

import cupy
import numpy as np

from gpuclust.backends.cuda.cuts import SPAN, SortedColumns
from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.layout import Array, Cuts, OpenNodes, Terms

# Some scans need 16 bytes of scratch for each entry of the columns, so they take this many at once.
ENTRIES_AT_ONCE = 2**25


class _Stretches:
    """Divides the segments into stretches of at most `span` positions (kernels/stretches.cuh).

    `scores` and `positions` are (n_features, count), for a kernel to fill with each one's best cut.
    """

    def __init__(self, offsets: np.ndarray, n_features: int, span: int = SPAN) -> None:
        counts = -(-np.diff(offsets) // span)
        first = np.concatenate([[0], counts.cumsum()])
        starts = np.repeat(offsets[:-1] - span * first[:-1], counts) + span * np.arange(first[-1])
        self.count, self.n_segments = int(first[-1]), len(counts)
        self.starts = cupy.asarray(np.append(starts, offsets[-1]), np.int32)
        self.first = cupy.asarray(first, np.int32)
        self.scores = cupy.empty((n_features, self.count))
        self.positions = cupy.empty((n_features, self.count), np.int32)

    def best_cuts(self, columns: SortedColumns) -> Cuts:
        """Reduce the stretches' best cuts to one for each segment, on the host."""
        best = cupy.empty((3, self.n_segments))
        found = self.scores, self.positions, self.first, self.n_segments
        members = columns.items, columns.items.shape[1], *columns.values
        launch("best_cuts", warps(self.n_segments), *found, *members, best)
        features, thresholds, scores = cupy.asnumpy(best)
        return Cuts(features.astype(np.int64), thresholds, scores)


def _sums_before(values: Array) -> Array:
    """Return the exclusive int64 prefix sums, with the total at the end."""
    return cupy.concatenate([cupy.zeros(1, np.int64), cupy.cumsum(values, dtype=np.int64)])


def fewest_mistakes(
    columns: SortedColumns,
    nodes: OpenNodes,
    labels: Array,
    fixed_point_weights: Array,
    balance: Array,
    per_center: bool,
) -> Cuts:
    n_features, k, _ = balance.shape
    work = _Stretches(nodes.offsets, n_features)
    n_tasks = work.scores.size
    center_ranks, counts = cupy.empty((n_features, k), np.int32), cupy.empty(n_tasks, np.int32)
    order = columns.items, columns.ranks
    located = (*order, work.starts, work.count, n_features, len(labels), k, center_ranks)
    launch("locate_centers", warps(n_tasks), *located, counts)

    terms, sums = (*located, labels, fixed_point_weights, balance), cupy.empty(n_tasks, np.int64)
    launch("sum_mistakes", warps(n_tasks), *terms, sums)

    before = work.first, work.n_segments, _sums_before(sums), _sums_before(counts)
    scoring = cupy.asarray(nodes.least_centers, np.int32), per_center
    launch("scan_mistakes", warps(n_tasks), *terms, *before, *scoring, work.scores, work.positions)
    return work.best_cuts(columns)


def _center_orders(columns: SortedColumns, n_rows: int) -> Iterator[tuple[slice, Array, Array]]:
    """Yield each block of features, with the centres' positions along them and their indices."""
    n_features, length = columns.items.shape
    step = max(ENTRIES_AT_ONCE // length, 1)
    for first in range(0, n_features, step):
        items = columns.items[first : first + step].ravel()
        places = cupy.flatnonzero(items >= n_rows)
        yield slice(first, first + step), (places % length).astype(np.int32), items[places] - n_rows


def _center_counts(nodes: OpenNodes) -> tuple[Array, Array]:
    """Upload where each node's centres start, and how many each side of its cut must get."""
    first_center = cupy.asarray(np.append(0, nodes.n_centers.cumsum()), np.int32)
    return first_center, cupy.asarray(nodes.least_centers, np.int32)


def cheapest_cuts(
    columns: SortedColumns, nodes: OpenNodes, terms: Terms, depth_factor: float, tested: Array
) -> Cuts:
    work = _Stretches(nodes.offsets, len(columns.items))
    first_center, least_centers = _center_counts(nodes)
    tested = cupy.ascontiguousarray(tested.T)
    for part, places, centers in _center_orders(columns, len(terms.values)):
        items, ranks = columns.items[part], columns.ranks[part]
        opening, steps = cupy.zeros(len(places), np.uint64), cupy.empty(items.shape, np.uint64)
        grid = warps(len(items) * work.count)
        layout = work.starts, work.count, len(items), work.first, work.n_segments, first_center
        rows = items, centers, *terms, *terms.values.shape
        launch("gap_costs", grid, *layout, places, *rows, opening, steps)
        costs = opening, cupy.cumsum(steps.ravel(), dtype=np.uint64)
        scoring = least_centers, depth_factor, tested[part]
        found = work.scores[part], work.positions[part]
        launch("score_gaps", grid, *layout, places, ranks, *costs, *scoring, *found)
    return work.best_cuts(columns)


def least_radii(columns: SortedColumns, nodes: OpenNodes, costs: Array) -> Array:
    work = _Stretches(nodes.offsets, 0)
    first_center, least_centers = _center_counts(nodes)
    offsets, radii = cupy.asarray(nodes.offsets, np.int32), cupy.full(work.n_segments, np.inf)
    for part, places, centers in _center_orders(columns, len(costs)):
        items, ranks = columns.items[part], columns.ranks[part]
        sides = cupy.empty(items.shape), cupy.empty(items.shape), cupy.zeros(len(places))
        stretches, gaps = (work.starts, work.count), (work.n_segments, first_center, places)
        rows = items, centers, costs, *costs.shape
        grid = warps(len(items) * work.count)
        launch("side_costs", grid, *stretches, len(items), work.first, *gaps, *rows, *sides)
        scoring = ranks, least_centers
        launch(
            "scan_radii", warps(len(places)), offsets, len(items), *gaps, *scoring, *sides, radii
        )
    return radii


def best_split(
    columns: SortedColumns,
    terms: Terms,
    origin: Array,
    fixed_point_weights: Array,
    criterion: int,
    min_weights: tuple[int, int],
) -> Cuts:
    (n_features, length), n_channels = columns.items.shape, len(origin)
    # With at least as many rows as channels in a stretch, its sums take no more room than its rows.
    work = _Stretches(np.array([0, length]), n_features, max(SPAN, n_channels))
    grid = warps(work.scores.size)
    stretches = columns.items, work.starts, work.count, n_features
    rows = *stretches, *terms, origin, fixed_point_weights, n_channels
    sums = cupy.empty((n_features, work.count, n_channels + 1), np.int64)
    launch("sum_channels", grid, *rows, sums)
    before = cupy.ascontiguousarray(cupy.cumsum(sums, axis=1))
    totals = before[0, -1].copy()
    before -= sums
    found = work.scores, work.positions
    scoring = columns.ranks, before, totals, *min_weights
    launch("scan_channels", grid, *rows, *scoring, *found, CRITERION=criterion)
    return work.best_cuts(columns)
