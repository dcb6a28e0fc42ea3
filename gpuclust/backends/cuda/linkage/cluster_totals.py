"""Sums and extremes of distances by pair of clusters."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch, slices_for, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import Array, Measure, Totals, clusters_of
from gpuclust.backends.tiled.layout import TILE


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
