"""Rows against centres: distances, nearest centres, and each cluster's sum and median."""

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Array, Norm

_VELTKAMP = 2.0**27 + 1  # splits a float64 into two halves whose products are exact


def center_distances(X: Array, centers: Array, norm: int) -> Array:
    metric = "sqeuclidean" if norm == Norm.SQUARES else "cityblock"
    return cdist(centers, X, metric).astype(centers.dtype, copy=False)


def nearest_centers(X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
    distances = center_distances(X, centers, norm)
    if norm == Norm.SQUARES and centers.dtype == np.float64:
        # Rows of decimals often lie midway between two centres, where rounding picks the nearest.
        # Round those close calls as the other backends do.
        is_close = distances <= distances.min(axis=0) * (1 + 1e-12)
        labels, rows = np.nonzero(is_close & (is_close.sum(axis=0) > 1))
        if len(rows):
            distances[labels, rows] = _fused_squares(centers[labels] - X[rows])
    return distances.argmin(axis=0).astype(np.int32), distances.min(axis=0)


def _fused_squares(differences: Array) -> Array:
    """Sum each row's squares, rounded as the compiled loops' and kernels' fused multiply-adds do.

    The rounding errors of each square and each sum are computed exactly, and added back.
    """
    spread = _VELTKAMP * differences
    high = spread - (spread - differences)
    low, squares = differences - high, differences * differences
    lost = high * high - squares + 2 * high * low + low * low
    total = np.zeros(len(differences))
    for square, square_error in zip(squares.T, lost.T, strict=True):
        rounded = total + square
        added = rounded - total
        sum_error = (total - (rounded - added)) + (square - added)
        total = rounded + (sum_error + square_error)
    return total


def cluster_sums(
    X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
) -> Array:
    if rows is not None:
        X, weights = X.take(rows, axis=0), weights.take(rows)
    n, k = len(X), len(centers)
    terms = np.ones((n, X.shape[1] + 1))
    np.subtract(X, centers[labels], out=terms[:, :-1])
    terms *= weights[:, None]
    # Sum in the same pieces as the compiled loop does, so that both round alike.
    n_pieces = min(max(n // (64 * k), 1), 64)
    pieces = ((np.arange(n) + 1) * n_pieces - 1) // max(n, 1)
    groups = np.ones(n), pieces * k + labels, np.arange(n + 1)
    sums = scipy.sparse.csc_array(groups, (n_pieces * k, n)) @ terms
    return sums.reshape(n_pieces, k, -1).sum(axis=0)


def cluster_medians(X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    medians, features = np.full((k, X.shape[1]), np.nan), np.arange(X.shape[1])
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        values = np.ascontiguousarray(X[rows].T, np.float64)
        order = values.argsort(axis=1)
        weights = fixed_point_weights[rows]
        doubled, total = 2 * weights[order].cumsum(axis=1), weights.sum()
        lower, upper = (
            values[features, order[features, is_past.argmax(axis=1)]]
            for is_past in (doubled >= total, doubled > total)
        )
        medians[label] = np.where(lower == upper, lower, lower / 2 + upper / 2)
    return medians
