"""The table of Laber and Batista (2024): how near each linkage comes to the best one."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import minmax_scale

from gpuclust import linkage, metrics
from gpuclust.app.config import Config
from gpuclust.app.models import make_custom, make_model
from gpuclust.app.names import data_name, name_fields, with_distinct_names
from gpuclust.app.own import estimators, own_code
from gpuclust.app.reports.exhibits import Exhibits
from gpuclust.app.steps.preparing import load_points
from gpuclust.distances.metric import check_metric
from gpuclust.explainable.tree.conditions import printable
from gpuclust.report.tables import PaperTable, cells_of, side_by_side

FORMAT = "gpuclust.criteria"
MIN_ROWS = 36  # With fewer rows, a medium k would be below 2.
_GROUPS, _METHODS = ("small", "medium", "large"), ("average", "complete", "single")
_SETS = "airfoil banknote collins concrete digits geomusic mice qsarfish tripadvisor vowel"
# The paper's scores with Euclidean distance.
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
_HIGHER_IS_BETTER = ("sep_min", "sep_av")


@dataclass
class Keys:
    methods: list[str]
    metrics: list[str]


def plan(config: Config, keys: Keys) -> Callable[[], list[dict]]:
    methods = {name: own_code.load_method(name) for name in keys.methods}
    metric_names = list(dict.fromkeys(str(check_metric(name).name) for name in keys.metrics))
    backend, limit = config.backend, config.model.get("memory_limit")
    if is_custom := config.kind == "custom":
        make_model(config)  # A bad target then fails before any work is done.

    def run() -> list[dict]:
        X = minmax_scale(load_points(config))
        if len(X) < MIN_ROWS:
            raise ValueError(f"this experiment needs at least {MIN_ROWS} rows; got {len(X)}")
        groups, ks = zip(*_levels(len(X)), strict=True)
        runs = []
        for metric, (name, method) in product(metric_names, methods.items()):
            Z = linkage(X, method, metric, backend=backend, memory_limit=limit)
            found = metrics.profile(X, Z, ks, metric, backend=backend)[CRITERIA].reset_index()
            runs += found.assign(group=groups, metric=metric, method=name).to_dict("records")
        if is_custom:
            runs += _custom_runs(config, X, metric_names)
        return runs

    return run


def _levels(n_rows: int) -> list[tuple[str, int]]:
    """List the paper's nine small, nine medium and nine large k, each after its group."""
    root = math.isqrt(n_rows)
    small, medium = range(2, 11), range(root - 4, root + 5)
    groups = zip(_GROUPS, (small, medium, [n_rows // part for part in small]), strict=True)
    return [(group, k) for group, ks in groups for k in ks]


def _custom_runs(config: Config, X: np.ndarray, metric_names: list[str]) -> Iterator[dict]:
    """Fit the custom estimator for each k, and for each metric if it takes one."""
    if not estimators.takes_k(config):
        message = "the estimator is not given k, so one clustering of it is scored at every k"
        warnings.warn(message, stacklevel=1)
    labels_by_arguments = {}
    for metric, (group, k) in product(metric_names, _levels(len(X))):
        at_k = replace(config, k=k)
        arguments = tuple(estimators.added_arguments(at_k, metric=metric).items())
        if arguments not in labels_by_arguments:
            labels_by_arguments[arguments] = make_custom(at_k, metric=metric).fit(X).labels_
        labels = labels_by_arguments[arguments]
        found = metrics.criteria(X, labels, metric, backend=config.backend)
        run = {"k": k, "group": group, "metric": metric, **name_fields(config.model)}
        yield run | {criterion: found[criterion] for criterion in CRITERIA}


def report(documents: list[dict[str, Any]]) -> Exhibits:
    """Make a table of mean scores and a chart for each metric."""
    scores = _scores(_latest_runs(documents))
    groups = scores.groupby(["metric", "criterion", "group", "method"], sort=False)["score"]
    summary, published = groups.mean().to_frame(), PUBLISHED.stack()
    summary["published"] = [
        published.get((group, method, criterion)) if metric == "euclidean" else None
        for metric, criterion, group, method in summary.index
    ]
    summary["score_std"] = groups.std()

    found, texts = Exhibits(spreadsheets={"linkage_table": summary.reset_index()}), []
    for metric, own in scores.groupby("metric", sort=False):
        means = summary.xs(metric)
        table = _table(means, str(metric))
        found.tables.append(table)
        found.figures[table.name] = _chart(own, str(metric))
        texts.append(f"Mean score, 1 at best, with {metric} distance:\n{_as_text(means)}\n")
    found.text = "\n".join(texts)
    is_complete = set(scores["data"]) == set(_SETS.split())
    if (
        is_complete
        and set(scores["method"]) == set(_METHODS)
        and summary["published"].notna().any()
    ):
        difference = (summary["score"] - summary["published"]).abs().mean()
        found.notes.append(
            f"Mean absolute difference from the published euclidean table: {difference:.4f}"
        )
    return found


def _table(summary: pd.DataFrame, metric: str) -> PaperTable:
    cells = cells_of(
        summary["score"],
        ".2f",
        deviations=summary["score_std"],
        published=summary["published"],
        best="max",
        within=["criterion", "group"],
    )
    # Methods are rows, so that the table stays as wide as a page however many there are.
    wide = side_by_side(cells, ["criterion"]).loc[list(_GROUPS)].rename_axis(index={"group": "k"})
    caption = (
        f"Each method's score with {metric} distance, for small, medium and large k: mean and "
        "standard deviation over the data sets and k. 1 is best, and the highest is in bold."
    )
    if summary["published"].notna().any():
        caption += " The paper's scores are over ten data sets and three linkages."
    return PaperTable(f"linkage_table_{metric}", f"Scores with {metric} distance", caption, wide)


def _as_text(summary: pd.DataFrame) -> str:
    wide = side_by_side(summary["score"], ["group", "method"])[list(_GROUPS)]
    wide = wide.rename(columns=printable).rename_axis(index=None, columns=[None, None])
    return wide.to_string(float_format="%.2f")


def _chart(scores: pd.DataFrame, metric: str) -> Any:
    from gpuclust.plot.ratios import ratio_bars  # This loads matplotlib.

    title = f"Each linkage's value over the best, averaged over k, with {metric} distance"
    figure = ratio_bars(scores, title)
    for name in figure.legends[0].get_texts():
        name.set_parse_math(False)
    return figure


def _latest_runs(documents: list[dict[str, Any]]) -> pd.DataFrame:
    """For each data set, take the last job that ran linkages and the last of each estimator."""
    latest: dict[tuple[str, str | None], list[dict[str, Any]]] = {}
    for stored in documents:
        name = data_name(stored["config"]["data"])
        for estimator in dict.fromkeys(run.get("estimator") for run in stored["runs"]):
            latest[name, estimator] = [
                run | {"data": name} for run in stored["runs"] if run.get("estimator") == estimator
            ]
    return with_distinct_names(pd.DataFrame(run for runs in latest.values() for run in runs))


def _scores(runs: pd.DataFrame) -> pd.DataFrame:
    """Make a row for each run and criterion, with its ratio to the best method and its score."""
    setting = ["data", "metric", "group", "k"]
    rows = runs.melt([*setting, "method"], CRITERIA, "criterion")
    values = rows["value"].astype(float)
    rivals = values.groupby([rows[key] for key in (*setting, "criterion")])
    best = rivals.transform("max").where(
        rows["criterion"].isin(_HIGHER_IS_BETTER), rivals.transform("min")
    )
    ratios = (values / best).mask(values == best, 1)
    return rows.assign(ratio=ratios, score=np.minimum(ratios, 1 / ratios))
