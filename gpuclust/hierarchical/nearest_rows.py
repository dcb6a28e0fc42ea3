"""Find the nearest training row to each new point, for `predict`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.backends import Backend
from gpuclust.backends.layout import Measure
from gpuclust.backends.numpy.small.pairs import PRODUCT_ERROR, all_distances, pair_distances
from gpuclust.backends.tiled.spatial_order import spatial_order
from gpuclust.distances.metric import Metric
from gpuclust.distances.scaling import Scaled, scale_for_metric
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.update_rules import SINGLE
from gpuclust.progress import Progress

BLOCK_ENTRIES = 2**22


def takes_whole_matrix(metric: Callable[..., Any]) -> bool:
    """Whether a metric takes X, as in scikit-learn, and not two rows, as in SciPy."""
    try:
        inspect.signature(metric).bind(None)
    except TypeError:
        return False
    return True


def nearest_rows(backend: Backend, new: np.ndarray, X: np.ndarray, metric: Metric) -> np.ndarray:
    """Return the nearest row of X to each new row. Ties go to the lowest."""
    if not metric.has_kernel:
        return _by_scipy(new, X, metric)
    # The new rows come first, so that an error names the right one.
    points, _, fits_float32 = scale_for_metric(metric, np.concatenate([new, X]), np.float64)
    new, X, nearest = points[: len(new)], points[len(new) :], np.full(len(new), -1)
    if not backend.for_small_input:
        with backend.activate():
            nearest = _by_search(backend, new, X, metric.measure, fits_float32)
    unknown, step = np.flatnonzero(nearest < 0), BLOCK_ENTRIES // len(X) + 1
    for first in range(0, len(unknown), step):
        rows = unknown[first : first + step]
        nearest[rows] = _by_all_distances(new[rows], X, metric.measure)
    return nearest


def _by_search(
    backend: Backend, new: np.ndarray, X: np.ndarray, measure: Measure, fits_float32: bool
) -> np.ndarray:
    """Return each new row's nearest, or -1 where more rows tie than a search can list."""
    xp, asked, known = backend.xp, backend.asarray(new), backend.asarray(X)
    distinct = xp.flatnonzero(backend.first_duplicate_index(known) == xp.arange(len(X)))
    distinct = distinct[spatial_order(backend, known[distinct], fits_float32)]
    in_order = spatial_order(backend, asked, fits_float32)
    both = Scaled(xp.concatenate([known[distinct], asked[in_order]]), 0, fits_float32)
    del asked, known
    rows, order, n = backend.to_host(distinct), backend.to_host(in_order), len(both.points)
    distances = MomentDistances(backend, SINGLE, xp.ones(n), both, measure)
    # The new rows share a tag, so they do not find each other.
    tags = (xp.arange(n) >= len(rows)).astype(np.int32)
    nearest, new_points = np.empty(len(new), np.int64), np.arange(len(rows), n, dtype=np.int32)
    with Progress("predicting", len(new), "rows") as progress:
        for queries, tied, _ in distances.nearest_points(new_points, progress.searching, tags=tags):
            lowest = np.where(tied >= 0, rows[tied], len(X)).min(axis=1)
            nearest[order[queries - len(rows)]] = np.where((tied >= 0).all(axis=1), -1, lowest)
            progress.advance(len(queries))
    return nearest


def _by_all_distances(new: np.ndarray, X: np.ndarray, measure: Measure) -> np.ndarray:
    distances = all_distances(new, X, measure)
    # A matrix product rounds each pair in its own way, which would break exact ties.
    is_close = distances <= distances.min(axis=1, keepdims=True) * (1 + 3 * PRODUCT_ERROR)
    rows, others = np.nonzero(is_close)
    distances[rows, others] = pair_distances(new, rows, X, others, measure)
    return distances.argmin(axis=1)


def _by_scipy(new: np.ndarray, X: np.ndarray, metric: Metric) -> np.ndarray:
    whole = metric.name if callable(metric.name) and takes_whole_matrix(metric.name) else None
    metric.check_rows(new)
    step = max(len(X), 256) if whole else BLOCK_ENTRIES // len(X) + 1
    arguments, nearest = metric.scipy_arguments(X), np.empty(len(new), np.int64)
    for start in range(0, len(new), step):
        block = new[start : start + step]
        if whole:
            distances = np.asarray(whole(np.concatenate([X, block])))[len(X) :, : len(X)]
        else:
            distances = cdist(block, X, **arguments)
        if (undefined := np.isnan(distances).any(axis=1)).any():
            raise ValueError(f"the metric gives NaN for row {start + undefined.argmax()}")
        nearest[start : start + step] = distances.argmin(axis=1)
    return nearest
