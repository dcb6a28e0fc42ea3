"""The mean or greatest distance of listed pairs of clusters, in float64."""

from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch, warps
from gpuclust.backends.layout import Array, Measure, Members

PAIRS_PER_WARP = 4096
MOST_WARPS_PER_PAIR = 2**14  # enough to fill a device; one thread then adds up their results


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
