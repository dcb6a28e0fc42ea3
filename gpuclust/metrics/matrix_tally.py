"""Criteria of nested partitions of small input, from the totals of all pairs of clusters."""

import numpy as np
from scipy.cluster.hierarchy import linkage

from gpuclust.backends.layout import FOLDS, Totals, clusters_of
from gpuclust.metrics.tally import Running, criteria_from


class MatrixTally:
    """Does the work of Tally in plain NumPy. Only the matrices' lower triangles hold pairs."""

    def __init__(self, levels: list[np.ndarray]) -> None:
        self._levels, self._offsets = levels, np.append(0, levels[0])
        shape = (len(levels[0]),) * 2
        self._totals = Totals(*(np.full(shape, start) for start in (0.0, 0.0, 0.0, np.inf)))

    def add(self, rows: range, totals: Totals) -> None:
        clusters = clusters_of(self._offsets, rows)
        for fold, matrix, values in zip(FOLDS, self._totals, totals, strict=True):
            own = matrix[clusters.start : clusters.stop, : clusters.stop]
            fold(own, values, out=own)

    def criteria(self, exponent: int) -> dict[str, np.ndarray]:
        totals, finer, found = self._totals, self._levels[0], []
        for ends in self._levels:
            if len(ends) < len(finer):
                starts = np.append(0, finer.searchsorted(ends[:-1]) + 1)
                totals = Totals(
                    *(
                        fold.reduceat(fold.reduceat(matrix, starts), starts, axis=1)
                        for fold, matrix in zip(FOLDS, totals, strict=True)
                    )
                )
            finer = ends
            found.append(_measure(totals, np.diff(ends, prepend=0)))
        *running, min_spacing, mst_spacing = np.transpose(found)
        counts = np.array([len(ends) for ends in self._levels])
        return criteria_from(Running(*running), min_spacing, mst_spacing, counts, exponent)


def _measure(totals: Totals, sizes: np.ndarray) -> list[float]:
    """Return the fields of Running, and then the two spacings."""
    earlier, later = np.triu_indices(len(sizes), 1)
    diameters, within = totals.largest.diagonal(), totals.sums.diagonal()
    spans, gaps = totals.largest[later, earlier], totals.least[later, earlier]
    means = totals.sums[later, earlier] / (sizes[later] * sizes[earlier])
    return [
        diameters.max(),
        diameters.sum(),
        (within / np.maximum(sizes * (sizes - 1) / 2, 1)).max(),
        within.sum(),
        totals.squares.trace(),
        spans.sum(),
        means.sum(),
        spans.min(initial=np.inf),
        means.min(initial=np.inf),
        gaps.min(initial=np.inf),
        linkage(gaps, "single")[:, 2].sum() if len(gaps) else 0.0,
    ]
