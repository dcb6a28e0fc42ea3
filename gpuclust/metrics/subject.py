"""The rows that a measure judges, where it is given a table or a fitted model."""

from typing import Any

import numpy as np

from gpuclust.backends import to_host
from gpuclust.distances.metric import Metric
from gpuclust.tables.preparation import rows_of


def rows_and_labels(X: Any, labels: Any, metric: Metric) -> tuple[Any, Any]:
    """A fitted model gives its own schema and labels. Rows that get no cluster are left out."""
    model = labels if hasattr(labels, "fit") else None
    if model is not None:
        labels = model.predict(X) if hasattr(model, "predict") else model.labels_
    points, is_left_out = _points(X, model, metric)
    if is_left_out is None or np.shape(labels) != is_left_out.shape:
        return points, labels
    labels = np.asarray(to_host(labels))
    counts = ~is_left_out if model else ~(is_left_out & (labels == -1))
    return points[counts], labels[counts]


def rows_and_linkage(X: Any, Z: Any, metric: Metric) -> tuple[Any, Any]:
    """Do the same for a linkage matrix, or a fitted model that has one."""
    model = Z if hasattr(Z, "linkage_") else None
    Z, (points, is_left_out) = model.linkage_ if model else Z, _points(X, model, metric)
    is_whole = is_left_out is None or len(Z) + 1 == len(is_left_out)
    return points if is_whole else points[is_left_out == 0], Z


def _points(X: Any, model: Any, metric: Metric) -> tuple[Any, np.ndarray | None]:
    if schema := getattr(model, "schema_", None):
        return schema.points_and_left_out(X)
    return rows_of(X, metric)
