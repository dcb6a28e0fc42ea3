"""Sums over the rows of each cluster."""

import numpy as np

from gpuclust.backends.cpu.tiles import fetch_ahead
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array
from gpuclust.backends.threads import in_parallel


@compiled
def _partial_sums(
    start: int,
    stop: int,
    X: Array,
    rows: Array,
    labels: Array,
    weights: Array,
    centers: Array,
    sums: Array,
) -> None:
    """Add pieces start..stop-1 of the rows to their own slices of `sums`, by label."""
    for piece in range(start, stop):
        for at in range(piece * len(rows) // len(sums), (piece + 1) * len(rows) // len(sums)):
            fetch_ahead(X, rows, at)
            row, label = np.uint32(rows[at]), np.uint32(labels[at])
            total, point, weight, center = sums[piece, label], X[row], weights[row], centers[label]
            for feature in range(len(point)):
                total[feature] += weight * (point[feature] - center[feature])
            total[len(point)] += weight


def cluster_sums(
    X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
) -> Array:
    k, rows = len(centers), np.arange(len(X), dtype=np.int32) if rows is None else rows
    # The pieces depend on the input alone, so the rounding does not depend on the threads.
    n_pieces = int(np.clip(len(rows) // (64 * k), 1, 64))
    sums = np.zeros((n_pieces, k, X.shape[1] + 1))
    in_parallel(
        _partial_sums,
        n_pieces,
        4 * len(rows) * X.shape[1] / n_pieces,
        X,
        rows,
        labels,
        weights,
        centers,
        sums,
    )
    return sums.sum(axis=0)
