"""Scaling columns for clustering, and a tree's way back to their own units."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ThresholdTree
from gpuclust.backends import to_host
from gpuclust.explainable.builders.tree_builder import shortest_between
from gpuclust.validation import check_choice

SCALES = ("none", "standard", "minmax")
SWAMPING = 20  # times the variance of all the narrower columns together


def scaled(points: Any, scale: str) -> Any:
    """Each column with mean 0 and variance 1, or from 0 to 1. A constant column becomes 0."""
    check_choice("data.scale", scale, SCALES)
    if scale == "none":
        return points
    given = np.asarray(to_host(points))
    # Through the unit range, so that squares neither overflow nor vanish.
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
    """The tree that parts `points` as this one, which was fitted on them, parts `scaled_points`.

    Each threshold is chosen anew in its gap, since undoing the scale would round it.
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
    """The few columns, if any, beside which the others hardly count in a distance."""
    with np.errstate(over="ignore"):
        variances = points.iloc[:: max(len(points) // 100_000, 1)].astype(np.float64).var()
    variances = variances[variances > 0].sort_values(ascending=False)
    for count in range(1, len(variances) // 2 + 1):
        if variances.iloc[count - 1] > SWAMPING * variances.iloc[count:].sum():
            return list(variances.index[:count])
    return []
