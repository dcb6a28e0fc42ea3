"""Read from a table just what a tree tests, so that a backend can send its rows down."""

from typing import Any

import numpy as np

from gpuclust.backends.layout import FlatTree
from gpuclust.explainable.tree.nodes import TreeNodes
from gpuclust.tables.frames import as_frame, find_columns, read_fitted_column


def tested_values(
    tree: TreeNodes, X: Any, *, are_chosen: bool = False
) -> tuple[np.ndarray, FlatTree]:
    """Return a matrix of numbers, and nodes that cut it as the tree cuts X.

    It has a column for each tested column of numbers, and one of 0 and 1 for each tested set.
    With `are_chosen`, X has just the tested columns, in order.
    """
    frame, tested = as_frame(X), np.unique(tree.feature[tree.feature >= 0]).tolist()
    places = list(range(len(tested)))
    if not are_chosen:
        places = find_columns(frame, tree.feature_names, tree.n_features, tested)
    features = tree.feature.copy()
    columns: list[np.ndarray] = [np.zeros(len(frame))]  # A lone leaf tests nothing.
    for feature, place in zip(tested, places, strict=True):
        known, fill = tree.categories.get(feature), tree.fill_values.get(feature)
        values = read_fitted_column(frame.iloc[:, place], tree.feature_name(feature), known, fill)
        nodes = np.flatnonzero(tree.feature == feature)
        if known is None:
            features[nodes] = len(columns)
            columns.append(values)
            continue
        for node in nodes.tolist():
            features[node] = len(columns)
            columns.append(np.isin(values, list(map(known.index, tree.category_sets[node]))))
    return np.column_stack(columns), FlatTree(features, tree.threshold, tree.left, tree.right)
