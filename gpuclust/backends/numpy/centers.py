"""Rows against centres: distances, nearest centres, and each cluster's sum and median."""

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Measure
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.selection import weighted_median
from gpuclust.backends.numpy.tiles import STRIP, distance_strip, fetch_ahead, plain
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


def count_values(values: np.ndarray, n_bins: int) -> np.ndarray:
    return np.bincount(values, minlength=n_bins)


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


@compiled
def _cluster_medians(
    start: int,
    stop: int,
    X: Array,
    order: Array,
    offsets: Array,
    fixed_point_weights: Array,
    out: Array,
) -> None:
    """Fill the flat entries start..stop-1 of `out`. `order` groups the rows by cluster."""
    for entry in range(start, stop):
        cluster, feature = divmod(entry, X.shape[1])
        rows = order[offsets[cluster] : offsets[cluster + 1]]
        values, gathered_weights = np.empty(len(rows)), np.empty(len(rows), np.int64)
        for at in range(len(rows)):
            values[at], gathered_weights[at] = X[rows[at], feature], fixed_point_weights[rows[at]]
        out[cluster, feature] = weighted_median(values, gathered_weights) if len(rows) else np.nan


def cluster_medians(X: Array, labels: Array, fixed_point_weights: Array, k: int) -> Array:
    order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    offsets = np.concatenate([[0], np.bincount(labels, minlength=k).cumsum()])
    out = np.empty((k, X.shape[1]))
    in_parallel(
        _cluster_medians, out.size, 60 * len(X) / k, X, order, offsets, fixed_point_weights, out
    )
    return out
