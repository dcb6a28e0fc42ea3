"""SciPy's seven linkages of a matrix on the host, which an UpdateRule keeps current."""

import numpy as np
from scipy.cluster import hierarchy

from gpuclust.backends.layout import Link
from gpuclust.distances.condensed import square_matrix
from gpuclust.distances.scaling import distance_exponent, unscale
from gpuclust.hierarchical import small
from gpuclust.hierarchical.dendrogram import linkage_matrix_by_height, linkage_matrix_in_order
from gpuclust.hierarchical.engines.generic import merge_one_by_one
from gpuclust.hierarchical.engines.mutual_neighbors import bookkeeping_bytes
from gpuclust.hierarchical.problem import Hierarchy, LinkageProblem
from gpuclust.hierarchical.update_rules import MergingPair, UpdateRule, ward_scalars


def link_small(rule: UpdateRule, problem: LinkageProblem) -> Hierarchy:
    """Hand all the distances to SciPy, unless there are weights or infinities, which it lacks."""
    condensed, exponent = small.all_distances(problem)
    if (rule.uses_weights and (problem.weights != 1).any()) or condensed.max() == np.inf:
        Z = link_by_updates(rule, problem, condensed)
    else:
        further = distance_exponent(condensed, 2 if rule.on_squares else 1)
        Z = hierarchy.linkage(condensed * 2.0**further if further else condensed, rule.name)
        Z[:, 2] = unscale(Z[:, 2], further)
    Z[:, 2] = unscale(Z[:, 2], exponent)
    return Hierarchy(Z)


def link_distances(rule: UpdateRule, problem: LinkageProblem) -> Hierarchy:
    problem.check_matrix_memory(matrix_bytes(problem), on_device=False)
    return Hierarchy(link_by_updates(rule, problem, problem.condensed()))


def matrix_bytes(problem: LinkageProblem) -> int:
    """Return the memory that a linkage over the square matrix of the input needs."""
    n = problem.data.n
    return problem.data.condensed_bytes + 8 * n * n + bookkeeping_bytes(n)


def link_by_updates(rule: UpdateRule, problem: LinkageProblem, condensed: np.ndarray) -> np.ndarray:
    """Return the linkage matrix. Clusters at an infinite distance from all others merge last."""
    n, squared = problem.data.n, rule.on_squares
    exponent = distance_exponent(condensed, 2 if squared else 1)
    square = square_matrix(condensed, n, exponent, squared=squared)
    merges = merge_one_by_one(_UpdatedMatrix(rule, square, problem.weights), n, problem.title)
    heights = unscale(np.sqrt(merges.heights) if squared else merges.heights, exponent)
    merges = merges._replace(heights=heights)
    return linkage_matrix_by_height(merges) if rule.reducible else linkage_matrix_in_order(merges)


class _UpdatedMatrix:
    """Under a rule on squares, the entries are squared distances between the clusters' centres."""

    def __init__(self, rule: UpdateRule, square: np.ndarray, weights: np.ndarray) -> None:
        self._rule, self._square, self._weights = rule, square, weights.copy()
        self._active = np.arange(len(square))

    def distances(self, cluster: int, others: np.ndarray) -> np.ndarray:
        values = self._square[cluster][others]
        if self._rule.link == Link.WARD:
            values /= ward_scalars(self._weights[cluster]) + ward_scalars(self._weights[others])
        return values

    def merge(self, a: int, b: int) -> None:
        D, weights = self._square, self._weights
        share_a = share_b = 0.5
        if self._rule.uses_weights:
            share_a, share_b = weights[[a, b]] / (weights[a] + weights[b])
        weights[a] += weights[b]
        active = self._active = self._active[self._active != b]
        pair = MergingPair(D[a][active], D[b][active], share_a, share_b, D[a, b])
        D[a][active] = D[:, a][active] = self._rule.to_union(pair)
