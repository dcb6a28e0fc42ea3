"""How much of a tree's work each feature does."""

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.explainable.weighted_rows import WeightedRows


def feature_importances(tree: ThresholdTree, data: WeightedRows, leaves: Array) -> np.ndarray:
    """Return each feature's share of the sum of squares that the cuts remove, (n_features,).

    `leaves` is the leaf of each row of `data`. A tree with no cut gives all zeros.
    """
    backend = data.backend
    origins = backend.asarray(np.repeat(data.rows(np.array([0])), len(tree.feature), axis=0))
    weights = data.weights / data.heaviest
    sums = backend.to_host(backend.cluster_sums(data.X, leaves, weights, origins))
    gains = np.zeros(tree.n_features)
    # Children are visited before their parents. A node's `sums` are by feature, then its weight.
    for node in np.flatnonzero(tree.feature >= 0)[::-1]:
        left, right = sums[tree.left[node]], sums[tree.right[node]]
        sums[node] = left + right
        apart = left[:-1] / left[-1] - right[:-1] / right[-1]
        gains[tree.feature[node]] += left[-1] * (right[-1] / sums[node, -1]) * (apart @ apart)
    return gains / (gains.sum() or 1)
