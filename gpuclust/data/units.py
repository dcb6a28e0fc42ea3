"""Scale columns for clustering, and convert a tree's thresholds back to the original units."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ThresholdTree
from gpuclust.backends import is_sparse, to_host
from gpuclust.explainable.builders.tree_builder import shortest_between
from gpuclust.validation import check_choice

SCALES = ("none", "standard", "minmax")
# A column swamps those of less variance if its own is this many times their total.
SWAMPING = 20


def scaled(points: Any, scale: str) -> Any:
    """Scale each column to mean 0 and variance 1 ("standard"), or to [0, 1] ("minmax").

    A constant column becomes 0.
    """
    check_choice("data.scale", scale, SCALES)
    if scale == "none":
        return points
    if is_sparse(points):
        raise ValueError("data.scale would fill in a sparse matrix's zeros; scale it before saving")
    given = np.asarray(to_host(points))
    # Scale to [0, 1] first, so that the squares in the variance neither overflow nor underflow.
    values = np.subtract(given, given.min(axis=0), dtype=np.float64, order="C")
    values /= _or_one(values.max(axis=0))
    if scale == "standard":
        values -= values.mean(axis=0)
        values /= _or_one(values.std(axis=0))
    values = values.astype(np.float32 if given.dtype == np.float32 else np.float64, copy=False)
    if isinstance(points, pd.DataFrame):
        return pd.DataFrame(values, columns=points.columns, copy=False)
    return values


def _or_one(spreads: np.ndarray) -> np.ndarray:
    return np.where(spreads > 0, spreads, 1)


def in_own_units(tree: ThresholdTree, scaled_points: Any, points: Any) -> ThresholdTree:
    """Convert a tree fitted to `scaled_points` into one that splits `points` in the same way.

    Each threshold is chosen anew between its two neighbouring values in `points`. Inverting the
    scaling would round it, and could move a row to the other side.
    """
    seen, own = np.asarray(scaled_points), np.asarray(to_host(points))
    result, rows = copy.deepcopy(tree), {0: np.arange(len(own))}
    for node in np.flatnonzero(tree.feature >= 0).tolist():
        here, feature = rows.pop(node), tree.feature[node]
        goes_left = seen[here, feature].astype(np.float64) <= tree.threshold[node]
        left, right = here[goes_left], here[~goes_left]
        gap = float(own[left, feature].max()), float(own[right, feature].min())
        result.threshold[node] = shortest_between(*gap)
        rows[tree.left[node]], rows[tree.right[node]] = left, right
    return result


def swamping_columns(points: pd.DataFrame) -> list[str]:
    """Return the few columns, if any, whose variance is so large that they decide all distances."""
    with np.errstate(over="ignore"):
        variances = points.iloc[:: max(len(points) // 100_000, 1)].astype(np.float64).var()
    variances = variances[variances > 0].sort_values(ascending=False)
    for count in range(1, len(variances) // 2 + 1):
        if variances.iloc[count - 1] > SWAMPING * variances.iloc[count:].sum():
            return list(variances.index[:count])
    return []
