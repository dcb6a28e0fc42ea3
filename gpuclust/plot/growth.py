"""Figures of the theory experiments, which set measured ratios beside the predicted rates."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PREDICTION_STYLE: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 1}


def ratio_growth(rows: pd.DataFrame) -> Figure:
    """Draw a panel for each hard instance, with each method's ratio against the predicted rate.

    `rows` has the columns `instance`, `method`, `criterion`, `ratio`, `rate` and `predicted`.
    """
    groups = list(rows.groupby("instance", sort=False))
    n_columns = min(len(groups), 3)
    n_rows = -(-len(groups) // n_columns)
    figure = Figure(figsize=(4 * n_columns, 3.2 * n_rows), layout="constrained")
    for place, (name, group) in enumerate(groups, 1):
        ax, last = figure.add_subplot(n_rows, n_columns, place), group.iloc[-1]
        for method, line in group.sort_values("predicted").groupby("method", sort=False):
            ax.plot(line["predicted"], line["ratio"], "o-", label=method)
        # Theory gives the rate only up to a constant, so fit its line to the last point.
        ends = np.array([0, group["predicted"].max()])
        label = f"proportional to {last['rate']}"
        ax.plot(ends, ends * last["ratio"] / last["predicted"], label=label, **_PREDICTION_STYLE)
        ax.set(title=name, xlabel=last["rate"], ylabel=f"times worse: {last['criterion']}")
        ax.legend(frameon=False)
    return figure


def diameter_growth(rows: pd.DataFrame, worst: pd.DataFrame) -> Figure:
    """Draw two panels for each data set: the diameter ratio against k, and its worst against n.

    `rows` has the columns `data`, `method`, `n`, `k` and `ratio`; the first panel takes the largest
    n. `worst` is indexed by data set and n, and has a column for each method.
    """
    groups = list(rows.groupby("data", sort=False))
    figure = Figure(figsize=(10, 3.6 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), 2, squeeze=False)
    for (by_k, by_n), (name, group) in zip(panels, groups, strict=True):
        n, sizes = group["n"].max(), worst.loc[name].index.to_numpy()
        for method, line in group[group["n"] == n].groupby("method", sort=False):
            line = line.groupby("k")["ratio"].max()
            by_k.plot(line, "o-", label=method)
            by_n.plot(worst.loc[name][method], "o-", label=method)
        by_n.plot(sizes, np.log(sizes), label="ln n", **_PREDICTION_STYLE)
        _label_log_axes(by_k, f"{name}, n = {n:,}", "k")
        _label_log_axes(by_n, f"{name}, the worst k from sqrt(n) up", "n")
    return figure


def _label_log_axes(ax: Axes, title: str, x_label: str) -> None:
    ax.set(xscale="log", yscale="log", xlabel=x_label, ylabel="max_diam / lower bound on OPT_DM")
    ax.set_title(title, parse_math=False)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")
    ax.legend(frameon=False)
