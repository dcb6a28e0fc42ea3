"""Each cluster's weighted median of each feature."""

import cupy
import numpy as np

from gpuclust.backends.cuda.center_distances import by_row
from gpuclust.backends.cuda.launcher import WARP, launch
from gpuclust.backends.cuda.trees.cluster_sums import group_by_label
from gpuclust.backends.layout import Array


def cluster_medians(X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    rows, offsets = group_by_label(labels, k)
    keys = cupy.empty(X.shape[::-1], np.uint64)
    launch("column_keys", -(-len(X) // WARP), X, rows, *X.shape, keys)
    weights, step = by_row(fixed_point_weights)
    out = cupy.empty((k, X.shape[1]))
    launch(
        "cluster_medians",
        out.size,
        keys,
        weights[rows] if step else weights,
        step,
        offsets,
        *X.shape,
        out,
    )
    return out
