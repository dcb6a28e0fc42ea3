"""Each query's nearest clusters, with no distance ever stored."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import THREADS, blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.linkage.neighbor_lists import empty_neighbor_lists, join_slices
from gpuclust.backends.layout import Array, Link, Measure
from gpuclust.backends.tiled.layout import Blocks, Search

BLOCKS_PER_SLICE = 16  # at least, since every slice starts with the queries' own blocks


def target_slices(first_panel: Array, n_panels: int, most: int) -> int:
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
    n_slices = target_slices(queries.first_panel, len(queries.panels), most)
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
