"""Rows against centres: distances, nearest centres, and sums and medians by cluster."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import WARP, launch, slices_for, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import Array, Norm
from gpuclust.backends.tiled.layout import TILE

VALUES_PER_BLOCK = 8192


def by_row(weights: Array) -> tuple[Array, int]:
    """Return a kernel's two arguments for weights. Its step is 0 where the rows share one entry."""
    return weights, int(len(weights) > 1)


def _against_centers(kernel: str, X: Array, centers: Array, norm: int, *results: Array) -> None:
    """Launch a kernel of center_distances.cu, which fills `results`."""
    sizes = len(X), len(centers), X.shape[1]
    launch(kernel, -(-len(X) // TILE), X, centers, *sizes, *results, SQUARED=norm == Norm.SQUARES)


def center_distances(X: Array, centers: Array, norm: int) -> Array:
    out = cupy.empty((len(centers), len(X)), centers.dtype)
    _against_centers("center_distances", X, centers, norm, out)
    return out


def nearest_centers(X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
    labels, distances = cupy.empty(len(X), np.int32), cupy.empty(len(X), centers.dtype)
    _against_centers("nearest_centers", X, centers, norm, labels, distances)
    return labels, distances


def count_values(values: Array, n_bins: int) -> Array:
    """Count with our own kernel.

    cupy.bincount waits for the device twice, and CUB's histogram has miscounted with many bins.
    """
    counts, grid = cupy.zeros(n_bins, np.int64), -(-len(values) // VALUES_PER_BLOCK)
    launch("count_values", grid, values, len(values), n_bins, VALUES_PER_BLOCK, counts)
    return counts


def _group(labels: Array, k: int) -> tuple[Array, Array]:
    """Return the stable order that groups the labels, and the (k + 1,) starts of the groups."""
    if k == 1:
        return cupy.arange(len(labels), dtype=np.int32), upload([0, len(labels)], np.int32)
    order = cupy.argsort(labels)
    offsets = cupy.searchsorted(labels[order], cupy.arange(k + 1, dtype=np.int32))
    return order.astype(np.int32), offsets.astype(np.int32)


def _sum_by_cluster(
    kernel: str, X: Array, rows: Array, offsets: Array, weights: Array, centers: Array, width: int
) -> Array:
    """Launch a kernel of cluster_sums.cu on grouped rows, and add its slices up to (k, width)."""
    k = len(centers)
    n_blocks = warps(k * -(-width // WARP))
    n_slices = slices_for(n_blocks, len(rows) // (16 * k))
    out = cupy.empty((n_slices, k, width), weights.dtype)
    launch(
        kernel,
        (n_blocks, n_slices),
        X,
        rows,
        offsets,
        *by_row(weights),
        centers,
        k,
        X.shape[1],
        out,
    )
    return out.sum(axis=0)


def cluster_sums(
    X: Array, labels: Array, weights: Array, centers: Array, rows: Array | None = None
) -> Array:
    order, offsets = _group(labels, len(centers))
    rows = order if rows is None else rows.take(order)
    return _sum_by_cluster("cluster_sums", X, rows, offsets, weights, centers, X.shape[1] + 1)


def balance_alone(
    X: Array, centers: Array, rows: Array, labels: Array, fixed_point_weights: Array
) -> Array:
    """Compute side_balance with no sums by bin."""
    order, offsets = _group(labels[rows], len(centers))
    sums = _sum_by_cluster(
        "side_balance", X, rows[order], offsets, fixed_point_weights, centers, X.shape[1]
    )
    return cupy.ascontiguousarray(sums.T)[:, :, None]


def cluster_medians(X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    rows, offsets = _group(labels, k)
    keys = cupy.empty(X.shape[::-1], np.uint64)
    launch("column_keys", -(-len(X) // WARP), X, rows, *X.shape, keys)
    weights, step = by_row(fixed_point_weights)
    out = cupy.empty((k, X.shape[1]))
    launch(
        "cluster_medians",
        out.size,
        keys,
        weights[rows] if step else weights,
        step,
        offsets,
        *X.shape,
        out,
    )
    return out
