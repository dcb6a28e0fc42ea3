"""Write the report.html of one run. It begins with what a reader who knows no clustering needs."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.app import summary
from gpuclust.app.outcome import Outcome
from gpuclust.app.reports import segments
from gpuclust.app.reports.against_k import against_k
from gpuclust.app.reports.pages import embedded, render
from gpuclust.app.settings import categorical_columns, data_name, flattened
from gpuclust.choosing import STABLE
from gpuclust.explainable.tree.drawing import drawn
from gpuclust.tables.preparation import prepare

MAX_DRAWN_ROWS = 5000
FAIRLY_STABLE = 0.6


def run_page(document: dict[str, Any], outcome: Outcome, backend: str) -> str:
    from gpuclust.plot import reports  # This loads matplotlib.

    settings, figures, Z = document["config"], document["figures"], outcome.linkage
    tree = outcome.tree or (outcome.rules.tree if outcome.rules else None)
    k, has_points = figures["n_clusters"], getattr(outcome.model, "metric", None) != "precomputed"
    found = against_k(settings | {"backend": backend}, outcome, k)
    by_k = (
        outcome.choice.table[["silhouette", "stability"]] if outcome.choice else found.silhouettes
    )
    scale = (settings["data"]["scale"] or "none") if outcome.model else "auto"
    stability = found.stability
    rows = segments.sample_rows(outcome)
    cards = segments.cards(
        outcome, rows, figures, scale if has_points else None, stability and stability.by_cluster
    )
    picture = _picture(outcome, rows) if has_points else None
    return render(
        "run.html",
        title=f"{k:,} segment{'s' * (k != 1)} of {data_name(settings['data'])}",
        work=summary.work(settings),
        document=document,
        figures=figures,
        duration=summary.duration(document),
        verdicts=summary.verdicts(document),
        cards=cards,
        n_open=segments.OPEN_CARDS,
        n_hidden=len(figures["cluster_sizes"]) - len(cards),
        n_described=len(rows),
        picture=picture and embedded(picture),
        tree=tree and drawn(tree),
        sql=tree and tree.to_sql(),
        why=_why_this_k(document, outcome, by_k),
        by_k=by_k is not None and by_k.notna().any(axis=None) and embedded(reports.by_k(by_k, k)),
        stability=stability and _in_words(stability.overall),
        dendrogram=Z is not None and embedded(reports.cut_dendrogram(Z, k, outcome.row_names)),
        criteria=found.criteria is not None
        and embedded(reports.marked_criteria(found.criteria, k)),
        caption=found.caption,
        keys=flattened(settings),
    )


def _picture(outcome: Outcome, rows: np.ndarray) -> Any:
    from gpuclust.plot.projection import projection

    rows = np.random.default_rng(0).permutation(rows)[:MAX_DRAWN_ROWS]
    X = segments.take(outcome.clustered, rows)
    with suppress(ValueError):  # New rows may lack a whole column.
        if outcome.model is None and isinstance(X, pd.DataFrame):
            table = prepare(X, "standard", "median", categorical_columns(outcome.data) or None)
            X = table.points if table else X
        return projection(X, outcome.labels[rows], partial(segments.name_of, outcome))
    return None


def _why_this_k(document: dict[str, Any], outcome: Outcome, by_k: pd.DataFrame | None) -> str:
    k, settings = document["figures"]["n_clusters"], document["config"]
    if outcome.choice:
        return outcome.choice.reason
    if outcome.model is None:
        return "The segments are those of the saved tree."
    if "distance_threshold" in settings["model"] or k != settings["k"]:
        text = f"The model found {k:,}, with the keys that are listed below."
    else:
        text = f"The run was set to k = {k}; k=auto would choose it from the data."
    if by_k is not None and (silhouettes := by_k["silhouette"].dropna()).size and k in silhouettes:
        best = silhouettes.idxmax()
        rival = (
            "the highest of those tried"
            if best == k
            else f"against {silhouettes[best]:.2f} for {best} segments"
        )
        text += f" The silhouette is {silhouettes[k]:.2f}, {rival}."
    return text


def _in_words(stability: float) -> dict[str, Any]:
    word = (
        "stable"
        if stability >= STABLE
        else "fairly stable"
        if stability >= FAIRLY_STABLE
        else "not stable"
    )
    return {"word": word, "value": stability}
