"""Write the report.html of one run."""

from typing import Any

import numpy as np

from gpuclust import ThresholdTree
from gpuclust.app import summary
from gpuclust.app.outcome import Outcome
from gpuclust.app.reports.against_k import against_k
from gpuclust.app.reports.pages import embedded, render
from gpuclust.app.settings import data_name, flattened
from gpuclust.explainable.tree.export import branches, row_count

MAX_CLUSTERS_SHOWN = 1000


def run_page(document: dict[str, Any], outcome: Outcome, backend: str) -> str:
    from gpuclust.plot import reports  # This loads matplotlib.

    settings, figures = document["config"], document["figures"]
    tree = outcome.tree or (outcome.rules.tree if outcome.rules else None)
    k, Z, ids = figures["n_clusters"], outcome.linkage, outcome.row_names
    own_k = settings["k"] if Z is None else k
    profile, caption = against_k(settings | {"backend": backend, "k": own_k}, outcome)
    return render(
        "run.html",
        title=f"{data_name(settings['data'])}: {summary.work(settings)}",
        document=document,
        figures=figures,
        duration=summary.duration(document),
        verdicts=summary.verdicts(document),
        clusters=[row | {"color": reports.color(row["label"])} for row in _clusters(figures, tree)],
        n_hidden=max(len(figures["cluster_sizes"]) - MAX_CLUSTERS_SHOWN, 0),
        outline=tree and [row | {"color": reports.color(row["label"])} for row in _outline(tree)],
        dendrogram=Z is not None and embedded(reports.cut_dendrogram(Z, k, ids)),
        criteria=profile is not None and embedded(reports.marked_criteria(profile, own_k)),
        caption=caption,
        keys=flattened(settings),
    )


def _clusters(figures: dict[str, Any], tree: ThresholdTree | None) -> list[dict[str, Any]]:
    sizes, rows = figures["cluster_sizes"], []
    largest = max(sizes)
    for label, size in enumerate(sizes[:MAX_CLUSTERS_SHOWN]):
        name = figures["cluster_labels"][label] if "cluster_labels" in figures else label
        row = {"label": label, "name": name, "size": size, "share": size / largest}
        if tree:
            row["name"] = tree.name_of(label)
            row["cells"] = list(map(tree.explanation, np.flatnonzero(tree.label == label).tolist()))
        if "fidelity" in figures:
            row["fidelity"] = figures["cluster_fidelity"][label]
        rows.append(row)
    return rows


def _outline(tree: ThresholdTree) -> list[dict[str, Any]]:
    """Draw the tree as lines of text, which a browser can search and has every font for."""
    lines: list[dict[str, Any]] = []
    stems: list[str] = []
    for node, depth, test in branches(tree):
        line = {"stem": "", "text": "all rows", "leaf": None, "label": tree.label[node]}
        if test is not None:
            stems[depth - 1 :] = ["   " if test.above else "│  "]
            line |= {"stem": "".join(stems[:-1]) + ("└─ " if test.above else "├─ "), "text": test}
        if tree.feature[node] < 0:
            line["leaf"] = (
                f"cluster {tree.name_of(tree.label[node])} ({row_count(tree.n_rows[node])})"
            )
        lines.append(line)
    return lines
