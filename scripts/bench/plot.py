"""The scaling suite as a picture."""

import re
from pathlib import Path

import pandas as pd

from scripts.bench.rows import Row


def plot_scaling(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure  # only this suite needs matplotlib

    records = []
    for row in rows:
        ((method, n, d),) = re.findall(r"(\w+), ([\d,]+) x (\d+)", row.name)
        peer = row.peers.get("fastcluster")
        records.append((method, int(n.replace(",", "")), int(d), row.seconds, peer))
    table = pd.DataFrame(records, columns=["method", "n", "d", "ours", "peer"])
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    panels = figure.subplots(1, table["d"].nunique(), sharey=True, squeeze=False)[0]
    for panel, (d, part) in zip(panels, table.groupby("d"), strict=True):
        for method, runs in part.groupby("method", sort=False):
            (line,) = panel.loglog(runs["n"], runs["ours"], "o-", markersize=4, label=method)
            panel.loglog(runs["n"], runs["peer"], "x:", color=line.get_color())
        panel.set(title=f"{d} features", xlabel="points")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("seconds")
    panels[0].plot([], [], "x:", color="gray", label="fastcluster")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title)
    figure.savefig(path, dpi=110)
