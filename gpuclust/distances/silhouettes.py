"""The mean silhouette of nested partitions, from each row's total distance to each cluster."""

from itertools import pairwise

import numpy as np

from gpuclust.distances.pairs import Pairs
from gpuclust.progress import Progress


def mean_silhouette(pairs: Pairs, clusters: np.ndarray) -> float:
    """Return the mean silhouette of one partition, whose clusters are numbered from 0."""
    ends = np.cumsum(np.bincount(clusters))
    silhouettes, pairs = SilhouetteSums([ends]), pairs.take(np.argsort(clusters, kind="stable"))
    with Progress("silhouette", pairs.n, "rows") as progress:
        for rows in pairs.blocks(len(ends)):
            silhouettes.add(rows, pairs.row_totals(np.append(0, ends), rows).sums)
            progress.advance(len(rows))
    return float(silhouettes.means()[0])


class SilhouetteSums:
    """Adds up the silhouettes of every level, a block of rows at a time.

    A row's mean distance to a union is never below that to its nearest part. So its nearest other
    cluster at one level is the nearest of the clusters that merge there or at any coarser level,
    and each cluster is read only once.
    """

    def __init__(self, levels: list[np.ndarray]) -> None:
        """Each level lists where its clusters end, and is coarser than the one before."""
        self._levels, self._sums = levels, np.zeros(len(levels))
        self._starts = [np.append(0, ends[:-1]) for ends in levels]
        # These are the clusters of each level that the next one lacks, and the union of each.
        self._merging = []
        for ends, coarser in pairwise(levels):
            unions = coarser.searchsorted(ends)
            parts = np.flatnonzero(np.bincount(unions)[unions] > 1)
            self._merging.append((parts, np.flatnonzero(np.diff(unions[parts], prepend=-1))))
        self._merging.append((np.arange(len(levels[-1])), np.zeros(1, np.int64)))

    def add(self, rows: range, sums: np.ndarray) -> None:
        """`sums` has each row's total distance to each cluster of the finest level."""
        # A union's totals replace those of the first of the finest clusters in it.
        totals, points, columns = sums.T.copy(), np.array(rows), np.arange(len(rows))
        within, nearest = np.empty((2, len(self._levels), len(rows)))
        for level, (ends, starts) in enumerate(zip(self._levels, self._starts, strict=True)):
            slots, sizes = self._starts[0].searchsorted(starts), ends - starts
            own, (parts, firsts) = ends.searchsorted(points, side="right"), self._merging[level]
            with np.errstate(invalid="ignore", divide="ignore"):
                within[level] = totals[slots[own], columns] / (sizes[own] - 1)
            within[level, sizes[own] == 1] = np.nan
            merging = totals[slots[parts]]
            totals[slots[parts[firsts]]] = np.add.reduceat(merging, firsts)
            merging /= sizes[parts, None]
            nearest[level] = merging.min(axis=0, where=parts[:, None] != own, initial=np.inf)
        nearest = np.minimum.accumulate(nearest[::-1])[::-1]
        with np.errstate(invalid="ignore"):
            # A row that is alone in its cluster, or at 0 from two clusters, counts as 0.
            self._sums += np.nansum((nearest - within) / np.maximum(nearest, within), axis=1)

    def means(self) -> np.ndarray:
        """Return the mean silhouette of each level, which is NaN for a single cluster."""
        counts = np.array([len(ends) for ends in self._levels])
        return np.where(counts > 1, self._sums / self._levels[0][-1], np.nan)
