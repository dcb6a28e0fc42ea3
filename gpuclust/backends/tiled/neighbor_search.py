"""Find the nearest clusters to some others, by the cheapest arithmetic that can decide.

Every search of points goes through here. The first precision is the integer filter, which visits
every pair, or else float32 under bounding boxes, where those rule most pairs out.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gpuclust.backends import LinkageBackend
from gpuclust.backends.layout import (
    N_NEIGHBORS,
    WHOLE,
    Array,
    Codes,
    Link,
    Measure,
    Neighbors,
    Norm,
    Part,
    Queries,
)
from gpuclust.backends.tiled.box_search import BoxSearch, Geometry, Precision
from gpuclust.backends.tiled.layout import TILE
from gpuclust.backends.tiled.parts import Delegate, Found, Way, on_ones_own
from gpuclust.backends.tiled.rounding import FILTER_ROUNDING, lowered_shares
from gpuclust.backends.tiled.stacks import sizes_of

# With fewer features, a search spends its time on other things than the arithmetic of a tile.
EXPAND_FROM_FEATURES = 12
FILTER_FROM_FEATURES = 8
ORIGIN_SAMPLE = 63  # the points whose median is the origin of the coarse arithmetic
PACKING_PAIRS = 60  # packing a point for the boxes takes as long as this many pairs
PAIR_OVERHEAD = 16  # the cost of a pair besides its features, in features
# A search that costs more than this many features of pairs first tries a sample of its queries.
TRIAL_FROM_WORK = 2**30
LIGHT_WORK = 2**32  # A search of this much work takes about a fifth of a second on a CPU.
TRIAL_QUERIES, TRIAL_BOXES = 32, 32
MANY_QUERIES = 16 * TRIAL_QUERIES  # With fewer, a trial would be much of the search.
MOST_UNDECIDED = 1 / 3  # of a trial; with more, the filter is too coarse for these points

Report = Callable[[float], None]  # is told the share of a search that is done
Between = Callable[[Array, Array], Array]  # gives the exact distances of pairs of clusters


class NeighborSearch:
    """Searches one set of points again and again, as their clusters merge.

    The precisions go from the fastest to the exact one. All but the last give lower bounds.
    """

    def __init__(
        self,
        backend: LinkageBackend,
        points: Array,
        measure: Measure,
        fits_float32: bool,
        *,
        may_give_up: bool = False,
    ) -> None:
        """With `may_give_up`, a search whose trial decides too little yields nothing."""
        self._may_give_up = may_give_up
        self._backend, self._measure = backend, measure
        # Measured from a typical point, coarse arithmetic spends its digits on the differences.
        sample = backend.to_host(points[:: max(1, len(points) // ORIGIN_SAMPLE)])
        self._origin = backend.asarray(np.median(sample, axis=0), np.float64)
        self._boxes = BoxSearch(backend, self._origin, measure)
        self._precisions = [Precision(measure.norm, np.float64)]
        self._filter_speedup, n_features = 0.0, points.shape[1]
        if fits_float32 and measure.norm not in (Norm.MINKOWSKI, Norm.ARC):
            self._precisions.insert(0, Precision(measure.norm, np.float32))
            if measure.norm == Norm.SQUARES and n_features >= EXPAND_FROM_FEATURES:
                self._precisions.insert(0, Precision(Norm.EXPANDED, np.float32))
            if measure.norm == Norm.SQUARES and n_features >= FILTER_FROM_FEATURES:
                self._filter_speedup = backend.filter_speedup(n_features)
        self._pair_cost = n_features + PAIR_OVERHEAD
        if self.has_filter and self._boxes_suffice(points):
            self._filter_speedup = 0.0
        self.n_precisions = len(self._precisions)
        self.list_length = backend.list_length(*points.shape) if self.has_filter else N_NEIGHBORS
        self._codes: Codes | None = None
        self._unpruned_share = 1.0  # of the pairs, as last seen under the boxes
        self.work_done = 0.0  # One unit is one feature of one pair, in float32.

    @property
    def has_filter(self) -> bool:
        return self._filter_speedup > 0

    def note_merges(self, means: Array | None = None, moved: Array | None = None) -> None:
        """Call this after each round, with any means that have `moved` and are searched."""
        self._boxes.forget_targets()
        if self._codes is not None and moved is not None:
            found = self._backend.quantize(means, moved, self._origin)
            for kept, new in zip(self._codes, found, strict=True):
                kept[moved] = new

    def release(self) -> None:
        """Free the copies of the points. A later search would make them again."""
        self._boxes.forget_targets()
        self._codes = None

    def expected_work(self, geometry: Geometry, queries: Array, active: Array) -> float:
        """Estimate what a search would add to work_done."""
        share = min(self._unpruned_share, 1 / self._filter_speedup if self.has_filter else 1)
        n_pairs = _count_points(geometry, queries) * _count_points(geometry, active)
        return share * n_pairs * self._pair_cost

    def search(
        self,
        geometry: Geometry,
        queries: Queries,
        precision: int,
        between: Between,
        report: Report,
        delegate: Delegate = on_ones_own,
    ) -> Iterator[Neighbors]:
        """Yield the nearest active clusters to each query, a batch of queries at a time."""
        n_own, n_all = (_count_points(geometry, c) for c in (queries.clusters, queries.active))
        if precision == 0 and self.has_filter:
            is_dear = n_own * n_all * self._pair_cost > TRIAL_FROM_WORK
            # While the boxes are winning, they report their own share, and need no trial.
            is_in_doubt = self._may_give_up or self._is_filter_cheaper(n_own, n_all)
            if is_dear and is_in_doubt and len(queries.clusters) > MANY_QUERIES:
                self._try_a_sample(geometry, queries, between)
                if not self.has_filter and self._may_give_up:
                    return
            if self._is_filter_cheaper(n_own, n_all):
                work = n_own * n_all * self._pair_cost / self._filter_speedup
                self.work_done += work
                raw = delegate(Way.FILTER, work) or self._filter(geometry, queries, WHOLE, report)
                yield self._as_bounds(geometry, queries, raw)
                return
        lists = delegate(Way.BOXES, self._unpruned_share * n_own * n_all * self._pair_cost)
        pairs_before, done = self._boxes.pairs_computed, 0
        for found in self._boxes.search(geometry, queries, self._precisions[precision], lists):
            yield found
            done += len(found.queries)
            report(done / len(queries.clusters))
        n_pairs = self._boxes.pairs_computed - pairs_before
        self.work_done += n_pairs * self._pair_cost
        # A few hard queries say nothing of the usual ones.
        if precision == 0 or len(queries.clusters) > MANY_QUERIES:
            self._unpruned_share = n_pairs / (n_own * n_all)

    def search_part(
        self,
        geometry: Geometry,
        queries: Queries,
        precision: int,
        way: Way,
        part: Part,
        report: Report,
    ) -> Found:
        """Do a part of what `search` has delegated. This decides nothing, and learns nothing."""
        if way == Way.BOXES:
            arithmetic = self._precisions[precision]
            return self._boxes.search_part(geometry, queries, arithmetic, part, report)
        found = self._filter(geometry, queries, part, report)
        if part.n_parts == 1:
            return found
        rows = found.rows[found.values[:, 0] < np.inf]
        return Found(rows, found.neighbors[rows], found.values[rows])

    def _boxes_suffice(self, points: Array) -> bool:
        """Whether the boxes leave too little work for the filter to repay compiling and upkeep."""
        xp, n = self._backend.xp, len(points)
        work = n * n * self._pair_cost
        if work <= TRIAL_FROM_WORK or n < TRIAL_BOXES * TILE:
            return False
        firsts = xp.arange(TRIAL_BOXES) * (n // TILE) // TRIAL_BOXES * TILE
        blocks = points[firsts[:, None] + xp.arange(TILE)]
        # One point of each block looks as far as the nearest of the others in that block.
        own, gaps = blocks[:, 0], blocks[:, 1:] - blocks[:, :1]
        limits = (gaps * gaps).sum(axis=2).min(axis=1)
        n_in_reach = int((_squares_to_boxes(xp, own, blocks) <= limits).sum())
        share = (n_in_reach - TRIAL_BOXES) / (TRIAL_BOXES * (TRIAL_BOXES - 1))
        return share * self._filter_speedup < 1 and (share + 1 / TRIAL_BOXES) * work < LIGHT_WORK

    def _is_filter_cheaper(self, n_own: int, n_all: int) -> bool:
        """Compare the costs in float32 pairs, for each point that is looked through."""
        # The filter's full speedup needs every point to be a query. With a few, it is about half.
        speedup = self._filter_speedup / (2 - n_own / n_all)
        return n_own < speedup * (PACKING_PAIRS + n_own * self._unpruned_share)

    def _filter(self, geometry: Geometry, queries: Queries, part: Part, report: Report) -> Found:
        backend, xp, link = self._backend, self._backend.xp, self._measure.link
        if self._codes is None:
            points = geometry.means if geometry.points is None else geometry.points
            rows = xp.arange(len(points), dtype=np.int32)
            self._codes = backend.quantize(points, rows, self._origin)
        # Between single points, the mean and the largest distance are just the distance.
        is_plain = geometry.members is None and link in (Link.MEAN, Link.MAX)
        members = geometry.members
        if members is not None and link == Link.MEAN:
            members = members._replace(shares=lowered_shares(xp, members))
        if is_plain and link == Link.MEAN:
            queries = queries._replace(cutoffs=queries.cutoffs * queries.cutoffs)
        values, neighbors = backend.filter_neighbors(
            self._codes,
            members,
            queries,
            Link.ADDITIVE if is_plain else link,
            self.list_length,
            report,
            part,
        )
        return Found(xp.arange(len(values), dtype=np.int32), neighbors, values)

    def _as_bounds(self, geometry: Geometry, queries: Queries, found: Found) -> Neighbors:
        """Turn the filter's values into lower bounds on the clusters' distances."""
        xp = self._backend.xp
        bounds = xp.maximum(found.values, 0).astype(np.float64)
        bounds *= 1 - FILTER_ROUNDING
        if geometry.members is None and self._measure.link == Link.MEAN:
            xp.sqrt(bounds, out=bounds)
        return Neighbors(queries.clusters, found.neighbors, bounds, exact=False)

    def _try_a_sample(self, geometry: Geometry, queries: Queries, between: Between) -> None:
        """Learn from a few queries whether the filter decides, and what the boxes would leave."""
        step = len(queries.clusters) // TRIAL_QUERIES
        clusters, cutoffs = (v[::step][:TRIAL_QUERIES].copy() for v in queries[:2])
        sample = queries._replace(clusters=clusters, cutoffs=cutoffs)
        found = self._filter(geometry, sample, WHOLE, lambda _: None)
        _, neighbors, bounds, _ = self._as_bounds(geometry, sample, found)
        limits, is_full = bounds[:, -1], neighbors[:, -1] >= 0
        is_undecided = limits <= 0
        is_undecided[is_full] |= (
            between(clusters[is_full], neighbors[:, 0][is_full]) > limits[is_full]
        )
        if int(is_undecided.sum()) > MOST_UNDECIDED * TRIAL_QUERIES:
            self._filter_speedup, self._codes = 0.0, None
        else:
            self._unpruned_share = self._share_in_reach(geometry, sample, limits)

    def _share_in_reach(self, geometry: Geometry, sample: Queries, limits: Array) -> float:
        """Return the share of some blocks whose boxes lie within the limits of some queries."""
        xp, link, active = self._backend.xp, self._measure.link, sample.active
        own, own_scalars = geometry.means[sample.clusters], sample.scalars[sample.clusters]
        size = max(TILE * len(active) // _count_points(geometry, active), 1)
        firsts = xp.arange(TRIAL_BOXES) * (len(active) // size) // TRIAL_BOXES * size
        blocks = active[firsts[:, None] + xp.arange(size)]
        squares, scalars = (
            _squares_to_boxes(xp, own, geometry.means[blocks]),
            sample.scalars[blocks],
        )
        if link == Link.WARD:
            reach = limits * (own_scalars + scalars.max(axis=1)[:, None])
        elif link == Link.MEAN:
            reach = limits * limits
        else:
            reach = limits - own_scalars - scalars.min(axis=1)[:, None]
        return int((squares <= reach).sum()) / squares.size


def _squares_to_boxes(xp: Any, points: Array, blocks: Array) -> Array:
    """Return the squared distances to the bounding boxes of blocks, (n_blocks, n_points)."""
    lower, upper = blocks.min(axis=1)[:, None], blocks.max(axis=1)[:, None]
    gaps = points - xp.minimum(xp.maximum(points, lower), upper)
    return (gaps * gaps).sum(axis=2)


def _count_points(geometry: Geometry, clusters: Array) -> int:
    if geometry.members is None:
        return len(clusters)
    return int(sizes_of(geometry.members, clusters).sum())
