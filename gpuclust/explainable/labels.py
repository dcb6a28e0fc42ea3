"""A small tree that reproduces a clustering from anywhere.

With each label as a corner of a simplex, a row that gets the wrong label has a constant k-means
cost. So the search for k-means serves, with its centres held still.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gpuclust.backends import get_backend, to_host
from gpuclust.explainable.builders.tree_builder import count_rows, finish
from gpuclust.explainable.problem import TreeProblem, check_memory
from gpuclust.explainable.scorings.splitting import grow_bisect
from gpuclust.explainable.search import improve
from gpuclust.explainable.tree.export import Rules
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.metrics.costs import Sample
from gpuclust.validation import check_amount, check_count, check_points, column_names


@dataclass(frozen=True)
class LabelRules:
    """What explain_labels found. Prints as its rules and their fidelity."""

    tree: ThresholdTree  # predicts the labels as they were given
    fidelity: float  # the share of the rows to which the tree gives their own label
    cluster_fidelity: dict[Any, float]  # the same, among the rows of each label

    def rules(self) -> Rules:
        return self.tree.rules()

    def __str__(self) -> str:
        shares = ", ".join(
            f"{self.tree.name_of(code)}: {share:.3f}"
            for code, share in enumerate(self.cluster_fidelity.values())
        )
        return f"{self.rules()}\n\nfidelity {self.fidelity:.4f}; by cluster, {shares}"


def explain_labels(
    X: Any,
    labels: Any,
    max_leaves: int | None = None,
    *,
    max_depth: int | None = None,
    min_samples_leaf: int = 1,
    effort: float = 1.0,
    backend: str = "auto",
    random_state: Any = None,
) -> LabelRules:
    """Fit a threshold tree that agrees with `labels` on as many rows as the search can find.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_features)
        The columns to explain with, which need not be those that were clustered.
    labels : array of shape (n_samples,)
        Numbers or strings. A noise label such as -1 is explained like any other.
    max_leaves : int or None
        None is the number of distinct labels. Leaves that would gain nothing are not made.
    max_depth, min_samples_leaf, effort, backend, random_state
        As for ExplainableClustering's search.
    """
    points = check_points(X)
    device = get_backend(backend, X, len(points))
    classes, codes = np.unique(_check_labels(labels, len(points)), return_inverse=True)
    (n, n_features), k = points.shape, len(classes)
    check_memory(device, points, k)
    with device.activate():
        points, own = device.asarray(points), device.asarray(codes, np.int32)
        task = TreeProblem(
            sample=Sample(device, device.asarray(np.eye(k), np.float32)[own], np.ones(n), "kmeans"),
            centers=np.eye(k),
            nearest=own,
            features=np.arange(n_features),
            cut_rows=points,
            max_leaves=k if max_leaves is None else check_count("max_leaves", max_leaves),
            max_depth=None if max_depth is None else check_count("max_depth", max_depth),
            min_samples_leaf=check_count("min_samples_leaf", min_samples_leaf),
            effort=check_amount("effort", effort),
            random=check_random_state(0 if random_state is None else random_state),
        )
        # On these rows, bisection is CART with the Gini criterion.
        sapling = improve(task, [grow_bisect(task)], moves_centers=False, per_condition=0.0)
        nodes, by_node, leaves = finish(device, sapling, points)
        agrees = by_node[device.to_host(leaves)] == codes
        n_rows = count_rows(device, nodes, leaves)

    tree = ThresholdTree(nodes, by_node, n_rows, n_features, column_names(X), classes.tolist())
    shares = np.bincount(codes, agrees) / np.bincount(codes)
    by_label = dict(zip(classes.tolist(), shares.tolist(), strict=True))
    return LabelRules(tree, float(agrees.mean()), by_label)


def _check_labels(labels: Any, n_rows: int) -> np.ndarray:
    labels = to_host(labels)
    values = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if values.shape != (n_rows,):
        raise ValueError(
            f"labels must have shape ({n_rows},), one for each row; got {values.shape}"
        )
    if values.dtype.kind in "iubU":
        return values
    items = values.astype(object).tolist()
    for row, label in enumerate(items):
        is_number = isinstance(label, numbers.Real | np.bool_) and math.isfinite(label)
        if not (is_number or isinstance(label, str)):
            raise ValueError(
                f"labels must be finite numbers or strings, and row {row} has {label!r}; "
                "give the rows with no cluster a label of their own, such as -1"
            )
        if isinstance(label, str) != isinstance(items[0], str):
            raise ValueError(
                f"labels must be all numbers or all strings; got {items[0]!r} and {label!r}"
            )
    return np.array(items)
