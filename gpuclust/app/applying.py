"""Apply a saved tree to new rows."""

import re
from dataclasses import dataclass

import numpy as np

from gpuclust import ThresholdTree
from gpuclust.app import summary
from gpuclust.app.meter import Meter
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, load_dataset, tree_file
from gpuclust.backends import Backend, is_sparse, to_host
from gpuclust.backends.layout import FlatTree
from gpuclust.data.table import Names, Tested, find_name
from gpuclust.explainable.builders.tree_builder import count_rows, upload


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
        return Tested(self.found) or self.asked


def apply_tree(settings: Settings, backend: Backend, meter: Meter) -> Outcome:
    """Label the rows with the saved tree. The data needs only the columns that the tree tests."""
    tree = _read_tree(settings)
    tested = np.unique(tree.feature[tree.feature >= 0])
    matching = _Matching(
        tree, [tree.feature_name(feature) for feature in tested], settings["data"].get("columns")
    )
    is_file = settings["data"]["name"] == "file"
    with meter.timing("load"):
        data = load_dataset(settings, **({"columns": matching.choose} if is_file else {}))
    X, names = data.points, list(getattr(data.points, "columns", ()))
    if not is_file:
        matching.choose(names)
    places = (
        tested if matching.found is None else np.array([*map(names.index, matching.found)], int)
    )
    if matching.found is None and X.shape[1] != tree.n_features:
        raise ValueError(
            f"the tree's {tree.n_features} columns have no names, so they are matched by place, "
            f"but the data has {X.shape[1]}; choose them with data.columns or data.drop"
        )
    print(summary.heading(settings, X.shape, backend), flush=True)

    if is_sparse(X):  # Only the tested columns are made dense.
        X, places = X[:, np.append(places, 0)].toarray(), np.arange(len(places))
    features = tree.feature.copy()
    features[features >= 0] = places[np.searchsorted(tested, features[features >= 0])]
    nodes = FlatTree(features, tree.threshold, tree.left, tree.right)
    with meter.watching_memory(), meter.timing("fit"), backend.activate():
        leaves = backend.route(backend.asarray(X, np.float64), upload(backend, nodes))
        tree.n_rows = count_rows(backend, nodes, leaves)
    return Outcome(data, data.points, tree.label[to_host(leaves)], tree, classes=tree.classes)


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
