"""What more leaves buy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from gpuclust import ExplainableClustering, ThresholdTree
from gpuclust.explainable import LabelRules
from gpuclust.plot.style import axes


def price(
    model: ExplainableClustering,
    X: Any,
    leaves: Iterable[int] | None = None,
    *,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """ExKMC's price for each number of leaves, by default k to 4k, with the model's own marked.

    It fits one tree for each, with the model's reference centres and limits.
    """
    if isinstance(model, LabelRules | ThresholdTree):
        raise TypeError(
            "a price needs reference centres, which only a fitted ExplainableClustering has; "
            "plot.tree and plot.cells take any tree"
        )
    check_is_fitted(model)
    k = len(model.reference_centers_)
    counts = np.linspace(k, 4 * k, 13).round().astype(int) if leaves is None else list(leaves)
    options = model.get_params(deep=False)
    options |= {"n_clusters": k, "centers": model.reference_centers_, "method": "exkmc"}
    points = []
    for count in sorted(set(counts)):
        # Past k leaves ExKMC goes on from IMM's tree, so that is where its curve starts.
        own = options | {"max_leaves": count} | ({"method": "imm"} if count == k else {})
        fitted = ExplainableClustering(**own).fit(X, sample_weight=sample_weight)
        points.append((fitted.tree_.n_leaves, fitted.price_))

    ax = axes(ax, 6.4, 4.2)
    ax.plot(*np.transpose(points), "o-", markersize=4, label="exkmc, from imm's tree")
    ax.plot(
        model.tree_.n_leaves,
        model.price_,
        "*",
        markersize=13,
        label=f"this model ({model.method_})",
    )
    ax.axhline(1, color="0.5", linestyle="--", linewidth=1, label="reference centres")
    ax.set(xlabel="leaves", ylabel=f"price ({model.objective} cost over the reference's)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    return ax
