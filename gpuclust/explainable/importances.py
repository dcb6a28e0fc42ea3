"""How much of a tree's work each feature does."""

import numpy as np

from gpuclust.backends.layout import Array
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.metrics.costs import Sample


def feature_importances(tree: ThresholdTree, sample: Sample, leaves: Array) -> np.ndarray:
    """Each feature's share of the sum of squares that the cuts remove; all 0 with no cut."""
    backend = sample.backend
    origins = backend.asarray(np.repeat(sample.rows(np.array([0])), len(tree.feature), axis=0))
    weights = sample.weights / sample.host_weights.max()
    sums = backend.to_host(backend.cluster_sums(sample.X, leaves, weights, origins))
    gains = np.zeros(tree.n_features)
    for node in np.flatnonzero(tree.feature >= 0)[::-1]:
        left, right = sums[tree.left[node]], sums[tree.right[node]]
        sums[node] = left + right
        apart = left[:-1] / left[-1] - right[:-1] / right[-1]
        gains[tree.feature[node]] += left[-1] * (right[-1] / sums[node, -1]) * (apart @ apart)
    return gains / (gains.sum() or 1)
