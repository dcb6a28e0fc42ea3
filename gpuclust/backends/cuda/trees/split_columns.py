"""Share the open nodes' members out among their children."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.stretches import warp_stretches
from gpuclust.backends.layout import Array, Cuts, SplitColumns


def split_columns(
    columns: BinnedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> SplitColumns:
    work, members = warp_stretches(offsets[:-1], offsets[1:]), columns.members
    tests = upload(np.column_stack([cuts.features, cuts.thresholds, kept]))
    destinations = cupy.empty(len(members), np.int8)
    counts = cupy.zeros(1 + 3 * work.count, np.int32)
    given = *work.arguments, members, *columns.values, tests, labels, len(labels), work.count
    launch("choose_sides", warps(work.count), *given, destinations, counts)

    before = cupy.cumsum(counts, dtype=np.int32)
    # By destination (left, right, parted) and node: where its members start in the result.
    starts = cupy.asnumpy(before)[work.first + work.count * np.arange(3)[:, None]].astype(np.int64)
    out = cupy.empty(int(starts[-1, -1]), np.int32)
    chosen = *work.arguments, members, destinations, before, work.count
    launch("scatter_sides", warps(work.count), *chosen, out)
    n_kept = int(starts[-1, 0])
    return SplitColumns(columns._replace(members=out[:n_kept]), np.diff(starts[:2]).T, out[n_kept:])
