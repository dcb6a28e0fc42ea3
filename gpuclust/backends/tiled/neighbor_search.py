"""Find the nearest clusters to some others, in float32 first and in float64 where that must decide.

This is all that the linkage engines see of the tile routine.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Link, Measure, Members, Neighbors, Norm
from gpuclust.backends.tiled.layout import TILE, Blocks, Search
from gpuclust.backends.tiled.packing import Packer

# With fewer features, a search spends its time on other things than the arithmetic of a tile.
EXPAND_FROM_FEATURES = 12
LEAST_BATCH = 16_384  # query points; fewer would not fill a GPU
MOST_BATCHES = 16
ORIGIN_SAMPLE = 255
_FLOAT32_ROUNDING = float(np.finfo(np.float32).eps) / 2
_UNDERFLOW_LENGTH = 1e-15  # covers the squares that are too small for float32


class Precision(NamedTuple):
    """The arithmetic of one search."""

    norm: int
    dtype: Any


class Targets(NamedTuple):
    """The clusters that a search looks through."""

    active: np.ndarray  # their indices, ascending
    scalars: np.ndarray  # for each of them, the scalar that the measure's Link describes
    means: Array  # (n, n_features), by cluster index
    # These two are None where the means and scalars alone give the distances.
    points: Array | None = None
    members: Members | None = None  # on the host


def search_bytes(n: int, n_features: int, *, with_members: bool) -> int:
    """Return the most memory that the packed targets and one batch of queries take."""
    n_lanes = n + min(n, _batch_size(n)) + 2 * TILE
    # The panels of clusters with members may be half empty, and have their means beside them.
    return 8 * n_lanes * (n_features + 1) * (4 if with_members else 1)


def _batch_size(n: int) -> int:
    return max(n // MOST_BATCHES, LEAST_BATCH)


class NeighborSearch:
    """Searches one set of points again and again, as their clusters merge.

    `precisions` lists the ways to search, from the fastest to the exact one. All but the last give
    lower bounds on the distances.
    """

    def __init__(
        self, backend: Backend, points: np.ndarray, measure: Measure, fits_float32: bool
    ) -> None:
        self._backend, self._measure = backend, measure
        # Measured from a typical point, float32 spends its digits on the differences.
        sample = points[:: max(1, len(points) // ORIGIN_SAMPLE)]
        self._origin = backend.asarray(np.median(sample, axis=0), np.float64)
        self.precisions = [Precision(measure.norm, np.float64)]
        if fits_float32 and measure.norm != Norm.MINKOWSKI:
            self.precisions.insert(0, Precision(measure.norm, np.float32))
            if measure.norm == Norm.SQUARES and points.shape[1] >= EXPAND_FROM_FEATURES:
                self.precisions.insert(0, Precision(Norm.EXPANDED, np.float32))
        self.pairs_searched = 0
        self._packed_targets: tuple[Blocks, np.ndarray] | None = None

    def forget_targets(self) -> None:
        """Drop the packed copy of the targets. Call this whenever they change."""
        self._packed_targets = None

    def search(
        self,
        targets: Targets,
        queries: np.ndarray,
        precision: int,
        tags: np.ndarray | None = None,
        cutoffs: np.ndarray | None = None,
    ) -> Iterator[Neighbors]:
        """Yield the nearest targets to each query, a batch of queries at a time.

        The queries are ascending, and are among the targets. A query ignores the targets that
        share its tag or lie beyond its cutoff. Both of those arrays are by cluster index.
        """
        backend, active = self._backend, targets.active
        norm, dtype = self.precisions[precision]
        if self._packed_targets is None or self._packed_targets[0].panels.dtype != dtype:
            self.forget_targets()  # frees the old copy before the new one is made
            self._packed_targets = self._pack(targets, active, dtype)
        packed, first_cluster = self._packed_targets
        padded_scalars = backend.asarray(np.append(targets.scalars, np.ones(TILE)), dtype)
        own_tags = active if tags is None else tags[active]
        padded_tags = backend.asarray(np.append(own_tags, np.zeros(TILE, np.int32)))
        cluster_at = np.append(active, np.int32(-1))
        for batch in _batches(targets, queries):
            positions = np.searchsorted(active, batch).astype(np.int32)
            homes = np.searchsorted(first_cluster, positions, side="right") - 1
            limits = np.full(len(batch), np.inf) if cutoffs is None else cutoffs[batch]
            with np.errstate(over="ignore"):
                search = Search(
                    backend.asarray(positions),
                    backend.asarray(homes, np.int32),
                    backend.asarray(limits.astype(dtype)),
                    padded_scalars,
                    padded_tags,
                )
            blocks = packed if len(batch) == len(active) else self._pack(targets, batch, dtype)[0]
            distances, found = self._nearest(blocks, packed, search, norm, targets)
            if dtype == np.float32:
                distances = self._allow_for_rounding(distances, targets, positions)
            neighbors = cluster_at[backend.to_host(found)]
            yield Neighbors(batch, neighbors, backend.to_host(distances), dtype == np.float64)

    def _pack(self, targets: Targets, clusters: np.ndarray, dtype: Any) -> tuple[Blocks, Any]:
        # Float64 needs no origin, and is better off without the rounding of the subtraction.
        origin = self._origin if dtype == np.float32 else self._origin * 0
        packer = Packer(self._backend, origin, dtype)
        if targets.members is None:
            return packer.single_points(targets.means, clusters)
        return packer.groups(targets.points, targets.means, targets.members, clusters)

    def _nearest(
        self, queries: Blocks, packed: Blocks, search: Search, norm: int, targets: Targets
    ) -> tuple[Array, Array]:
        link = self._measure.link
        # Between single points, the mean and the largest distance are just the distance.
        is_plain = targets.members is None and link in (Link.MEAN, Link.MAX)
        measure = self._measure._replace(norm=norm, link=Link.ADDITIVE if is_plain else link)
        distances, found, pairs = self._backend.nearest_clusters(queries, packed, search, measure)
        self.pairs_searched += pairs
        if is_plain and link == Link.MEAN and self._measure.norm == Norm.SQUARES:
            distances = self._backend.xp.sqrt(distances)
        return distances, found

    def _allow_for_rounding(self, values: Array, targets: Targets, positions: np.ndarray) -> Array:
        """Lower float32 distances to what the true ones are at least.

        Rounding two points moves their distance by at most a rounding of each one's length, and the
        far one's length is at most the near one's plus the distance. The sums over the features,
        and over two panels of points, add one rounding for each term.
        """
        backend, (norm, _, link) = self._backend, self._measure
        queries = backend.asarray(targets.active[positions])
        zeros = backend.asarray(np.zeros_like(positions))
        lengths = backend.to_host(
            backend.pair_distances(targets.means, queries, self._origin[None], zeros, self._measure)
        )
        if norm == Norm.SQUARES:
            lengths = np.sqrt(lengths)
        slack = 3 * _FLOAT32_ROUNDING * lengths + _UNDERFLOW_LENGTH
        if link == Link.WARD:
            slack /= np.sqrt(targets.scalars[positions])
        are_squares = norm == Norm.SQUARES and link != Link.MEAN
        bounds = values.astype(np.float64)
        if are_squares:
            backend.xp.sqrt(bounds, out=bounds)
        bounds *= 1 - (targets.means.shape[1] + 3 * TILE) * _FLOAT32_ROUNDING
        bounds -= backend.asarray(slack)[:, None]
        backend.xp.maximum(bounds, 0, out=bounds)
        if are_squares:
            bounds *= bounds
        return bounds


def _batches(targets: Targets, queries: np.ndarray) -> list[np.ndarray]:
    """Split the queries by their number of points, to bound the memory and to show progress."""
    sizes = np.ones(len(queries), np.int64)
    if targets.members is not None:
        sizes = targets.members.offsets[queries + 1] - targets.members.offsets[queries]
    points_so_far, step = np.cumsum(sizes), _batch_size(len(targets.means)) // TILE * TILE
    stops = np.searchsorted(points_so_far, np.arange(step, points_so_far[-1], step), side="right")
    return [batch for batch in np.split(queries, stops) if len(batch)]
