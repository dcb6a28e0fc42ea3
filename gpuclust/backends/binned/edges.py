"""The bins of each feature.

Bin b holds the values v with edges[b] <= v < edges[b + 1], and a value's code is the number of its
bin. Each centre's value has a bin to itself, and so has any value that is common. The choice of
bins changes only the time of a scan, never the cut that it finds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.backends.layout import Array

MAX_QUANTILES = 180  # before the bins are rounded up to a power of two
ROWS_PER_BIN = 16
# Sums by cluster and bin save time only if there are at least this many rows for each of them.
ROWS_PER_SUM = 8
GOLDEN_FRACTION = 0.6180339887498949  # the golden ratio, less 1


def count_bins(n_rows: int, k: int) -> int:
    """Choose a power of two of bins, with two edges for each centre and the rest quantiles."""
    n_quantiles = min(max(n_rows // ROWS_PER_BIN - 2 * k, 7), MAX_QUANTILES)
    return 1 << (2 * k + n_quantiles).bit_length()


def keeps_cluster_sums(n_rows: int, k: int, n_bins: int) -> bool:
    """Tell whether side_balance should keep each cluster's weight in each bin.

    The mistakes of a node then come from the sums of its clusters, less those of the rows that were
    dropped, with no pass over its rows.
    """
    return n_rows >= ROWS_PER_SUM * k * n_bins


def choose_edges(
    xp: Any, to_host: Callable[[Array], np.ndarray], X: Array, rows: Array, centers: np.ndarray
) -> np.ndarray:
    """Choose the lower edge of every bin, (n_features, n_bins), from a sample of these rows."""
    picks = xp.asarray(edge_sample(len(rows), len(centers)))
    sample = X[rows[picks]] if len(rows) else xp.asarray(centers)
    return edges_from(xp, to_host, sample, len(rows), centers)


def count_quantiles(n_rows: int, k: int) -> int:
    return count_bins(n_rows, k) - 1 - 2 * k


def edge_sample(n_rows: int, k: int) -> np.ndarray:
    """Pick the rows that the edges are chosen from."""
    # Sample in steps of the golden ratio, which cannot line up with a period in the rows.
    size = min(ROWS_PER_BIN // 2 * count_quantiles(n_rows, k), n_rows)
    return (np.arange(size) * GOLDEN_FRACTION % 1 * n_rows).astype(int)


def edges_from(
    xp: Any, to_host: Callable[[Array], np.ndarray], sample: Array, n_rows: int, centers: np.ndarray
) -> np.ndarray:
    n_quantiles = count_quantiles(n_rows, len(centers))
    sample = xp.sort(xp.ascontiguousarray(sample.T))
    ranks = xp.asarray(np.arange(1, n_quantiles + 1) * sample.shape[1] // (n_quantiles + 1))
    quantiles = to_host(sample[:, ranks]).astype(np.float64)
    # A repeated quantile is a common value. An edge just above it gives it a bin to itself.
    repeats = quantiles[:, 1:] == quantiles[:, :-1]
    quantiles[:, 1:][repeats] = np.nextafter(quantiles[:, 1:][repeats], np.inf)
    lowest = np.full((len(sample), 1), -np.inf)
    edges = np.hstack([lowest, quantiles, centers.T, np.nextafter(centers.T, np.inf)])
    return np.ascontiguousarray(np.sort(edges))
