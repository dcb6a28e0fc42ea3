"""The nearest training row to each new point."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.backends import Backend
from gpuclust.hierarchical.options import RULES
from gpuclust.hierarchical.ordering import first_copies, spatial_order
from gpuclust.hierarchical.summaries import SummarySpace
from gpuclust.metrics.distance import Metric
from gpuclust.metrics.scaling import scale_for
from gpuclust.progress import Progress

BLOCK_ENTRIES = 2**22


def takes_whole_matrix(metric: Callable[..., Any]) -> bool:
    """scikit-learn calls a metric with X, and SciPy with two rows."""
    try:
        inspect.signature(metric).bind(None)
    except TypeError:
        return False
    return True


def nearest_rows(backend: Backend, new: np.ndarray, X: np.ndarray, metric: Metric) -> np.ndarray:
    """Ties go to the lowest row."""
    if not metric.has_kernel:
        return _by_scipy(new, X, metric)
    # The new rows come first, so that an error names the right one.
    points = scale_for(metric, np.concatenate([new, X]), np.float64).points
    with backend.activate():
        nearest = _by_search(backend, points[: len(new)], points[len(new) :], metric)
    if (tied := nearest < 0).any():
        nearest[tied] = _by_scipy(new[tied], X, metric)
    return nearest


def _by_search(backend: Backend, new: np.ndarray, X: np.ndarray, metric: Metric) -> np.ndarray:
    """-1 where more rows tie than a shortlist holds."""
    rows = np.flatnonzero(first_copies(X) == np.arange(len(X)))
    rows, order = rows[spatial_order(backend, X[rows])], spatial_order(backend, new)
    points = np.concatenate([X[rows], new[order]])
    space = SummarySpace(backend, RULES["single"], np.ones(len(points)), points, metric.measure)
    slots = np.arange(len(points), dtype=np.int32)
    is_new = (slots >= len(rows)).astype(np.int32)
    nearest = np.empty(len(new), np.int64)
    with Progress("predicting", len(new), "rows") as progress:
        for found in space.search(slots, slots[len(rows) :], space.n_levels - 1, is_new):
            ties = found.values == found.values[:, :1]
            lowest = np.where(ties, rows[found.others], len(X)).min(axis=1)
            nearest[order[found.slots - len(rows)]] = np.where(ties[:, -1], -1, lowest)
            progress.advance(len(found.slots))
    return nearest


def _by_scipy(new: np.ndarray, X: np.ndarray, metric: Metric) -> np.ndarray:
    whole = metric.name if callable(metric.name) and takes_whole_matrix(metric.name) else None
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
