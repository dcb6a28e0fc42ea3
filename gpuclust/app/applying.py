"""The work of a run that applies a saved tree to new rows."""

from functools import partial

import numpy as np

from gpuclust import ThresholdTree
from gpuclust.app import summary
from gpuclust.app.meter import Meter
from gpuclust.app.outcome import Outcome
from gpuclust.app.settings import Settings, load_dataset, tree_file
from gpuclust.backends import Backend, to_host
from gpuclust.backends.layout import FlatTree
from gpuclust.data.table import find_name
from gpuclust.explainable.sapling import count_rows, upload


def apply_tree(settings: Settings, backend: Backend, meter: Meter) -> Outcome:
    """Columns are matched by name, and only those that the tree tests need be there."""
    tree = _read_tree(settings)
    has_names = tree.names != [f"x{place}" for place in range(tree.n_features)]
    tested = np.unique(tree.feature[tree.feature >= 0])
    match = partial(_columns_for, [tree.names[feature] for feature in tested])
    is_file = settings["data"]["name"] == "file"
    with meter.timing("load"):
        choice = {"columns": match, "drop": ()} if has_names and is_file and len(tested) else {}
        data = load_dataset(settings, **choice)
    X, places = data.points, tested
    if has_names:
        names = list(getattr(X, "columns", ["unnamed"]))
        places = np.array([names.index(name) for name in match(names)], int)
    elif X.shape[1] != tree.n_features:
        raise ValueError(
            f"the tree's {tree.n_features} columns have no names, so they are matched by place, "
            f"but the data has {X.shape[1]}; choose them with data.columns or data.drop"
        )
    print(summary.heading(settings, X.shape, backend), flush=True)

    features = tree.feature.copy()
    features[features >= 0] = places[np.searchsorted(tested, features[features >= 0])]
    nodes = FlatTree(features, tree.threshold, tree.left, tree.right)
    with meter.watching_memory(), meter.timing("fit"), backend.activate():
        leaves = backend.route(backend.asarray(X, np.float64), upload(backend, nodes))
        tree.n_rows = count_rows(backend, nodes, leaves)
    return Outcome(data, X, tree.label[to_host(leaves)], tree)


def _read_tree(settings: Settings) -> ThresholdTree:
    file = tree_file(settings["tree"])
    if not file.is_file():
        raise FileNotFoundError(f"there is no tree at {str(settings['tree'])!r}")
    try:
        return ThresholdTree.from_json(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"cannot read {file}: {error}") from None


def _columns_for(tested: list[str], names: list[str]) -> list[str]:
    found = [find_name(names, name, "the tree") for name in tested]
    if twice := [name for name in found if found.count(name) > 1]:
        raise ValueError(f"the tree tests two columns called {twice[0]!r}, in different case")
    return found
