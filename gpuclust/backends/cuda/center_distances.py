"""Distances from rows to centres, and each row's nearest centre."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.layout import Array, Norm
from gpuclust.backends.tiled.layout import TILE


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
