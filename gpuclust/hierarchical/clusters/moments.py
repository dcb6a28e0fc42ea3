"""Clusters whose distances follow from their means and one number each.

That holds for single points, for Ward's linkage, and for the mean squared distance.
"""

from collections.abc import Iterator

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Link, Measure, Neighbors, Unions
from gpuclust.backends.tiled.neighbor_search import NeighborSearch, Targets
from gpuclust.distances.scaling import Scaled
from gpuclust.hierarchical.clusters.base import ClusterDistances
from gpuclust.hierarchical.merges import Successors
from gpuclust.hierarchical.update_rules import UpdateRule, ward_scalars

LEAST_FLOAT32_WEIGHT = 1e-12  # below it, Ward's scalars could overflow a float32 search


class Moments:
    """Each cluster's mean, on the device, and its variance: the mean squared distance to it."""

    def __init__(self, backend: Backend, points: np.ndarray) -> None:
        """On the NumPy backend, merging overwrites `points`."""
        self._backend = backend
        self.means = backend.asarray(points)
        self.variances = np.zeros(len(points))

    def merge(self, unions: Unions) -> None:
        backend, starts = self._backend, unions.offsets[:-1]
        between_parts = backend.merge_means(self.means, Unions(*map(backend.asarray, unions)))
        within_parts = np.add.reduceat(unions.shares * self.variances[unions.parts], starts)
        self.variances[unions.parts[starts]] = within_parts + backend.to_host(between_parts)


def neighbor_search(
    backend: Backend, scaled: Scaled, weights: np.ndarray, measure: Measure
) -> NeighborSearch:
    fits_float32 = scaled.fits_float32 and weights.min() > LEAST_FLOAT32_WEIGHT
    return NeighborSearch(backend, scaled.points, measure, fits_float32)


class MomentDistances(ClusterDistances):
    """Searches the clusters' means. Euclidean distances are squared throughout."""

    def __init__(
        self,
        backend: Backend,
        rule: UpdateRule,
        weights: np.ndarray,
        scaled: Scaled,
        measure: Measure,
    ) -> None:
        """The points must be float64 if they are to be merged, which overwrites them."""
        super().__init__(backend, rule, weights)
        self._measure = measure._replace(link=rule.link)
        self._moments = Moments(backend, scaled.points)
        self._search = neighbor_search(backend, scaled, weights, self._measure)
        self.n_precisions = len(self._search.precisions)

    def search(
        self,
        active: np.ndarray,
        queries: np.ndarray,
        precision: int,
        tags: np.ndarray | None = None,
        cutoffs: np.ndarray | None = None,
    ) -> Iterator[Neighbors]:
        """A query ignores the clusters that share its tag, or lie beyond its cutoff."""
        targets = Targets(active, self._scalars(active), self._moments.means)
        return self._search.search(targets, queries, precision, tags, cutoffs)

    def nearest_points(
        self, queries: np.ndarray, tags: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Before any merge, yield batches of queries, their nearest points, and how near those are.

        The points that tie as the nearest fill an (n_queries, N_NEIGHBORS) array, with -1 in the
        unused entries. Where none is unused, still more points may tie.
        """
        points = np.arange(len(self.weights), dtype=np.int32)
        for precision in range(self.n_precisions):
            undecided = [queries[:0]]
            for batch, neighbors, values, is_exact in self.search(points, queries, precision, tags):
                is_sure = np.ones(len(batch), bool)
                if not is_exact:
                    bounds, values = values, np.full(values.shape, np.inf)
                    values[:, 0] = self.between(batch, neighbors[:, 0])
                    rows, ranks = np.nonzero(bounds[:, 1:] <= values[:, :1])
                    values[rows, ranks + 1] = self.between(batch[rows], neighbors[rows, ranks + 1])
                    is_sure = values.min(axis=1) < bounds[:, -1]
                least = values.min(axis=1)
                tied = np.where(values == least[:, None], neighbors, -1)
                yield batch[is_sure], tied[is_sure], least[is_sure]
                undecided.append(batch[~is_sure])
            if not len(queries := np.concatenate(undecided)):
                return

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        backend, means = self.backend, self._moments.means
        gaps = backend.pair_distances(
            means, backend.asarray(a), means, backend.asarray(b), self._measure
        )
        return self._with_scalars(backend.to_host(gaps), self._scalars(a) + self._scalars(b))

    def among(self, clusters: np.ndarray, floor: float) -> np.ndarray:
        means = self._moments.means.take(self.backend.asarray(clusters), axis=0)
        gaps = self.backend.center_distances(means, means, self._measure.norm)
        scalars = self._scalars(clusters)
        return self._with_scalars(self.backend.to_host(gaps), scalars[:, None] + scalars)

    def merge(self, unions: Unions, after: Successors, height_sums: np.ndarray) -> None:
        self._moments.merge(unions)
        self._search.forget_targets()

    def _scalars(self, clusters: np.ndarray) -> np.ndarray:
        if self.rule.link == Link.WARD:
            return ward_scalars(self.weights[clusters])
        return self._moments.variances[clusters]

    def _with_scalars(self, gaps: np.ndarray, summed_scalars: np.ndarray) -> np.ndarray:
        """Turn distances between means into distances between clusters, in place."""
        operation = np.divide if self.rule.link == Link.WARD else np.add
        return operation(gaps, summed_scalars, out=gaps)
