"""Clusters that a mean and a scalar describe: single points, Ward, and mean squared distance."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Link, Measure, Norm, Unions
from gpuclust.backends.tiled.layout import TILE, Blocks, Search
from gpuclust.backends.tiled.packing import Packer
from gpuclust.hierarchical.clusters.base import Found, Space
from gpuclust.hierarchical.merges import Rule, Successors

# With fewer features the tile's arithmetic is not what a search spends its time on.
EXPAND_FROM_FEATURES = 12
LEAST_BATCH = 16_384
_ROUNDING = float(np.finfo(np.float32).eps) / 2


class MomentDistances(Space):
    """Searches run in float32 and yield lower bounds; float64 takes over where those are too loose.

    `means` is merged in place.
    """

    def __init__(
        self,
        backend: Backend,
        rule: Rule,
        weights: np.ndarray,
        means: np.ndarray,
        measure: Measure,
        fits_float32: bool,
    ) -> None:
        super().__init__(backend, rule, weights)
        self.measure = measure._replace(link=rule.link)
        self.means = backend.asarray(means)
        self.variances = np.zeros(len(means))
        self.pairs_searched = 0
        sample = means[:: max(1, len(means) // 255)]
        self._origin = backend.asarray(np.median(sample, axis=0), np.float64)
        self._levels: list[tuple[int, Any]] = [(measure.norm, np.float64)]
        # Ward's scalars must stay within float32's range too.
        if fits_float32 and measure.norm != Norm.MINKOWSKI and weights.min() > 1e-12:
            self._levels.insert(0, (measure.norm, np.float32))
            if measure.norm == Norm.SQUARES and means.shape[1] >= EXPAND_FROM_FEATURES:
                self._levels.insert(0, (Norm.EXPANDED, np.float32))
        self.n_levels = len(self._levels)
        self._targets: tuple[Blocks, np.ndarray] | None = None

    def search(
        self,
        live: np.ndarray,
        queries: np.ndarray,
        level: int,
        tags: np.ndarray | None = None,
        cutoffs: np.ndarray | None = None,
    ) -> Iterator[Found]:
        """Optionally blind to clusters with the query's tag or beyond its cutoff, both by slot."""
        backend = self.backend
        norm, dtype = self._levels[level]
        if self._targets is None or self._targets[0].panels.dtype != dtype:
            self._targets = None
            self._targets = self._blocks(live, dtype)
        targets, first_cluster = self._targets
        scalars = backend.asarray(np.append(self._scalars(live), np.ones(TILE)), dtype)
        own_tags = live if tags is None else tags[live]
        padded_tags = backend.asarray(np.append(own_tags, np.zeros(TILE, np.int32)))
        slot_at = np.append(live, np.int32(-1))
        for batch in self._batches(queries):
            positions = np.searchsorted(live, batch).astype(np.int32)
            homes = np.searchsorted(first_cluster, positions, side="right") - 1
            limits = np.full(len(batch), np.inf) if cutoffs is None else cutoffs[batch]
            with np.errstate(over="ignore"):
                search = Search(
                    backend.asarray(positions),
                    backend.asarray(homes, np.int32),
                    backend.asarray(limits.astype(dtype)),
                    scalars,
                    padded_tags,
                )
            blocks = targets if len(batch) == len(live) else self._blocks(batch, dtype)[0]
            values, indices, pairs = self._nearest(blocks, targets, search, norm)
            self.pairs_searched += pairs
            if dtype == np.float32:
                values = self._allow_for_rounding(values, batch)
            others = slot_at[backend.to_host(indices)]
            yield Found(batch, others, backend.to_host(values), dtype == np.float64)

    def nearest(
        self, queries: np.ndarray, tags: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Before any merge: batches of queries, the points that tie as their nearest, and how near.

        The points are (n, N_NEIGHBORS) with -1 where unused. If none is unused, more may tie.
        """
        points = np.arange(len(self.weights), dtype=np.int32)
        for level in range(self.n_levels):
            undecided = [queries[:0]]
            for slots, others, values, is_exact in self.search(points, queries, level, tags):
                is_sure = np.ones(len(slots), bool)
                if not is_exact:
                    bounds, values = values, np.full(values.shape, np.inf)
                    values[:, 0] = self.between(slots, others[:, 0])
                    rows, places = np.nonzero(bounds[:, 1:] <= values[:, :1])
                    values[rows, places + 1] = self.between(slots[rows], others[rows, places + 1])
                    is_sure = values.min(axis=1) < bounds[:, -1]
                least = values.min(axis=1)
                tied = np.where(values == least[:, None], others, -1)
                yield slots[is_sure], tied[is_sure], least[is_sure]
                undecided.append(slots[~is_sure])
            if not len(queries := np.concatenate(undecided)):
                return

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        values = self._distances(a, self.means, b)
        return self._link(values, self._scalars(a) + self._scalars(b))

    def among(self, slots: np.ndarray, floor: float) -> np.ndarray:
        means = self.means.take(self.backend.asarray(slots), axis=0)
        values = self.backend.center_distances(means, means, self.measure.norm)
        scalars = self._scalars(slots)
        return self._link(self.backend.to_host(values), scalars[:, None] + scalars)

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        spreads = self.backend.merge_means(self.means, Unions(*map(self.backend.asarray, unions)))
        starts = unions.offsets[:-1]
        inherited = np.add.reduceat(unions.shares * self.variances[unions.parts], starts)
        self.variances[unions.parts[starts]] = inherited + self.backend.to_host(spreads)
        self._targets = None

    def _packer(self, dtype: Any) -> Packer:
        # Float64 needs no help, and is better off without the subtraction's rounding.
        origin = self._origin if dtype == np.float32 else self._origin * 0
        return Packer(self.backend, origin, dtype)

    def _blocks(self, slots: np.ndarray, dtype: Any) -> tuple[Blocks, np.ndarray]:
        return self._packer(dtype).single_points(self.means, slots)

    def _sizes(self, slots: np.ndarray) -> np.ndarray:
        """The points that a search reads for each cluster."""
        return np.ones(len(slots), np.int64)

    def _batches(self, queries: np.ndarray) -> list[np.ndarray]:
        """Enough to bound the memory and to show progress, and few enough to fill a GPU."""
        points = np.cumsum(self._sizes(queries))
        step = max(len(self.weights) // 16, LEAST_BATCH) // TILE * TILE
        stops = np.searchsorted(points, np.arange(step, points[-1], step), side="right")
        return [batch for batch in np.split(queries, stops) if len(batch)]

    def _nearest(
        self, queries: Blocks, targets: Blocks, search: Search, norm: int
    ) -> tuple[Array, Array, int]:
        measure = self.measure._replace(norm=norm)
        return self.backend.nearest_clusters(queries, targets, search, measure)

    def _scalars(self, slots: np.ndarray) -> np.ndarray:
        return self.ward_scalars(slots) if self.rule.link == Link.WARD else self.variances[slots]

    def _link(self, values: np.ndarray, scalars: np.ndarray) -> np.ndarray:
        operation = np.divide if self.rule.link == Link.WARD else np.add
        return operation(values, scalars, out=values)

    def _distances(self, slots: np.ndarray, points: Array, rows: np.ndarray) -> np.ndarray:
        a, b = self.backend.asarray(slots), self.backend.asarray(rows)
        values = self.backend.pair_distances(self.means, a, points, b, self.measure)
        return self.backend.to_host(values)

    def _allow_for_rounding(self, values: Array, slots: np.ndarray) -> Array:
        """Lower float32 distances to what the true ones are at least.

        Rounding two points moves their distance by at most a rounding of each one's length, and the
        far one's length is at most the near one's plus the distance. The sums over features and
        over two panels of points add a rounding per term. The constant covers underflow.
        """
        lengths = self._distances(slots, self._origin[None], np.zeros_like(slots))
        if self.measure.norm == Norm.SQUARES:
            lengths = np.sqrt(lengths)
        slack = 3 * _ROUNDING * lengths + 1e-15
        if self.rule.link == Link.WARD:
            slack /= np.sqrt(self.ward_scalars(slots))
        keep = 1 - (self.means.shape[1] + 3 * TILE) * _ROUNDING
        squared = self.measure.norm == Norm.SQUARES and self.rule.link != Link.MEAN
        xp = self.backend.xp
        bounds = values.astype(np.float64)
        if squared:
            xp.sqrt(bounds, out=bounds)
        bounds *= keep
        bounds -= self.backend.asarray(slack)[:, None]
        xp.maximum(bounds, 0, out=bounds)
        if squared:
            bounds *= bounds
        return bounds
