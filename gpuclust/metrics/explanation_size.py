"""How long a threshold tree's explanations are (Laber, Murtinho and Oliveira 2023)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuclust.backends import to_host
from gpuclust.explainable import ThresholdTree


def wad(tree: ThresholdTree, X: Any) -> float:
    """Compute the weighted average depth: the mean number of cuts on a row's path.

    Parameters
    ----------
    tree : ThresholdTree
        Any tree, such as a fitted model's `tree_`.
    X : array or DataFrame of shape (n_samples, n_features)
        The rows to average over.

    Returns
    -------
    float
        The depth of the leaves, each weighted by its number of rows.

    Examples
    --------
    >>> from gpuclust import ThresholdTree as Tree, metrics
    >>> tree = Tree.split(0, 5, Tree.leaf(0, n_features=1), Tree.leaf(1, n_features=1))
    >>> deeper = Tree.split(0, 9, tree, Tree.leaf(2, n_features=1))
    >>> metrics.wad(deeper, [[3], [12]])
    1.5
    """
    return wad_of_counts(tree, _leaf_counts(tree, X))


def waes(tree: ThresholdTree, X: Any) -> float:
    """Compute the weighted average explanation size: the mean number of conditions in a rule.

    Unlike `wad`, it counts the cuts on a path that test the same feature from the same side only
    once, since the strictest of them implies the others.

    Parameters
    ----------
    tree : ThresholdTree
        Any tree, such as a fitted model's `tree_`.
    X : array or DataFrame of shape (n_samples, n_features)
        The rows to average over.

    Returns
    -------
    float
        The size of the leaves' rules, each weighted by its number of rows.

    Examples
    --------
    >>> from gpuclust import ThresholdTree as Tree, metrics
    >>> tree = Tree.split(0, 5, Tree.leaf(0, n_features=1), Tree.leaf(1, n_features=1))
    >>> deeper = Tree.split(0, 9, tree, Tree.leaf(2, n_features=1))
    >>> metrics.waes(deeper, [[3], [12]])  # x0 <= 9 and x0 <= 5 are one condition
    1.0
    """
    return waes_of_counts(tree, _leaf_counts(tree, X))


def wad_of_counts(tree: ThresholdTree, n_rows: np.ndarray) -> float:
    return _mean_over_rows(tree, n_rows, len)


def waes_of_counts(tree: ThresholdTree, n_rows: np.ndarray) -> float:
    return _mean_over_rows(tree, n_rows, lambda path: len({(s.feature, s.above) for s in path}))


def _leaf_counts(tree: ThresholdTree, X: Any) -> np.ndarray:
    return np.bincount(np.asarray(to_host(tree.apply(X))), minlength=len(tree.feature))


def _mean_over_rows(
    tree: ThresholdTree, n_rows: np.ndarray, size: Callable[[Sequence[Any]], int]
) -> float:
    """Average `size`, a function of a leaf's path, given the rows at each node."""
    leaves = np.flatnonzero((tree.feature < 0) & (n_rows > 0)).tolist()
    return float(np.average([size(tree.path(leaf)) for leaf in leaves], weights=n_rows[leaves]))
