"""Run a user's own function as a tree method."""

from collections.abc import Callable

import numpy as np

from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.tree.threshold_tree import ThresholdTree

GrowFunction = Callable[[np.ndarray, np.ndarray, np.random.RandomState], ThresholdTree]


def function_name(function: GrowFunction) -> str:
    """Name a function, the function inside a functools.partial, or a callable object's class."""
    inner = getattr(function, "func", function)
    return getattr(inner, "__name__", type(inner).__name__)


def grow_with(function: GrowFunction, problem: TreeProblem) -> TreeBuilder:
    """Call the function on the columns that cuts may use, and check and copy its tree."""
    name = function_name(function)
    if problem.data.is_weighted and np.ptp(problem.data.host_weights):
        raise ValueError(
            f"method={name} is not given sample_weight, so the weights above 0 must all be equal; "
            "repeat the rows instead"
        )
    X = problem.data.backend.to_host(problem.cut_rows).view()
    X.flags.writeable = False
    tree = function(X, problem.cut_centers.copy(), problem.random)
    if not isinstance(tree, ThresholdTree):
        raise TypeError(
            f"method={name} must return a ThresholdTree, such as ThresholdTree.from_arrays or "
            f"ThresholdTree.split makes; got {type(tree).__name__}"
        )
    if tree.n_features != X.shape[1]:
        raise ValueError(
            f"method={name} was given {X.shape[1]} features, but its tree has {tree.n_features}"
        )
    # The constructor checks nothing, and the arrays may have been changed since.
    tree = ThresholdTree.from_arrays(
        tree.feature, tree.threshold, tree.left, tree.right, tree.label, tree.n_features
    )
    if problem.data.objective.is_radius and tree.label.max() >= len(problem.centers):
        raise ValueError(
            f"for {problem.data.objective.name} a leaf's label is the number of its centre, but "
            f"method={name} gave the label {tree.label.max()} with {len(problem.centers)} centres"
        )
    return _as_builder(tree)


def _as_builder(tree: ThresholdTree) -> TreeBuilder:
    """Copy a tree into a TreeBuilder whose thresholds `finish` will leave as they are."""
    builder, copies = TreeBuilder(keeps_thresholds=True), {0: 0}
    for node, feature in enumerate(tree.feature):
        if feature < 0:
            builder.label[copies[node]] = int(tree.label[node])
        else:
            children = builder.split(copies[node], feature, tree.threshold[node])
            copies[tree.left[node]], copies[tree.right[node]] = children
    return builder
