"""Linkage of a matrix on the host, by the updates of Lance and Williams (1967)."""

import numpy as np
from scipy.cluster import hierarchy

from gpuclust.distances.condensed import square_matrix
from gpuclust.distances.scaling import distance_exponent, unscale
from gpuclust.hierarchical.dendrogram import linkage_matrix, linkage_matrix_in_order
from gpuclust.hierarchical.engines.generic import merge_one_by_one
from gpuclust.hierarchical.methods import ON_SQUARES, RULES, WEIGHT_MATTERS


def link_condensed(condensed: np.ndarray, weights: np.ndarray, method: str) -> np.ndarray:
    """The linkage matrix, by one of SciPy's methods. SciPy takes no weights and no infinity."""
    if (method in WEIGHT_MATTERS and (weights != 1).any()) or condensed.max() == np.inf:
        return link_by_updates(condensed, weights, method)
    exponent = distance_exponent(condensed, 2 if method in ON_SQUARES else 1)
    Z = hierarchy.linkage(condensed * 2.0**exponent if exponent else condensed, method)
    Z[:, 2] = unscale(Z[:, 2], exponent)
    return Z


def link_by_updates(condensed: np.ndarray, weights: np.ndarray, method: str) -> np.ndarray:
    """Clusters at an infinite distance from all others merge last."""
    n, squared = len(weights), method in ON_SQUARES
    exponent = distance_exponent(condensed, 1 + squared)
    clusters = _Matrix(square_matrix(condensed, n, exponent, squared=squared), weights, method)
    merges = merge_one_by_one(clusters, n, f"{method} linkage")
    heights = unscale(np.sqrt(merges.heights) if squared else merges.heights, exponent)
    merges = merges._replace(heights=heights)
    if method in RULES:
        return linkage_matrix(merges, nested=True)
    return linkage_matrix_in_order(merges)


class _Matrix:
    """For Ward, centroid and median, the entries are squared distances between centres."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, method: str) -> None:
        self._values, self._weights, self._method = values, weights.copy(), method
        self._live = np.arange(len(values))

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        values = self._values[slot][others]
        if self._method == "ward":
            values /= 0.5 / self._weights[slot] + 0.5 / self._weights[others]
        return values

    def merge(self, a: int, b: int) -> None:
        D, weights = self._values, self._weights
        own = other = 0.5
        if self._method in WEIGHT_MATTERS:
            own, other = weights[[a, b]] / (weights[a] + weights[b])
        weights[a] += weights[b]
        live = self._live = self._live[self._live != b]
        if self._method in ("single", "complete"):
            fold = np.minimum if self._method == "single" else np.maximum
            to_union = fold(D[a][live], D[b][live])
        else:
            to_union = own * D[a][live] + other * D[b][live]
        if self._method in ON_SQUARES:
            # Distances that no points have could take it below zero.
            to_union = np.maximum(to_union - own * other * D[a, b], 0)
        D[a][live] = D[:, a][live] = to_union
