"""ExShallow's estimate of the explanation size, for many cuts at once."""

import numpy as np

from gpuclust.backends.layout import Array


def explanation_sizes(n_left: Array, n: int, k_left: Array, k: int, tested: Array) -> Array:
    """Compute numpy.depths.explanation_size for arrays of cuts, once for each distinct shape."""
    shapes, inverse = np.unique(n_left * k + k_left, return_inverse=True)
    depths = _depth_sums(shapes // k, n, shapes % k, k)[inverse]
    return (depths - n_left * (tested & 1) - (n - n_left) * (tested >> 1)) / n


def _depth_sums(n_left: Array, n: int, k_left: Array, k: int) -> Array:
    """For each cut, sum the depths of n rows among k leaves if all cuts had its proportions."""
    # The authors round the proportions to float32.
    row_shares, center_shares = np.array([n_left / n, k_left / k], np.float32).astype(np.float64)
    totals, cuts = np.full(len(n_left), float(n)), np.arange(len(n_left))
    rows, centers = np.full(len(cuts), n), np.full(len(cuts), k)
    while len(cuts):
        rows, centers = np.r_[n_left, rows - n_left], np.r_[k_left, centers - k_left]
        is_open = (centers > 1) & (rows > 0)
        cuts, rows, centers = np.tile(cuts, 2)[is_open], rows[is_open], centers[is_open]
        totals += np.bincount(cuts, rows, len(totals))
        k_left = np.clip(np.ceil(centers * center_shares[cuts]), 1, centers - 1)
        n_left = np.clip(np.ceil(rows * row_shares[cuts]), 1, rows - 1)
        n_left = np.where(rows > 1, n_left, 2 * k_left > centers)
    return totals
