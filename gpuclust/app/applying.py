"""Apply a saved tree to new rows."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ThresholdTree
from gpuclust.app import run_folder, summary
from gpuclust.app.meter import Meter
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, categorical_columns, load_dataset, tree_file
from gpuclust.backends import Backend, is_sparse, to_host
from gpuclust.backends.layout import FlatTree
from gpuclust.data import Dataset
from gpuclust.data.columns import Tested
from gpuclust.data.table import Names, find_name, warn_of_gaps
from gpuclust.explainable.builders.tree_builder import count_rows, upload
from gpuclust.explainable.tree.routing import tested_values
from gpuclust.tables.frames import as_frame, is_frame, text_of


@dataclass
class _Matching:
    """Finds the data's columns that correspond to those that the tree tests."""

    tree: ThresholdTree
    tested: list[str]
    asked: Names  # The value of data.columns.
    # The data's name for each tested column, or None if columns are matched by position.
    found: list[str] | None = None

    def choose(self, header: list[str]) -> Names:
        """Choose the columns to read.

        A tree with only the default names x0, x1, ... is matched by position, unless the header
        has such names too.
        """
        is_unnamed = all(map(_is_invented, self.tree.feature_names or ()))
        if is_unnamed and not any(map(_is_invented, header)):
            return self.asked
        if not header:
            raise ValueError("the tree's columns have names, so the data needs a header with them")
        self.found = [find_name(header, name, "the tree") for name in self.tested]
        if len(set(self.found)) < len(self.found):
            raise ValueError("the tree tests two columns whose names differ only in letter case")
        known = {self.tree.feature_name(f): own for f, own in self.tree.categories.items()}
        texts = (list(map(text_of, known.get(name, ()))) for name in self.tested)
        return Tested(self.found, dict(zip(self.found, texts, strict=True))) or self.asked


class SavedTree:
    """A tree to apply. The data needs only the columns that it tests."""

    def __init__(self, settings: Settings) -> None:
        self.tree = tree = _read_tree(settings)
        self._settings, self._tested = settings, np.unique(tree.feature[tree.feature >= 0])
        names = [tree.feature_name(feature) for feature in self._tested]
        self._matching = _Matching(tree, names, settings["data"].get("columns"))

    def file_options(self) -> dict[str, Any]:
        """The tree decides which columns are categories and, if it can, what fills a gap."""
        tree, missing = self.tree, self._settings["data"]["missing"]
        names = map(tree.feature_name, tree.categories if tree.feature_names else ())
        return {
            "columns": self._matching.choose,
            "categorical": [name for name in names if name in self._matching.tested],
            "find_id": tree.feature_names is not None,
            "missing": "keep" if tree.fill_values and missing != "drop" else missing,
        }

    def match(self, X: Any) -> None:
        """Find the tested columns among those of the data."""
        names, tree = list(getattr(X, "columns", ())), self.tree
        if self._settings["data"]["name"] != "file":
            self._matching.choose(names)
        found = self._matching.found
        self.places = self._tested if found is None else np.array([*map(names.index, found)], int)
        if found is None and X.shape[1] != tree.n_features:
            raise ValueError(
                f"the tree's {tree.n_features} columns have no names, so they are matched by "
                f"place, but the data has {X.shape[1]}; choose them with data.columns or data.drop"
            )
        if tree.classes is not None:
            _warn_of_fidelity(tree, tree_file(self._settings["tree"]))

    def routable(self, data: Dataset) -> tuple[Any, FlatTree]:
        """Return a matrix of numbers, and nodes that cut it as the tree cuts the data."""
        tree, X, tested, places = self.tree, data.points, self._tested, self.places
        if is_sparse(X) or tree.categories or tree.fill_values or categorical_columns(data):
            return tested_values(tree, _tested_columns(tree, X, tested, places), are_chosen=True)
        features = tree.feature.copy()
        features[features >= 0] = places[np.searchsorted(tested, features[features >= 0])]
        return X, FlatTree(features, tree.threshold, tree.left, tree.right)


def apply_tree(settings: Settings, backend: Backend, meter: Meter) -> Outcome:
    """Label the rows with the saved tree."""
    saved, is_file = SavedTree(settings), settings["data"]["name"] == "file"
    with meter.timing("load"):
        data = load_dataset(settings, **saved.file_options() if is_file else {})
    saved.match(data.points)
    print(summary.heading(settings, data.points.shape, backend), flush=True)
    if is_frame(data.points):
        warn_of_gaps(data.points.iloc[:, saved.places], "get the values that the tree stores")
    tree, (X, nodes) = saved.tree, saved.routable(data)
    with meter.watching_memory(), meter.timing("fit"), backend.activate():
        leaves = backend.route(backend.asarray(X, np.float64), upload(backend, nodes))
        tree.n_rows = count_rows(backend, nodes, leaves)
    return Outcome(data, data.points, tree.label[to_host(leaves)], tree, classes=tree.classes)


def _tested_columns(
    tree: ThresholdTree, X: Any, tested: np.ndarray, places: np.ndarray
) -> pd.DataFrame:
    """Select them, and spell each category as the fit did."""
    frame = as_frame(X[:, places]) if is_sparse(X) else as_frame(X).iloc[:, places].copy()
    for name, feature in zip(frame.columns, tested.tolist(), strict=True):
        if known := list(map(text_of, tree.categories.get(feature, ()))):
            spellings = {text.casefold(): text for text in known}
            seen = {value: text_of(value) for value in frame[name].dropna().unique()}
            same = {v: t if t in known else spellings.get(t.casefold(), t) for v, t in seen.items()}
            frame[name] = frame[name].map(same)
            if changed := [value for value, text in seen.items() if same[value] != text]:
                warnings.warn(
                    f"in column {name!r}, {changed[0]!r:.40} is read as {same[changed[0]]!r:.40}; "
                    "SQL and predict match categories letter for letter",
                    stacklevel=1,
                )
    return frame


def _warn_of_fidelity(tree: ThresholdTree, file: Path) -> None:
    """Say how far the rules of a linkage's run are from its clusters."""
    record = run_folder.peek(file.parent)
    found = record.document.get("figures", {}) if file.name == "rules.json" else {}
    n_given, n_clusters = len(np.unique(tree.label[tree.leaves])), len(tree.classes or ())
    faults = [f"give only {n_given} of its {n_clusters} clusters"] * (n_given < n_clusters)
    if found.get("fidelity", 1) < 1:
        faults.append(f"agree with it on {found['fidelity']:.1%} of its rows (their fidelity)")
    if faults:
        warnings.warn(
            f"these rules only approximate the clustering that they explain: they "
            f"{' and '.join(faults)}; for closer ones, fit again with a larger explain.max_leaves",
            stacklevel=1,
        )


def _read_tree(settings: Settings) -> ThresholdTree:
    file = tree_file(settings["tree"])
    if not file.is_file():
        raise FileNotFoundError(f"there is no tree at {str(settings['tree'])!r}")
    try:
        return ThresholdTree.from_json(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"cannot read {file}: {error}") from None


def _is_invented(name: str) -> bool:
    return bool(re.fullmatch(r"x\d+", name, re.IGNORECASE))
