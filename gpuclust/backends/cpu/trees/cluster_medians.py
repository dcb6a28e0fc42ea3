"""Each cluster's weighted median of each feature."""

import numpy as np

from gpuclust.backends.cpu.selection import weighted_median
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array
from gpuclust.backends.threads import in_parallel


@compiled
def _cluster_medians(
    start: int,
    stop: int,
    X: Array,
    order: Array,
    offsets: Array,
    fixed_point_weights: Array,
    out: Array,
) -> None:
    """Fill the flat entries start..stop-1 of `out`. `order` groups the rows by cluster."""
    for entry in range(start, stop):
        cluster, feature = divmod(entry, X.shape[1])
        rows = order[offsets[cluster] : offsets[cluster + 1]]
        values, gathered_weights = np.empty(len(rows)), np.empty(len(rows), np.int64)
        for at in range(len(rows)):
            values[at], gathered_weights[at] = X[rows[at], feature], fixed_point_weights[rows[at]]
        out[cluster, feature] = weighted_median(values, gathered_weights) if len(rows) else np.nan


def cluster_medians(X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    offsets = np.concatenate([[0], np.bincount(labels, minlength=k).cumsum()])
    out = np.empty((k, X.shape[1]))
    in_parallel(
        _cluster_medians, out.size, 60 * len(X) / k, X, order, offsets, fixed_point_weights, out
    )
    return out
