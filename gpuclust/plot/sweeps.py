"""The figure of a sweep, with each measure's mean and standard deviation over seeds."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpuclust.display import cluster_color
from gpuclust.explainable.tree.conditions import printable

MOST_LINES = 30
MOST_ROWS = 80
LONGEST_NAME = 48


def measures_by_keys(means: pd.DataFrame) -> Figure:
    """Draw a panel for each measure, with error bars.

    `means` is indexed by the config keys that vary, and has the columns (measure, "mean") and
    (measure, "std"). If a numeric key varies, the one with the most values is the x axis, with a
    line for each setting of the other keys. Otherwise each setting gets a row of its own.
    """
    keys, measures = means.index.to_frame(index=False), list(means.columns.unique(0))
    numeric = keys.apply(pd.to_numeric, errors="coerce").dropna(axis="columns")
    x_key = numeric.nunique().idxmax() if numeric.size and numeric.nunique().max() > 1 else None
    varying = [key for key in keys if key != x_key and keys[key].nunique() > 1] or ["method"]
    names = pd.Series([_name(row) for _, row in keys[varying].iterrows()])
    shown = names.unique()[: MOST_LINES if x_key else MOST_ROWS]

    n_columns = 2 if len(measures) == 4 else min(len(measures), 3)
    n_rows = -(-len(measures) // n_columns)
    height = 3 * n_rows + 0.1 * len(shown) + 0.3 if x_key else (0.9 + 0.22 * len(shown)) * n_rows
    figure = Figure(figsize=(10, height), layout="constrained")
    handles: dict[str, Any] = {}
    for place, measure in enumerate(measures):
        ax, values = figure.add_subplot(n_rows, n_columns, place + 1), means[measure]
        values = values.reset_index(drop=True).replace(float("inf"), float("nan"))
        if x_key:
            for line, name in enumerate(shown):
                on_line = names == name
                points = values[on_line].set_axis(numeric[x_key][on_line]).sort_index()
                style: dict[str, Any] = {"fmt": "o-", "markersize": 3, "color": cluster_color(line)}
                handles[name] = ax.errorbar(points.index, points["mean"], points["std"], **style)
            _use_log_scale_if_wide(ax, "x", numeric[x_key])
            ax.set_xlabel(x_key)
        else:
            first = values[: len(shown)]
            ax.errorbar(first["mean"], first.index, xerr=first["std"], fmt="o", markersize=4)
            labels = shown if place % n_columns == 0 else [""] * len(shown)
            ax.set_yticks(first.index, labels, parse_math=False, fontsize=9)
            ax.set_ylim(len(shown) - 0.5, -0.5)
        _use_log_scale_if_wide(ax, "y" if x_key else "x", values["mean"])
        ax.set_title(measure, fontsize="medium")
        ax.grid(alpha=0.3)
    if handles:
        columns = max(1, min(6, 100 // (max(map(len, handles)) + 8)))
        place_below: Any = {"loc": "outside lower center", "ncols": columns, "frameon": False}
        for text in figure.legend(handles.values(), handles, **place_below).get_texts():
            text.set_parse_math(False)
    if names.nunique() > len(shown):
        figure.suptitle(f"The first {len(shown)} of {names.nunique():,} settings")
    return figure


def _name(keys: pd.Series) -> str:
    """Return the legend text for one setting of the keys."""
    parts = [
        value if key in ("data", "method") else f"{str(key).rpartition('.')[2]}={value}"
        for key, value in keys.items()
        if value
    ]
    # Keep the end of a long value, since that is where paths differ.
    return printable(", ".join(part[-LONGEST_NAME:] for part in parts))


def _use_log_scale_if_wide(ax: Axes, name: str, values: pd.Series) -> None:
    if 0 < 20 * values.min() < values.max():
        ax.set(**{f"{name}scale": "log"})
