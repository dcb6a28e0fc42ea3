"""Blocked pairwise distances: nearest clusters, the cluster matrix, and listed pairs."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import THREADS, blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.rounds import group_lanes
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import N_NEIGHBORS, Array, Link, Measure, Members, Totals, clusters_of
from gpuclust.backends.tiled.layout import TILE, Blocks, Search, expansion_margin

PAIR_LANES = 8  # as in kernels/pair_distances.cu
PAIRS_PER_WARP = 4096
MOST_WARPS_PER_PAIR = 2**14  # enough to fill a device; one thread then adds up their results
BLOCKS_PER_SLICE = 16  # at least, since every slice starts with the queries' own blocks


def pack(points: Array, rows: Array, origin: Array, dtype: Any) -> Array:
    n_features = points.shape[1]
    panels = cupy.empty((len(rows) // TILE, n_features + 1, TILE), dtype)
    keep = 1 - expansion_margin(n_features, float(np.finfo(dtype).eps))
    launch("pack", len(panels), points, rows, origin, n_features, keep, panels)
    return panels


def pair_distances(A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
    out = cupy.empty(len(a))
    sizes = len(a), A.shape[1], measure.norm, measure.p
    launch("pair_distances", blocks_for(len(a) * PAIR_LANES), A, a, B, b, *sizes, out)
    return out


def empty_neighbor_lists(n_slices: int, n_queries: int, dtype: Any) -> tuple[Array, Array]:
    shape = n_slices, n_queries, N_NEIGHBORS
    return cupy.empty(shape, dtype), cupy.empty(shape, np.int32)


def join_slices(values: Array, indices: Array, positions: Array) -> tuple[Array, Array]:
    n_slices, n_queries, _ = values.shape
    if n_slices > 1:
        parts = values, indices, positions, n_slices, n_queries
        values, indices = empty_neighbor_lists(1, n_queries, values.dtype)
        launch("join_neighbor_lists", blocks_for(n_queries), *parts, values, indices)
    return values[0], indices[0]


def _slices(first_panel: Array, n_panels: int, most: int) -> int:
    """Return enough slices to fill the device, and to keep the largest cluster from lagging."""
    largest = 1
    if n_panels >= len(first_panel):
        largest = int((first_panel[1:] - first_panel[:-1]).max())
    return slices_for(n_panels // largest, most)


def _boxes(targets: Blocks, search: Search, link: int) -> tuple[Array, ...]:
    n_blocks, n_rows, _ = targets.anchors.shape
    n_boxes, dtype = n_blocks + blocks_for(n_blocks), targets.anchors.dtype
    corners = (cupy.empty((n_rows - 1, n_boxes), dtype) for _ in range(2))
    boxes = (*corners, cupy.empty(n_boxes, dtype), cupy.empty(n_boxes, np.int32))
    clusters = targets.anchors, targets.first_cluster, search.scalars, search.tags
    sizes = n_blocks, n_boxes, n_rows - 1
    launch("fill_boxes", warps(n_boxes * n_rows), *clusters, *sizes, link, *boxes)
    return boxes


def nearest_clusters(
    queries: Blocks, targets: Blocks, search: Search, measure: Measure
) -> tuple[Array, Array, int]:
    n_queries, n_blocks = len(search.positions), len(targets.anchors)
    most = min(n_blocks // BLOCKS_PER_SLICE, THREADS)
    n_slices = _slices(queries.first_panel, len(queries.panels), most)
    found = empty_neighbor_lists(n_slices, n_queries, targets.panels.dtype)
    pairs = cupy.zeros(1, np.uint64)
    launch(
        "nearest_clusters",
        (len(queries.anchors), n_slices),
        *queries,
        *targets[:-1],
        *search,
        *_boxes(targets, search, measure.link),
        *(n_queries, n_blocks, targets.panels.shape[1] - 1, measure.p, measure.link),
        *found,
        pairs,
        NORM=measure.norm,
        GROUPS=measure.link in (Link.MEAN, Link.MAX),
    )
    return *join_slices(*found, search.positions), int(pairs[0])


def cluster_matrix(
    points: Array, members: Members, clusters: Array, measure: Measure, dtype: Any
) -> Array:
    lanes, size = group_lanes(members, clusters), len(clusters)
    panels = pack(points, lanes.rows, cupy.zeros(points.shape[1]), dtype)
    n_blocks, out = len(lanes.first_panel) - 1, cupy.zeros((size, size))
    grid = n_blocks, _slices(lanes.first_panel, len(panels), n_blocks)
    blocks, sizes = (panels, lanes.shares.astype(dtype), *lanes[:3]), (size, points.shape[1])
    launch("cluster_matrix", grid, *blocks, *sizes, measure.p, measure.link, out, NORM=measure.norm)
    return out


def group_distances(points: Array, members: Members, a: Array, b: Array, measure: Measure) -> Array:
    given = points, points.shape[1], measure.norm, measure.p
    return fold_pairs("listed_points", given, members, a, b, measure.link)


def fold_pairs(
    kernel: str, points: tuple[Any, ...], members: Members, a: Array, b: Array, link: int
) -> Array:
    """Run a kernel of group_distances.cu. `points` are the arguments that are its own."""
    offsets = members.offsets
    pairs = (offsets[a + 1] - offsets[a]).astype(np.int64) * (offsets[b + 1] - offsets[b])
    task_ends = cupy.cumsum(cupy.minimum(pairs // PAIRS_PER_WARP + 1, MOST_WARPS_PER_PAIR))
    parts, out = cupy.empty(int(task_ends[-1])), cupy.empty(len(a))
    launch(kernel, warps(len(parts)), *points, *members, a, b, task_ends, len(a), link, parts)
    launch("fold_group_parts", blocks_for(len(a)), parts, task_ends, len(a), link, out)
    return out


def cluster_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    clusters = clusters_of(offsets, rows)
    ends = np.minimum(offsets[: clusters.stop + 1], rows.stop)
    by_row, ends = _by_row(points, ends, rows, rows.start, measure, root)
    out = Totals(*(cupy.empty((len(clusters), clusters.stop)) for _ in Totals._fields))
    span = rows.start, len(rows), clusters.stop, clusters.start
    launch("fold_row_totals", warps(out.sums.size), by_row, ends, *span, *out)
    return out


def row_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    by_row, _ = _by_row(points, offsets, rows, int(offsets[-1]), measure, root)
    return Totals(*(by_row[field].T for field in range(len(Totals._fields))))


def _by_row(
    points: Array, offsets: np.ndarray, rows: range, diagonal: int, measure: Measure, root: bool
) -> tuple[Array, Array]:
    """Return the totals as (4, n_clusters, len(rows)), and the offsets on the device."""
    n_panels, n_clusters, stop = -(-len(rows) // TILE), len(offsets) - 1, int(offsets[-1])
    # Slices of about equal work, cut between clusters.
    even = np.linspace(0, stop, slices_for(n_panels, -(-stop // TILE)) + 1)
    slices = np.unique(np.searchsorted(offsets, even)).astype(np.int32)
    by_row, ends = cupy.empty((4, n_clusters, len(rows))), upload(offsets, np.int32)
    span = rows.start, len(rows), diagonal, n_clusters
    launch(
        "row_totals",
        (n_panels, len(slices) - 1),
        *(points, ends, upload(slices), *span, points.shape[1], measure.p, root, by_row),
        NORM=measure.norm,
    )
    return by_row, ends
