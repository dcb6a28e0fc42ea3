"""Distances from rows to centres, and each row's nearest centre."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.tiles import STRIP, distance_strip, plain
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Measure
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.layout import TILE


@inlined
def load_panel(X: Array, first: int, panel: Array) -> int:
    """Transpose up to TILE rows of X, from row `first`, into `panel`. Return how many."""
    count = min(TILE, len(X) - first)
    for begin in range(0, X.shape[1], 16):
        for lane in range(count):
            row = X[first + lane]
            for feature in range(np.uint64(begin), np.uint64(min(begin + 16, X.shape[1]))):
                panel[feature, lane] = row[feature]
    return count


@compiled
def _scan_centers(
    start: int, stop: int, X: Array, centers: Array, measure: Measure, labels: Array, out: Array
) -> None:
    """Measure the rows of tiles start..stop-1 against every centre.

    If `labels` is empty, `out` gets every distance, (k, n_rows). Otherwise `labels` gets each row's
    nearest centre and out[0] its distance.
    """
    k = len(centers)
    panel = np.zeros((X.shape[1] + 1, TILE), centers.dtype)
    strip = np.empty((STRIP, TILE), centers.dtype)
    least, nearest = np.empty(TILE, centers.dtype), np.empty(TILE, centers.dtype)
    picks = np.empty(k + STRIP, np.int64)
    for center in range(len(picks)):
        picks[center] = min(center, k - 1)
    for first in range(start * TILE, stop * TILE, TILE):
        count = load_panel(X, first, panel)
        least[:] = np.inf
        nearest[:] = 0
        for center in range(k):
            row = center % STRIP
            if row == 0:
                distance_strip(measure, centers, picks[center:], panel, strip)
            if len(labels) == 0:
                for lane in range(count):
                    out[center, first + lane] = strip[row, lane]
                continue
            for lane in range(0, TILE, simd.width(strip)):
                new, old = simd.load(strip, row * TILE + lane), simd.load(least, lane)
                label = simd.filled(nearest, center)
                simd.store(
                    nearest, lane, simd.where_less(new, old, label, simd.load(nearest, lane))
                )
                simd.store(least, lane, simd.lesser(new, old))
        if len(labels):
            for lane in range(count):
                labels[first + lane], out[0, first + lane] = nearest[lane], least[lane]


def _scan(X: Array, centers: Array, norm: int, labels: Array, n_out: int) -> Array:
    out = np.empty((n_out, len(X)), centers.dtype)
    work = TILE * (X.shape[1] + 4) * (len(centers) / 2 + 4)
    measure = plain(Measure(norm))
    in_parallel(_scan_centers, -(-len(X) // TILE), work, X, centers, measure, labels, out)
    return out


def center_distances(X: Array, centers: Array, norm: int) -> Array:
    return _scan(X, centers, norm, np.empty(0, np.int32), len(centers))


def nearest_centers(X: Array, centers: Array, norm: int) -> tuple[Array, Array]:
    labels = np.empty(len(X), np.int32)
    return labels, _scan(X, centers, norm, labels, 1)[0]
