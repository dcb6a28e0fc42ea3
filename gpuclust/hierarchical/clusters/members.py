"""Clusters whose distance needs all their points: average, weighted and complete linkage."""

from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Link, Measure, Members, Norm, Unions
from gpuclust.backends.tiled.layout import Blocks, Search
from gpuclust.distances.scaling import Scaled
from gpuclust.hierarchical.clusters.base import Space
from gpuclust.hierarchical.clusters.convex_hulls import LEAST_POINTS, Hulls
from gpuclust.hierarchical.clusters.matrix import MatrixDistances
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.merges import Rule, Successors

# What an entry of the cluster matrix costs over its life, and what a tile spends on a pair of
# points besides their features; both in units of one feature of one pair.
MATRIX_ENTRY_COST = 1000
PAIR_OVERHEAD = 16
MOST_FLOAT32_FEATURES = 4096  # as Backend.cluster_matrix allows
UNDERFLOW_LENGTH = 2.0**-40  # in shorter distances, the squares that float32 loses would count
ROUNDED_SHARE = 0.1  # of the longest point; the rounding is then 2e-6 of a squared distance
DROPPED = -1  # the owner of a point that no distance depends on any more


class MemberDistances(MomentDistances):
    """Reduces tiles of point distances by cluster. The means serve to prune the tiles."""

    def __init__(
        self,
        backend: Backend,
        rule: Rule,
        weights: np.ndarray,
        scaled: Scaled,
        measure: Measure,
        matrix_bytes: int,
        from_float32: bool,
    ) -> None:
        """`from_float32` says that the input was float32, and so has that type's tolerance."""
        points, means = scaled.points, scaled.points.astype(np.float64)
        super().__init__(backend, rule, weights, means, measure, scaled.fits_float32)
        self._float32_floor = _float32_floor(points, self.measure) if from_float32 else np.inf
        self.points = backend.asarray(points)
        self._matrix_bytes = matrix_bytes
        n = len(points)
        self._owners = np.arange(n, dtype=np.int32)
        self._members = Members(self._owners.copy(), np.arange(n + 1, dtype=np.int32), np.ones(n))
        self._device_members = Members(*map(backend.asarray, self._members))
        self._all_single = True
        has_hulls = rule.link == Link.MAX and points.shape[1] in LEAST_POINTS
        self._hulls = Hulls(points) if has_hulls else None

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        pairs = self.backend.asarray(a), self.backend.asarray(b)
        values = self.backend.group_distances(
            self.points, self._device_members, *pairs, self.measure
        )
        return self.backend.to_host(values)

    def among(self, slots: np.ndarray, floor: float) -> np.ndarray:
        return self.backend.to_host(self._matrix(slots, floor))

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        super().merge(unions, after, height_sums)
        _follow(self._owners, after, self._members.shares)
        _regroup(self._owners, self._members)
        if self._hulls:
            inner = self._hulls.inner_points(self._members, unions.parts[unions.offsets[:-1]])
            if len(inner):
                self._owners[inner] = DROPPED
                _regroup(self._owners, self._members)
        self._device_members = Members(*map(self.backend.asarray, self._members))
        self._all_single = False

    def cheapest_form(self, live: np.ndarray, floor: float) -> Space:
        """The matrix, once it fits and searching has cost as much as it will."""
        entries = len(live) ** 2
        pair_cost = self.points.shape[1] + PAIR_OVERHEAD
        cost = MATRIX_ENTRY_COST * entries
        if self._hulls:
            # Filling it reads every pair of points. Elsewhere, so would the searches in the end.
            cost += int(self._members.offsets[-1]) ** 2 // 2 * pair_cost
        if 8 * entries > self._matrix_bytes or self.pairs_searched * pair_cost < cost:
            return self
        self._targets = None
        return MatrixDistances(
            self.backend, self.rule, self.weights, self._matrix(live, floor), live
        )

    def _matrix(self, slots: np.ndarray, floor: float) -> Array:
        # With no origin, float32 points keep their exact differences.
        packer = self._packer(np.float64)
        if floor >= self._float32_floor:
            packer = packer._replace(dtype=np.float32)
        blocks, _ = packer.groups(self.points, self.means, self._members, slots)
        return self.backend.cluster_matrix(blocks, self.measure)

    def _blocks(self, slots: np.ndarray, dtype: Any) -> tuple[Blocks, np.ndarray]:
        if self._all_single:
            return super()._blocks(slots, dtype)
        return self._packer(dtype).groups(self.points, self.means, self._members, slots)

    def _sizes(self, slots: np.ndarray) -> np.ndarray:
        return self._members.offsets[slots + 1] - self._members.offsets[slots]

    def _scalars(self, slots: np.ndarray) -> np.ndarray:
        # The largest squared distance is at least the mean one, which the variances complete.
        useful = self.rule.link == Link.MAX and self.measure.norm == Norm.SQUARES
        return self.variances[slots] if useful else np.zeros(len(slots))

    def _nearest(
        self, queries: Blocks, targets: Blocks, search: Search, norm: int
    ) -> tuple[Array, Array, int]:
        if not self._all_single:
            return super()._nearest(queries, targets, search, norm)
        measure = self.measure._replace(norm=norm, link=Link.ADDITIVE)
        values, indices, pairs = self.backend.nearest_clusters(queries, targets, search, measure)
        if self.rule.link == Link.MEAN and self.measure.norm == Norm.SQUARES:
            values = self.backend.xp.sqrt(values)
        return values, indices, pairs


def _float32_floor(points: np.ndarray, measure: Measure) -> float:
    """The least distance of two clusters that float32 tiles give within float32's tolerance."""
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
def _follow(owners: np.ndarray, after: Successors, shares: np.ndarray) -> None:
    for point, owner in enumerate(owners):
        if owner != DROPPED:
            shares[point] *= after.shares[owner]
            owners[point] = after.slots[owner]


@compiled
def _regroup(owners: np.ndarray, members: Members) -> None:
    """List each cluster's points, in place, by a counting sort."""
    rows, offsets, _ = members
    offsets[:] = 0
    for owner in owners:
        if owner != DROPPED:
            offsets[owner] += 1
    for slot in range(len(owners)):
        offsets[slot + 1] += offsets[slot]
    for point in range(len(owners) - 1, -1, -1):
        if owners[point] != DROPPED:
            offsets[owners[point]] -= 1
            rows[offsets[owners[point]]] = point
