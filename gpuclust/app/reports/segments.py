"""The cards on a run's page: who is in each cluster."""

from typing import Any

import numpy as np

from gpuclust import describe
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import categorical_columns
from gpuclust.backends import backend_holding, to_host
from gpuclust.describing import cards as described_cards
from gpuclust.display import cluster_color, share
from gpuclust.explainable.tree.conditions import printable
from gpuclust.explainable.tree.export import rule_of
from gpuclust.tables.frames import is_frame
from gpuclust.validation import column_names

MAX_CARDS, OPEN_CARDS = 1000, 24
# Past either limit, the cards are made from a sample.
MAX_ROWS, MAX_ENTRIES = 50_000, 2**23
LONGEST_EXACT_RULE = 5  # conditions


def sample_rows(outcome: Outcome) -> np.ndarray:
    """Return a few rows, with at least one of each cluster."""
    n, size = len(outcome.labels), max(outcome.data.points.size, 1)
    rows = np.random.default_rng(0).permutation(n)[: min(MAX_ROWS, MAX_ENTRIES * n // size + 1)]
    return np.union1d(rows, np.unique(outcome.labels, return_index=True)[1][:MAX_CARDS])


def take(X: Any, rows: np.ndarray) -> Any:
    if is_frame(X):
        return X.iloc[rows]
    backend = backend_holding(X)
    with backend.activate():
        return to_host(X[backend.asarray(rows)])


def cards(
    outcome: Outcome, rows: np.ndarray, figures: dict[str, Any], scale: str | None, stabilities: Any
) -> list[dict[str, Any]]:
    """With no `scale`, the data are distances, which say nothing of a cluster's rows."""
    sizes, tree = figures["cluster_sizes"], outcome.tree
    described = {}
    if scale:
        # The clusters that get no card count as one.
        X, labels = take(outcome.data.points, rows), np.minimum(outcome.labels[rows], MAX_CARDS)
        X = X.dropna(axis="columns", how="all") if is_frame(X) else X
        options: Any = {"feature_names": column_names(X if is_frame(X) else outcome.data.points)}
        named = [name for name in categorical_columns(outcome.data) if name in X]
        found = describe(X, labels, scale=scale, categorical=named or None, **options)
        described = dict(zip(found.table.index, described_cards(found), strict=True))
    made = []
    for label, size in enumerate(sizes[:MAX_CARDS]):
        card = {"rule": "", "traits": [], "notes": []} | described.get(label, {})
        card |= {"name": name_of(outcome, label), "size": size, "share": size / figures["n_rows"]}
        card["color"], notes = cluster_color(label), card["notes"]
        leaves = np.flatnonzero(tree.label == label).tolist() if tree else []
        if tree and (
            not size or sum(len(tree.explanation(leaf)) for leaf in leaves) <= LONGEST_EXACT_RULE
        ):
            card |= {"rule": rule_of(tree, label), "precision": 1, "recall": 1}
        elif tree:
            notes.append("The tree below has the exact rule")
        if "representative" in card:
            notes.append(f"Most typical: {_row_name(outcome, rows[card['representative']])}")
        if (
            stabilities is not None
            and label < len(stabilities)
            and not np.isnan(stabilities[label])
        ):
            notes.append(f"Stability: {share(stabilities[label])}")
        made.append(card)
    # Of more cards than a reader takes in at once, the largest come first.
    return sorted(made, key=lambda card: -card["size"]) if len(made) > OPEN_CARDS else made


def name_of(outcome: Outcome, label: int) -> str:
    return printable(str(outcome.classes[label] if outcome.classes else label))


def _row_name(outcome: Outcome, row: int) -> str:
    """Name a row by its id, or else count the data's rows from 1, as a reader would."""
    if outcome.data.ids is not None:
        return printable(str(outcome.row_names.iloc[row]))
    return f"row {(row if outcome.row_names is None else outcome.row_names[row]) + 1:,}"
