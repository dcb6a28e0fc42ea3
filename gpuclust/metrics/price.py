"""The price of explainability of any threshold tree."""

from typing import Any

import numpy as np

from gpuclust.backends import is_sparse, redone_after_a_fault, to_host
from gpuclust.explainable import ThresholdTree
from gpuclust.explainable.objectives import OBJECTIVES
from gpuclust.explainable.points import check_tree_points, tree_backend
from gpuclust.explainable.weighted_rows import (
    check_value_range,
    cost_ratio,
    distinct_centers,
    positive_rows,
)
from gpuclust.validation import check_choice, check_points, check_weights


@redone_after_a_fault
def price(
    tree: ThresholdTree,
    X: Any,
    centers: Any,
    objective: str = "kmeans",
    *,
    sample_weight: Any = None,
    backend: str = "auto",
) -> float:
    """Divide the cost of a tree's clusters by the cost of the rows at their nearest centres.

    Parameters
    ----------
    tree : ThresholdTree or a fitted ExplainableClustering
        Leaves with the same label are one cluster. A tree of a table prepares X by its schema.
    X : array or DataFrame of shape (n_samples, n_features)
        The rows to measure.
    centers : array of shape (n_centers, n_features)
        The reference centres, in the units of X.
    objective : {"kmeans", "kmedians", "kcenter"}, default="kmeans"
        A cluster is measured from its mean, from its median, or for k-center from
        `centers[label]`. A model that dropped unused labels has recorded the centres of the
        others in `tree_.center_indices`.
    sample_weight : array of shape (n_samples,) or None, default=None
        A whole weight counts as that many copies of the row.
    backend : {"auto", "numpy", "cuda", "cuda:<device>"}, default="auto"
        Where the costs are computed.

    Returns
    -------
    float
        The ratio, with 0 / 0 as 1. For a model's tree and reference centres, it is `price_`.

    Examples
    --------
    >>> from gpuclust import ThresholdTree, metrics
    >>> tree = ThresholdTree.split(0, 1, ThresholdTree.leaf(0, 1), ThresholdTree.leaf(1, 1))
    >>> metrics.price(tree, [[0], [2], [10], [12]], centers=[[1], [11]])
    14.0
    """
    check_choice(
        "objective", objective, [each.name for each in OBJECTIVES.values() if not each.is_spacing]
    )
    if not isinstance(tree := getattr(tree, "tree_", tree), ThresholdTree):
        raise TypeError(
            f"tree must be a ThresholdTree, such as a model's tree_; got {type(tree).__name__}"
        )
    schema = None if is_sparse(X) else tree.schema
    points, is_left_out = schema.points_and_left_out(X) if schema else (check_tree_points(X), False)
    centers = np.array(to_host(check_points(centers, "centers")), np.float64)
    if centers.shape[1] != (width := len(schema.center_names) if schema else points.shape[1]):
        raise ValueError(f"centers has {centers.shape[1]} features, but X has {width}")
    weights = check_weights(sample_weight, len(points))
    if schema:
        centers = schema.scaled(schema.features_of_centers(centers))
        weights = np.where(is_left_out, 0, weights)
    leaves = np.asarray(to_host(tree.apply(X)))[weights > 0]
    used, labels = np.unique(tree.label[leaves], return_inverse=True)

    device = tree_backend(backend, X, points)
    with device.activate():
        data = positive_rows(device, device.asarray(points), weights, OBJECTIVES[objective])
        check_value_range(data.X, centers)
        labels = device.asarray(labels, np.int32)
        if data.objective.is_radius:
            own_centers = _centers_of_labels(tree, used, centers)
        else:
            own_centers = data.best_centers(labels, len(used))
        reference_cost = data.total(data.nearest(centers)[1])
        return cost_ratio(data.cost(labels, own_centers), reference_cost)


def _centers_of_labels(tree: ThresholdTree, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Look up the reference centre that each of the labels stands for."""
    if tree.center_indices is not None:
        labels, centers = tree.center_indices[labels], distinct_centers(centers)
    if labels.max() >= len(centers):
        raise ValueError(
            f"a leaf is measured from centre {labels.max()}, but there are {len(centers)} centers"
        )
    return centers[labels]
