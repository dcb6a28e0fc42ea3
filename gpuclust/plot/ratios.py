"""The bar charts of Laber and Batista (2024)."""

import pandas as pd
from matplotlib.figure import Figure

from gpuclust.plot.profiles import caption


def ratio_bars(rows: pd.DataFrame, title: str) -> Figure:
    """Draw a bar chart for each of six criteria, of each method's mean ratio on each data set.

    `rows` has the columns `criterion`, `data`, `method` and `ratio`.
    """
    figure = Figure(figsize=(12, 9), layout="constrained")
    panels = figure.subplots(3, 2, sharex=True).flat
    for ax, (criterion, group) in zip(panels, rows.groupby("criterion", sort=False), strict=True):
        means = group.pivot_table("ratio", "data", "method", sort=False)
        means.plot.bar(ax=ax, width=0.8, legend=False, xlabel="", title=caption(str(criterion)))
        ax.set_xticks(range(len(means)), means.index, rotation=35, ha="right", parse_math=False)
        ax.axhline(1, color="0.3", linewidth=0.8)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    figure.suptitle(title)
    return figure
