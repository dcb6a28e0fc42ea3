"""A weighted sample of the rows in bins, from which the rows that pass any test are counted."""

import numpy as np
import scipy.sparse

from gpuclust.segments.columns import Described

SAMPLE_ENTRIES = 2**21  # stored values in all
SAMPLE_ROWS, LEAST_PER_CLUSTER = 20_000, 50
MOST_CELLS, BIN_LIMITS = 20_000, (4, 48)
# Of more columns than the first, each cluster's most telling are kept, and the commonest.
MOST_COLUMNS, PER_CLUSTER, COMMONEST = 2500, 30, 300


class Cells:
    """A cell is a bin of one column, or one category. Those of a column are consecutive."""

    def __init__(self, columns: Described, codes: np.ndarray) -> None:
        self.rows, self.weights = _sample(columns, codes)
        self.codes = codes[self.rows]
        matrix = scipy.sparse.csc_array(columns.values[self.rows], dtype=np.float64)
        self.columns = (
            _telling(matrix, self.codes) if columns.is_sparse else np.arange(columns.count)
        )
        matrix = matrix[:, self.columns]
        n_bins = int(np.clip(MOST_CELLS // len(self.columns), *BIN_LIMITS))
        edges, places, count = [], np.empty(matrix.nnz, np.int64), 0
        for at, column in enumerate(self.columns.tolist()):
            own, known = slice(*matrix.indptr[at : at + 2]), columns.categories.get(column)
            edges.append(np.arange(len(known)) if known else _edges(matrix.data[own], n_bins))
            # NaN sorts last, so a missing value falls in one more cell, which no test takes.
            places[own], count = (
                count + edges[-1].searchsorted(matrix.data[own]),
                count + len(edges[-1]) + 1,
            )
        self.edges = np.concatenate([np.append(each, np.nan) for each in edges])  # each cell's top
        self._lengths = np.array([len(each) + 1 for each in edges])
        self.starts = np.cumsum(self._lengths) - self._lengths
        self.owners = np.repeat(np.arange(len(edges)), self._lengths)  # places in self.columns
        self.is_test = ~np.isnan(self.edges)
        self._zeros = self.starts + [each.searchsorted(0) for each in edges]
        # Each entry is its cell plus one, since a sparse matrix may drop a zero.
        self._matrix = scipy.sparse.csc_array(
            (places + 1, matrix.indices, matrix.indptr), matrix.shape
        ).tocsr()

    def histograms(self, is_counted: np.ndarray, label: int) -> np.ndarray:
        """Return the weight of these rows in each cell, (2, n_cells): the label's, and all."""
        rows = np.flatnonzero(is_counted)
        own, weights = self._matrix[rows], self.weights[rows]
        found, cells, lengths = np.empty((2, len(self.edges))), own.data - 1, np.diff(own.indptr)
        for counts, by_row in zip(
            found, (weights * (self.codes[rows] == label), weights), strict=True
        ):
            counts[:] = np.bincount(cells, np.repeat(by_row, lengths), len(counts))
            counts[self._zeros] += by_row.sum() - np.add.reduceat(counts, self.starts)
        return found

    def sides(self, histograms: np.ndarray) -> np.ndarray:
        """Return the weights at or below each cell's top, and above it, (2, 2, n_cells)."""
        running = histograms.cumsum(axis=1)
        before = running[:, self.starts] - histograms[:, self.starts]
        below = running - np.repeat(before, self._lengths, axis=1)
        whole = below[:, self.starts + self._lengths - 2]
        return np.stack([below, np.repeat(whole, self._lengths, axis=1) - below], axis=1)


def _sample(columns: Described, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of every cluster, and how many rows each stands for."""
    sizes = np.bincount(codes)
    share = min(SAMPLE_ROWS / len(codes), SAMPLE_ENTRIES / max(columns.values.size, 1))
    kept = np.minimum(np.maximum((share * sizes).astype(int), LEAST_PER_CLUSTER), sizes)
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    ranks = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    rows = np.sort(order[ranks < np.repeat(kept, sizes)])
    return rows, (sizes / kept)[codes[rows]]


def _telling(matrix: scipy.sparse.csc_array, codes: np.ndarray) -> np.ndarray:
    """Return the sparse columns that are worth testing."""
    counts = np.diff(matrix.indptr)
    if np.count_nonzero(counts) <= MOST_COLUMNS:
        return np.union1d(np.flatnonzero(counts), [0])
    members = scipy.sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    shared, kept = (members @ matrix.astype(bool)).tocsr(), [np.argsort(-counts)[:COMMONEST]]
    for label, size in enumerate(np.bincount(codes)):
        own = slice(*shared.indptr[label : label + 2])
        scores = shared.data[own] / (size + counts[shared.indices[own]])
        kept.append(shared.indices[own][np.argsort(-scores, kind="stable")[:PER_CLUSTER]])
    return np.unique(np.concatenate(kept))


def _edges(stored: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the top of each bin. Zero has a bin that ends with it."""
    values = np.sort(stored[~np.isnan(stored)])
    ranks = np.arange(1, n_bins + 1) * len(values) // n_bins - 1
    return np.union1d(values[ranks[ranks >= 0]], [0])
