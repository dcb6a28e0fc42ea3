"""The suites that are also shown as pictures."""

import re
from pathlib import Path

import pandas as pd

from scripts.bench.rows import Row


def plot_scaling(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure  # only these suites need matplotlib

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


def plot_depth_factors(rows: list[Row], path: Path) -> None:
    """Draw each set's price against its WAES as the depth factor varies, with ExShallow's point."""
    from matplotlib.figure import Figure

    records = [(*row.name.split(", "), row.waes, row.price) for row in rows]
    table = pd.DataFrame(records, columns=["set", "setting", "waes", "price"])
    n_lines = table["set"].nunique() // 5 + 1
    figure = Figure(figsize=(12, 2.3 * n_lines + 0.4), layout="constrained")
    panels = list(figure.subplots(n_lines, 5, squeeze=False).flat)
    for panel, (name, part) in zip(panels, table.groupby("set", sort=False), strict=False):
        is_theirs = part["setting"] == "ExShallow"
        ours, theirs = part[~is_theirs], part[is_theirs]
        factors = ", ".join(ours["setting"].str.removeprefix("depth_factor="))
        label = f"the search, with a depth_factor\nof {factors}"
        panel.plot(ours["waes"], ours["price"], "o-", markersize=4, label=label)
        panel.plot(theirs["waes"], theirs["price"], "rx", markersize=8, label="ExShallow")
        panel.set_title(name)
        panel.ticklabel_format(useOffset=False)
        panel.grid(alpha=0.3)
    for panel in panels[table["set"].nunique() :]:
        panel.set_axis_off()
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center right", frameon=False)
    figure.supxlabel("WAES: the mean number of conditions in a row's rule")
    figure.supylabel("price")
    figure.savefig(path, dpi=90)
