"""Clustering criteria drawn against the number of clusters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from gpuclust.validation import check_choice

DEFAULT_KEYS = ("max_diam", "max_avg", "kmeans_cost", "sep_min", "min_spacing", "cs_ratio_av")
_HIGHER_IS_BETTER = (
    "silhouette",
    "min_span",
    "sum_span",
    "sep_min",
    "sep_av",
    "min_spacing",
    "mst_spacing",
)


def caption(key: str) -> str:
    """Return a criterion's name, with which direction is better."""
    return f"{key} ({'higher' if key in _HIGHER_IS_BETTER else 'lower'} is better)"


def criteria(
    profiles: Mapping[str, pd.DataFrame] | pd.DataFrame,
    keys: str | Sequence[str] = DEFAULT_KEYS,
    *,
    axes: Any = None,
) -> np.ndarray:
    """Draw a panel for each criterion against k, with a line for each profile.

    Parameters
    ----------
    profiles : DataFrame, or a dict of them
        Results of gpuclust.metrics.profile. The keys of a dict go in the legend.
    keys : str or sequence of str
        The criteria to draw, which are columns of the profiles.
    axes : array of Axes, or None
        Where to draw, one for each key. None makes a new figure.

    Returns
    -------
    array of Axes of shape (n_keys,)

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.blobs(20, d=2)
    >>> profile = gpuclust.metrics.profile(X, gpuclust.linkage(X, "ward"), ks=[2, 3, 4])
    >>> panels = gpuclust.plot.criteria({"ward": profile}, ["max_diam", "sep_min"])
    >>> [ax.get_title() for ax in panels]
    ['max_diam (lower is better)', 'sep_min (higher is better)']
    """
    named = {"": profiles} if isinstance(profiles, pd.DataFrame) else profiles
    keys = [keys] if isinstance(keys, str) else list(keys)
    if not named or not keys:
        raise ValueError("there must be at least one profile and one key")
    for profile in named.values():
        for key in keys:
            check_choice("a key", key, list(profile))
    if axes is None:
        columns, rows = min(len(keys), 3), -(-len(keys) // 3)
        figure = pyplot.figure(figsize=(3.9 * columns, 3 * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(keys))]
    panels = np.ravel(axes)
    if len(panels) != len(keys):
        raise ValueError(f"{len(keys)} keys need as many axes; got {len(panels)}")

    ks = np.concatenate([profile.index for profile in named.values()])
    for ax, key in zip(panels, keys, strict=True):
        for profile in named.values():
            ax.plot(
                profile[key].sort_index(), marker="o" if len(profile) <= 30 else "", markersize=3
            )
        if ks.max() > 20 * ks.min():
            ax.set_xscale("log")
            ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
            ax.xaxis.set_major_formatter("{x:g}")
        else:
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_title(caption(key), fontsize="medium")
        ax.set_xlabel("clusters")
        ax.grid(alpha=0.3)
    if any(named):
        lines = panels[0].get_lines()[-len(named) :]
        for text in panels[0].legend(lines, map(str, named), frameon=False).get_texts():
            text.set_parse_math(False)
    return panels
