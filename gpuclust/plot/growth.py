"""Measured ratios beside the rates that theory predicts."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_RATE: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 1}


def ratio_growth(rows: pd.DataFrame) -> Figure:
    """A panel for each `instance`: its `ratio` by `method`, against the `predicted` `rate`."""
    groups = list(rows.groupby("instance", sort=False))
    n_columns = min(len(groups), 3)
    n_rows = -(-len(groups) // n_columns)
    figure = Figure(figsize=(4 * n_columns, 3.2 * n_rows), layout="constrained")
    for place, (name, own) in enumerate(groups, 1):
        ax, last = figure.add_subplot(n_rows, n_columns, place), own.iloc[-1]
        for method, line in own.sort_values("predicted").groupby("method", sort=False):
            ax.plot(line["predicted"], line["ratio"], "o-", label=method)
        # The rate leaves a constant open, so its line goes through the last point.
        ends = np.array([0, own["predicted"].max()])
        label = f"proportional to {last['rate']}"
        ax.plot(ends, ends * last["ratio"] / last["predicted"], label=label, **_RATE)
        ax.set(title=name, xlabel=last["rate"], ylabel=f"times worse: {last['criterion']}")
        ax.legend(frameon=False)
    return figure


def diameter_growth(rows: pd.DataFrame, worst: pd.DataFrame) -> Figure:
    """For each `data`: the `ratio` by k at the most rows, and its `worst` by n."""
    groups = list(rows.groupby("data", sort=False))
    figure = Figure(figsize=(10, 3.6 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), 2, squeeze=False)
    for (by_k, by_n), (name, own) in zip(panels, groups, strict=True):
        n, sizes = own["n"].max(), worst.loc[name].index.to_numpy()
        for method, line in own[own["n"] == n].groupby("method", sort=False):
            line = line.groupby("k")["ratio"].max()
            by_k.plot(line, "o-", label=method)
            by_n.plot(worst.loc[name][method], "o-", label=method)
        by_n.plot(sizes, np.log(sizes), label="ln n", **_RATE)
        _finish(by_k, f"{name}, n = {n:,}", "k")
        _finish(by_n, f"{name}, the worst k from sqrt(n) up", "n")
    return figure


def _finish(ax: Axes, title: str, x_label: str) -> None:
    ax.set(xscale="log", yscale="log", xlabel=x_label, ylabel="max_diam / lower bound on OPT_DM")
    ax.set_title(title, parse_math=False)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")
    ax.legend(frameon=False)
