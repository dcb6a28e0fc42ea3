"""Clusters whose distances need all their points: average, weighted and complete linkage."""

from collections.abc import Iterator

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Link, Measure, Members, Neighbors, Norm, Unions
from gpuclust.backends.tiled.matrices import cluster_matrix
from gpuclust.backends.tiled.neighbor_search import Targets
from gpuclust.distances.scaling import Scaled
from gpuclust.hierarchical.clusters.base import ClusterDistances
from gpuclust.hierarchical.clusters.convex_hulls import LEAST_POINTS, Hulls
from gpuclust.hierarchical.clusters.matrix import MatrixDistances
from gpuclust.hierarchical.clusters.moments import Moments, neighbor_search
from gpuclust.hierarchical.merges import Successors
from gpuclust.hierarchical.update_rules import UpdateRule

# These two costs are in units of the arithmetic on one feature of one pair of points.
MATRIX_ENTRY_COST = 1000  # of an entry of the cluster matrix, over its whole life
PAIR_OVERHEAD = 16  # of a pair of points, besides its features

MOST_FLOAT32_FEATURES = 4096  # as Backend.cluster_matrix allows
UNDERFLOW_LENGTH = 2.0**-40  # in shorter distances, the squares that float32 loses would count
ROUNDED_SHARE = 0.1  # of the longest point; rounding then moves a squared distance by 2e-6
DROPPED = -1  # the cluster of a point that no distance depends on any more


class MemberDistances(ClusterDistances):
    """Takes the mean or the largest of the distances between two clusters' points.

    The clusters' moments give lower bounds on those, which let a search skip far clusters.
    """

    def __init__(
        self,
        backend: Backend,
        rule: UpdateRule,
        weights: np.ndarray,
        scaled: Scaled,
        measure: Measure,
        *,
        matrix_bytes: int,
        from_float32: bool,
    ) -> None:
        """`matrix_bytes` is the room for a matrix of the clusters.

        `from_float32` says that the input was float32, and so has that type's tolerance.
        """
        super().__init__(backend, rule, weights)
        points, (n, n_features) = scaled.points, scaled.points.shape
        self._measure = measure._replace(link=rule.link)
        self._points = backend.asarray(points)
        means = points.astype(np.float64)
        self._moments = Moments(backend, means)
        self._search = neighbor_search(
            backend, scaled._replace(points=means), weights, self._measure
        )
        self.n_precisions = len(self._search.precisions)
        self._matrix_bytes = matrix_bytes
        self._float32_floor = _float32_floor(points, self._measure) if from_float32 else np.inf

        self._cluster_of = np.arange(n, dtype=np.int32)
        offsets = np.arange(n + 1, dtype=np.int32)
        self._members = Members(self._cluster_of.copy(), offsets, np.ones(n))
        self._device_members = Members(*map(backend.asarray, self._members))
        self._has_merged = False
        has_hulls = rule.link == Link.MAX and n_features in LEAST_POINTS
        self._hulls = Hulls(points) if has_hulls else None

    def search(
        self, active: np.ndarray, queries: np.ndarray, precision: int
    ) -> Iterator[Neighbors]:
        # The largest squared distance is at least the mean one, which the variances add to.
        has_variance_bound = self.rule.link == Link.MAX and self._measure.norm == Norm.SQUARES
        scalars = self._moments.variances[active] if has_variance_bound else np.zeros(len(active))
        targets = Targets(active, scalars, self._moments.means)
        if self._has_merged:
            targets = targets._replace(points=self._points, members=self._members)
        return self._search.search(targets, queries, precision)

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        pairs = self.backend.asarray(a), self.backend.asarray(b)
        values = self.backend.group_distances(
            self._points, self._device_members, *pairs, self._measure
        )
        return self.backend.to_host(values)

    def among(self, clusters: np.ndarray, floor: float) -> np.ndarray:
        return self.backend.to_host(self._matrix(clusters, floor))

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        self._moments.merge(unions)
        self._search.forget_targets()
        _move_to_successors(self._cluster_of, after, self._members.shares)
        _list_members(self._cluster_of, self._members)
        if self._hulls:
            inner = self._hulls.inner_points(self._members, unions.parts[unions.offsets[:-1]])
            if len(inner):
                self._cluster_of[inner] = DROPPED
                _list_members(self._cluster_of, self._members)
        self._device_members = Members(*map(self.backend.asarray, self._members))
        self._has_merged = True

    def cheapest_form(self, active: np.ndarray, floor: float) -> ClusterDistances:
        """Change to a matrix once it fits, and the searches have cost as much as it will."""
        n_entries = len(active) ** 2
        pair_cost = self._points.shape[1] + PAIR_OVERHEAD
        matrix_cost = MATRIX_ENTRY_COST * n_entries
        if self._hulls:
            # Filling the matrix reads every pair of points. Without hulls, so would the searches.
            matrix_cost += int(self._members.offsets[-1]) ** 2 // 2 * pair_cost
        search_cost = self._search.pairs_searched * pair_cost
        if 8 * n_entries > self._matrix_bytes or search_cost < matrix_cost:
            return self
        self._search.forget_targets()
        matrix = self._matrix(active, floor)
        return MatrixDistances(self.backend, self.rule, self.weights, matrix, active)

    def _matrix(self, clusters: np.ndarray, floor: float) -> Array:
        dtype = np.float32 if floor >= self._float32_floor else np.float64
        points, means = self._points, self._moments.means
        return cluster_matrix(
            self.backend, points, means, self._members, clusters, self._measure, dtype
        )


def _float32_floor(points: np.ndarray, measure: Measure) -> float:
    """Return the least distance of two clusters that float32 computes within its tolerance."""
    if points.shape[1] > MOST_FLOAT32_FEATURES:
        return np.inf
    is_squared = measure.norm == Norm.SQUARES
    length = UNDERFLOW_LENGTH
    if points.dtype != np.float32:
        # Rounding two points moves their distance by up to a rounding of each one's length.
        longest = np.sqrt(np.einsum("if,if->i", points, points).max()) if is_squared else np.inf
        length = max(length, ROUNDED_SHARE * longest)
    return length**2 if is_squared and measure.link == Link.MAX else length


@compiled
def _move_to_successors(cluster_of: np.ndarray, after: Successors, shares: np.ndarray) -> None:
    """Update each point's cluster, and its share of that cluster, after a round of merges."""
    for point, cluster in enumerate(cluster_of):
        if cluster != DROPPED:
            shares[point] *= after.shares[cluster]
            cluster_of[point] = after.clusters[cluster]


@compiled
def _list_members(cluster_of: np.ndarray, members: Members) -> None:
    """List each cluster's points, in place, by a counting sort."""
    rows, offsets, _ = members
    offsets[:] = 0
    for cluster in cluster_of:
        if cluster != DROPPED:
            offsets[cluster] += 1
    for index in range(len(cluster_of)):
        offsets[index + 1] += offsets[index]
    for point in range(len(cluster_of) - 1, -1, -1):
        if cluster_of[point] != DROPPED:
            offsets[cluster_of[point]] -= 1
            rows[offsets[cluster_of[point]]] = point
