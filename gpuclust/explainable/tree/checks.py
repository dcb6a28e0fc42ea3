"""The checks that a tree from outside must pass, whether it comes as arrays or as JSON."""

from typing import Any

import numpy as np

from gpuclust.backends.layout import FlatTree

MAX_LABELS = 2**20  # Plots and summaries make an entry for every label up to the largest.


def checked_nodes(
    feature: Any,
    threshold: Any,
    left: Any,
    right: Any,
    label: Any,
    n_features: int,
    n_labels: int = MAX_LABELS,
) -> tuple[FlatTree, np.ndarray]:
    """Check that arrays of shape (n_nodes,) are a tree, and return copies of its nodes and labels.

    If a child comes before its parent, the nodes are renumbered depth first.
    """
    given = {"feature": feature, "threshold": threshold, "left": left, "right": right}
    feature, threshold, left, right, label = _equal_vectors(given | {"label": label})
    is_leaf, n_nodes = feature == -1, len(feature)
    _check_whole("feature", feature, ~is_leaf, range(n_features))
    for name, children in (("left", left), ("right", right)):
        _check_whole(name, children, ~is_leaf, range(1, n_nodes))
        for node in np.flatnonzero(is_leaf & (children != -1)):
            raise ValueError(f"node {node} is a leaf (its feature is -1), so {name!r} must be -1")
    _check_whole("label", label, is_leaf, range(n_labels))
    for node in np.flatnonzero(~is_leaf & ~np.isfinite(threshold)):
        raise ValueError(f"node {node} needs a finite threshold, not {threshold[node]}")

    feature, left, right = (values.astype(np.int32) for values in (feature, left, right))
    threshold = np.where(is_leaf, 0.0, threshold)
    label = np.where(is_leaf, label, -1).astype(np.int64)
    order = _depth_first_order(left, right)
    if (is_leaf | (np.minimum(left, right) > np.arange(n_nodes))).all():
        return FlatTree(feature, threshold, left, right), label
    new_numbers = order.argsort().astype(np.int32)
    left, right = (np.where(is_leaf, -1, new_numbers[side])[order] for side in (left, right))
    return FlatTree(feature[order], threshold[order], left, right), label[order]


def _equal_vectors(arrays: dict[str, Any]) -> list[np.ndarray]:
    """Convert the named arrays to float64 vectors of one length, in which None becomes NaN."""
    vectors: list[np.ndarray] = []
    for name, values in arrays.items():
        try:
            vector = np.asarray(values, np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be an array of numbers ({error})") from None
        if vector.ndim != 1 or not len(vector):
            raise ValueError(f"{name} must have an entry for each node; got shape {vector.shape}")
        if vectors and len(vector) != len(vectors[0]):
            raise ValueError(f"{name} has {len(vector)} entries, but feature has {len(vectors[0])}")
        vectors.append(vector)
    return vectors


def _check_whole(name: str, values: np.ndarray, is_read: np.ndarray, allowed: range) -> None:
    """Refuse the first node at which a value that is read is not in the allowed range."""
    is_valid = (values == np.floor(values)) & (allowed.start <= values) & (values < allowed.stop)
    for node in np.flatnonzero(is_read & ~is_valid):
        raise ValueError(
            f"node {node} needs a whole {name!r} from {allowed.start} to {allowed.stop - 1}, "
            f"not {values[node]:.15g}"
        )


def _depth_first_order(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """List the nodes from the root down, and refuse any that is reached twice or never."""
    parents = {0: -1}
    order, waiting = [], [0]
    while waiting:
        node = waiting.pop()
        order.append(node)
        if left[node] < 0:
            continue
        for child in (int(right[node]), int(left[node])):
            if child in parents:
                raise ValueError(
                    f"node {child} is a child of node {parents[child]} and again of node {node}, "
                    "but must be the child of exactly one node"
                )
            parents[child] = node
            waiting.append(child)
    for node in np.setdiff1d(np.arange(len(left)), order):
        raise ValueError(f"node {node} cannot be reached from the root, node 0")
    return np.array(order)
