"""Sparse rows against dense centres: distances, and each cluster's sum and median."""

import numpy as np
import scipy.sparse

from gpuclust.backends.cpu.small import centers as dense
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import CLOSE_SHARE, Array, Norm

ENTRIES_AT_ONCE = 2**20


def center_distances(X: SparsePoints, centers: Array, norm: int) -> Array:
    full, values, rest = X.parts
    found = dense.center_distances(values, centers[:, full], norm)
    centers = centers.copy()
    centers[:, full] = 0
    power = 2 if norm == Norm.SQUARES else 1
    both = (abs(centers) ** power).sum(axis=1)[:, None] + abs(rest).power(power).sum(axis=1)
    if norm == Norm.SQUARES:
        shared = (rest @ centers.T).T
    else:
        shared = np.array([_overlaps(rest, center) for center in centers])
    apart = both - 2 * shared
    labels, rows = np.nonzero(apart < CLOSE_SHARE * both)
    for label in np.unique(labels):
        own = rows[labels == label]
        apart[label, own] = _by_differences(rest, own, centers[label], power)
    return found + apart


def _overlaps(rows: Array, center: Array) -> Array:
    """Return how much of each row's L1 length it shares with a centre."""
    along = center[rows.indices] * np.sign(rows.data)
    shared = np.clip(along, 0, abs(rows.data))
    return scipy.sparse.csr_array((shared, rows.indices, rows.indptr), rows.shape).sum(axis=1)


def _by_differences(matrix: Array, rows: Array, center: Array, power: int) -> Array:
    """Measure rows that are so near a centre that their lengths would cancel."""
    center = scipy.sparse.csr_array(center[None])
    pieces = np.array_split(rows, min(len(rows) * center.nnz // ENTRIES_AT_ONCE + 1, len(rows)))
    intervals = (matrix[piece] - center[np.zeros_like(piece)] for piece in pieces)
    return np.concatenate([abs(interval).power(power).sum(axis=1) for interval in intervals])


def cluster_sums(X: SparsePoints, labels: Array, weights: Array, centers: Array) -> Array:
    (k, n_features), matrix, rows = centers.shape, X.matrix, X.entry_rows
    cells, own = labels[rows] * np.int64(n_features) + matrix.indices, weights[rows]
    offsets = (matrix.data - centers.ravel()[cells]) * own
    sums, totals = np.empty((k, n_features + 1)), np.bincount(labels, weights, k)
    # Both weights add up in the order of the rows, so where a cluster has no zero they cancel.
    at_zero = totals[:, None] - np.bincount(cells, own, centers.size).reshape(k, -1)
    sums[:, :-1] = np.bincount(cells, offsets, centers.size).reshape(k, -1) - at_zero * centers
    sums[:, -1] = totals
    return sums


def cluster_medians(X: SparsePoints, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    medians = np.full((k, X.shape[1]), np.nan)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        own, weights = X.matrix[rows], fixed_point_weights[rows]
        # Where the zeros have most of the weight, the median is 0.
        full = np.flatnonzero(2 * (weights @ own.astype(bool)) >= weights.sum())
        medians[label] = 0
        given = own[:, full].toarray(), np.zeros(len(rows), np.int32), weights
        medians[label, full] = dense.cluster_medians(*given, 1)[0]
    return medians
