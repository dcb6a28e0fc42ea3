"""Sums over the rows of each cluster."""

import cupy
import numpy as np

from gpuclust.backends.cuda.center_distances import by_row
from gpuclust.backends.cuda.launcher import WARP, launch, slices_for, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.layout import Array


def group_by_label(labels: Array, k: int) -> tuple[Array, Array]:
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
    order, offsets = group_by_label(labels, len(centers))
    rows = order if rows is None else rows.take(order)
    return _sum_by_cluster("cluster_sums", X, rows, offsets, weights, centers, X.shape[1] + 1)


def balance_alone(
    X: Array, centers: Array, rows: Array, labels: Array, fixed_point_weights: Array
) -> Array:
    """Compute side_balance with no sums by bin."""
    order, offsets = group_by_label(labels[rows], len(centers))
    sums = _sum_by_cluster(
        "side_balance", X, rows[order], offsets, fixed_point_weights, centers, X.shape[1]
    )
    return cupy.ascontiguousarray(sums.T)[:, :, None]
