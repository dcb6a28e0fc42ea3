"""The probes of the primitives on pairs of points and of clusters."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.app.doctor.probes.case import N_FEATURES, Case, probe
from gpuclust.backends import layout
from gpuclust.backends.layout import GONE, N_NEIGHBORS, Link, Measure, Norm
from gpuclust.backends.tiled.layout import TILE, CenterQueue, Search


@probe
def filter_speedup(case: Case) -> Any:
    """A GPU refuses the filter if its tensor cores fail their known-answer check."""
    return np.array(case.device.xp is np or case.device.filter_speedup(N_FEATURES) > 0)


def _codes(case: Case) -> layout.Codes:
    return case.device.quantize(case.points, case.up(case.rows), case.packer.origin)


def _is_close_below(bounds: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Each backend rounds to its own integers, so the bounds themselves cannot be compared."""
    return (bounds <= true) & (bounds > 0.8 * true)


@probe
def quantize(case: Case) -> Any:
    return _is_close_below(
        case.device.to_host(_codes(case).squared_lengths), (case.X**2).sum(axis=1)
    )


@probe
def filter_neighbors(case: Case) -> Any:
    found, device, firsts = [], case.device, case.members.offsets[:-1]
    queries, squares = case.rows[:TILE], cdist(case.X[:TILE], case.X, "sqeuclidean")
    of_groups = np.array(
        [
            np.maximum.reduceat(cdist(own, case.X, "sqeuclidean").max(axis=0), firsts)
            for own in np.split(case.X, firsts[1:])
        ]
    )
    for members, own, active, true, link in (
        (None, queries, case.rows, squares, Link.ADDITIVE),
        (case.device_members, case.clusters, case.clusters, of_groups, Link.MAX),
    ):
        true[own, own] = np.inf
        asked = case.all_up(own, np.full(len(own), np.inf), active, np.zeros(case.n), case.rows)
        bounds, _ = device.filter_neighbors(
            _codes(case), members, layout.Queries(*asked), link, N_NEIGHBORS, lambda _: None
        )
        found.append(_is_close_below(device.to_host(bounds), np.sort(true)[:, :N_NEIGHBORS]))
    return found


@probe
def group_lanes(case: Case) -> Any:
    """A GPU may start a new block sooner, but only after more clusters than there are here."""
    return case.device.group_lanes(case.device_members, case.up(case.clusters))


@probe
def pack(case: Case) -> Any:
    return case.packer.panels(case.points, case.up(case.rows[: case.n // TILE * TILE]))


@probe
def nearest_clusters(case: Case) -> Any:
    found = []
    singles = case.packer.single_points(*case.all_up(case.X, case.rows))
    for blocks, link in ((singles, Link.WARD), (case.groups, Link.MAX)):
        first = case.device.to_host(blocks.first_cluster)
        slots, spare = case.rows[: first[-1]], first[-1] + TILE
        homes = (np.searchsorted(first, slots, side="right") - 1).astype(np.int32)
        cutoffs = np.full(len(slots), np.inf, case.dtype)
        scalars = np.full(spare, link == Link.WARD, case.dtype)
        tags = np.arange(spare, dtype=np.int32)
        search = Search(*case.all_up(slots, homes, cutoffs, scalars, tags))
        measure = Measure(Norm.SQUARES, link=link)
        found += case.device.nearest_clusters(blocks, blocks, search, measure)[:2]
    return found


@probe
def cluster_matrix(case: Case) -> Any:
    largest_first = np.argsort(-np.diff(case.members.offsets), kind="stable")
    given = case.points, case.device_members, case.up(largest_first, np.int32)
    matrix = case.device.cluster_matrix(*given, Measure(Norm.SQUARES, link=Link.MEAN), case.dtype)
    matrix = case.device.to_host(matrix).astype(case.dtype)
    return matrix[~np.eye(len(matrix), dtype=bool)]


@probe
def group_distances(case: Case) -> Any:
    given = case.points, case.device_members, *case.all_up(case.clusters[1:], case.clusters[:-1])
    return case.device.group_distances(*given, Measure(Norm.SQUARES, link=Link.MEAN))


@probe
def cluster_totals(case: Case) -> Any:
    given = case.up(case.X), case.members.offsets.astype(np.int64), range(case.n)
    return case.device.cluster_totals(*given, Measure(Norm.SQUARES), True)


@probe
def row_totals(case: Case) -> Any:
    given = case.up(case.X), case.members.offsets.astype(np.int64), range(3, case.n // 2)
    return case.device.row_totals(*given, Measure(Norm.SQUARES), True)


@probe
def merge_centers(case: Case) -> Any:
    size = case.n // TILE * TILE
    # Float32 cannot tell the neighbours of half of these apart, so both kinds of search run.
    centers = case.up(case.X + 2.0**30 * (case.rows[:, None] % 2))
    panels = case.device.pack(centers, case.up(case.rows[:size]), case.packer.origin, float)
    # Every bound is 0 and names the empty position, so each has to be searched.
    births, bounds = np.zeros(size, np.int32), np.zeros(size)
    births[0], bounds[0] = GONE, np.inf
    state = case.all_up(np.ones(size), births, np.zeros(size, np.int32), bounds)
    pairs, heights = case.device.merge_centers(CenterQueue(panels, *state), 1, 40, True)
    return np.sort(pairs), heights


@probe
def merge_means(case: Case) -> Any:
    means, variances = case.all_up(case.X.copy(), case.whole_weights.astype(float))
    case.device.merge_means(means, variances, case.unions)
    return means, variances


@probe
def merge_matrix(case: Case) -> Any:
    matrix = case.matrix(first_live=60)
    case.device.merge_matrix(matrix, case.unions, case.device.xp.zeros(30), Link.MEAN)
    return matrix.values[1:60:2, 60:]


@probe
def nearest_in_matrix(case: Case) -> Any:
    matrix, scalars = case.matrix(first_live=0), case.device.xp.ones(case.n)
    return case.device.nearest_in_matrix(matrix, case.up(case.rows[:50]), scalars, Link.WARD)
