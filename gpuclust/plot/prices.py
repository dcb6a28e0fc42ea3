"""The price of explainability against the number of leaves."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from gpuclust.explainable import ExplainableClustering, LabelRules, ThresholdTree
from gpuclust.plot.style import axes


def price(
    model: ExplainableClustering,
    X: Any,
    leaves: Iterable[int] | None = None,
    *,
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw ExKMC's price against the number of leaves, and mark the model's own price.

    One tree is fitted for each number of leaves, with the model's reference centres and limits.

    Parameters
    ----------
    model : ExplainableClustering
        A fitted model, with k reference centres.
    X : array or DataFrame of shape (n_samples, n_features)
        The rows that the model was fitted to.
    leaves : iterable of int, or None
        The numbers of leaves to try. None takes up to 13 of them, from k to 4 k.
    sample_weight : array of shape (n_samples,) or None
        The weights that the model was fitted with.
    ax : Axes or None
        Where to draw. None makes a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.iris()
    >>> model = gpuclust.ExplainableClustering(3, method="imm", random_state=0).fit(X)
    >>> ax = gpuclust.plot.price(model, X, leaves=[3, 4])
    >>> ax.lines[0].get_xdata().tolist()
    [3.0, 4.0]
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
        # ExKMC adds leaves to IMM's tree of k leaves, so its curve starts at that tree.
        changed = options | {"max_leaves": count} | ({"method": "imm"} if count == k else {})
        fitted = ExplainableClustering(**changed).fit(X, sample_weight=sample_weight)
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
