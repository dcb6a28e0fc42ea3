"""Colours, axes and names that the figures share."""

from matplotlib import pyplot
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from gpuclust.explainable import ExplainableClustering, LabelRules, ThresholdTree
from gpuclust.explainable.tree.conditions import printable

TreeModel = ExplainableClustering | LabelRules | ThresholdTree


def tree_of(model: TreeModel) -> ThresholdTree:
    """Return the ThresholdTree in a fitted model or explain_labels' result, or the tree itself."""
    if isinstance(model, ThresholdTree):
        return model
    if isinstance(model, LabelRules):
        return model.tree
    check_is_fitted(model)
    return model.tree_


def axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the given axes, or else those of a new figure of this size in inches."""
    return ax or pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def short_name(tree: ThresholdTree, feature: int, longest: int) -> str:
    """Return a feature's name, shortened to about `longest` characters.

    A shortened name ends with its column number, so that no two look alike.
    """
    name, half = printable(tree.feature_name(feature)), longest // 2 - 3
    return name if len(name) <= longest else f"{name[:half]}…{name[-half:]} [{feature}]"
