"""The table of Laber and Batista (2024): how near each linkage comes to the best of them."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import minmax_scale

from gpuclust import linkage, metrics
from gpuclust.app import run_folder
from gpuclust.app.settings import Settings, data_name, listed, load_points
from gpuclust.distances.metric import check_metric

FORMAT = "gpuclust.criteria"
LEAST_ROWS = 36  # so that every k is at least 2
_GROUPS, _METHODS = ("small", "medium", "large"), ("average", "complete", "single")
_SETS = "airfoil banknote collins concrete digits geomusic mice qsarfish tripadvisor vowel"
# Euclidean.
PUBLISHED = pd.DataFrame(
    {
        "sep_min": [0.99, 0.82, 0.76, 1, 0.81, 0.68, 1, 0.81, 0.72],
        "sep_av": [0.97, 0.82, 0.94, 0.97, 0.90, 1, 0.98, 0.96, 1],
        "max_diam": [0.85, 1, 0.72, 0.80, 1, 0.48, 0.76, 1, 0.38],
        "max_avg": [0.95, 0.96, 0.86, 0.99, 0.89, 0.71, 0.99, 0.84, 0.67],
        "cs_ratio_dm": [0.96, 0.92, 0.63, 0.95, 0.97, 0.40, 0.93, 0.99, 0.33],
        "cs_ratio_av": [0.98, 0.82, 0.69, 1, 0.73, 0.51, 1, 0.68, 0.40],
    },
    pd.MultiIndex.from_product([_GROUPS, _METHODS], names=["group", "method"]),
).rename_axis(columns="criterion")
CRITERIA = list(PUBLISHED)


def plan(settings: Settings) -> Callable[[], list[dict]]:
    methods = listed(settings, "methods", "[average,ward]")
    checked = [check_metric(name) for name in listed(settings, "metrics", "[euclidean,l1]")]
    names = dict.fromkeys(metric.name for metric in checked)
    backend, limit = settings["backend"], settings["model"].get("memory_limit")

    def run() -> list[dict]:
        X = minmax_scale(load_points(settings))
        n = len(X)
        if n < LEAST_ROWS:
            raise ValueError(f"this experiment needs at least {LEAST_ROWS} rows; got {n}")
        ks = [*range(2, 11), *range(math.isqrt(n) - 4, math.isqrt(n) + 5)]
        ks += [n // part for part in range(2, 11)]
        runs = []
        for metric, method in product(names, methods):
            Z = linkage(X, method, metric, backend=backend, memory_limit=limit)
            found = metrics.profile(X, Z, ks, metric, backend=backend)[CRITERIA].reset_index()
            found = found.assign(group=np.repeat(_GROUPS, 9), metric=metric, method=method)
            runs += found.to_dict("records")
        return runs

    return run


def report(documents: list[dict[str, Any]], folder: Path) -> list[str]:
    """Write linkage_table.csv and the charts, and return the tables as text."""
    from gpuclust.plot.ratios import ratio_bars  # loads matplotlib

    scores = _scores(documents)
    table = scores.groupby(["metric", "criterion", "group", "method"], sort=False)[["score"]].mean()
    published = PUBLISHED.stack()
    table["published"] = [
        published.get((group, method, criterion)) if metric == "euclidean" else None
        for metric, criterion, group, method in table.index
    ]
    writers: dict[str, run_folder.Writer] = {
        "linkage_table.csv": run_folder.spreadsheet(table.reset_index())
    }
    lines = []
    for metric, own in scores.groupby("metric", sort=False):
        title = f"Each linkage's value over the best, averaged over k, with {metric} distance"
        writers[f"linkage_table_{metric}.png"] = partial(ratio_bars(own, title).savefig, dpi=100)
        wide = table["score"].xs(metric).unstack(["group", "method"], sort=False)[list(_GROUPS)]
        text = wide.rename_axis(index=None, columns=[None, None]).to_string(float_format="%.2f")
        lines += [f"Mean score, 1 at best, with {metric} distance:", text, ""]
    is_as_published = set(scores["method"]) == set(_METHODS) and set(scores["data"]) == set(
        _SETS.split()
    )
    if is_as_published and table["published"].notna().any():
        difference = (table["score"] - table["published"]).abs().mean()
        lines.append(
            f"Mean absolute difference from the published euclidean table: {difference:.4f}"
        )
    run_folder.save_derived(folder, writers)
    return [*lines, f"Saved in {folder}: {', '.join(writers)}"]


def _scores(documents: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each run and criterion. The last document on a data set counts."""
    latest = {}
    for stored in filter(lambda stored: stored["runs"], documents):
        latest[data_name(stored["config"]["data"])] = stored["runs"]
    runs = pd.DataFrame([run | {"data": name} for name, runs in latest.items() for run in runs])
    setting = ["data", "metric", "group", "k"]
    rows = runs.melt([*setting, "method"], CRITERIA, "criterion")
    values = rows["value"].astype(float)
    rivals = values.groupby([rows[key] for key in (*setting, "criterion")])
    best = rivals.transform("max").where(
        rows["criterion"].str.startswith("sep"), rivals.transform("min")
    )
    ratios = (values / best).mask(values == best, 1)
    return rows.assign(ratio=ratios, score=np.minimum(ratios, 1 / ratios))
