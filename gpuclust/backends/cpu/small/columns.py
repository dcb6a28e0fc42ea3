"""Sorted columns, and the walk down a threshold tree."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuclust.backends.layout import Array, Cuts, FlatTree, SplitColumns


class Cut(NamedTuple):
    """A cut and its score. The least is the best: ties go to the lowest feature and threshold."""

    score: float = np.inf
    feature: int = -1
    threshold: float = 0.0


def as_cuts(found: Iterable[Cut]) -> Cuts:
    scores, features, thresholds = map(np.array, zip(*found, strict=True))
    return Cuts(features, thresholds, scores)


class SortedColumns(NamedTuple):
    """The members of each segment, sorted by each feature, with their values in that order."""

    X: Array
    centers: Array
    items: Array  # (n_features, length) int32
    values: Array  # (n_features, length) float64
    members: Array  # in each segment the rows come first, ascending, and then the centres

    def segment(self, begin: int, end: int) -> "SortedColumns":
        """Return a view of one node's part of the columns."""
        own = slice(begin, end)
        return SortedColumns(
            self.X, self.centers, self.items[:, own], self.values[:, own], self.members[own]
        )

    def intervals(self) -> Array:
        """Tell whether a cut fits after each position but the last, (n_features, length - 1)."""
        return self.values[:, :-1] != self.values[:, 1:]


def index_columns(X: Array, centers: Array) -> SortedColumns:
    values = np.ascontiguousarray(np.concatenate([X, centers]).T, np.float64)
    items, members = values.argsort(axis=1), np.arange(values.shape[1], dtype=np.int32)
    ordered = np.take_along_axis(values, items, axis=1)
    return SortedColumns(X, centers, items.astype(np.int32), ordered, members)


def split_columns(
    columns: SortedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> SplitColumns:
    members, n_rows = columns.members, len(columns.X)
    nodes = np.repeat(np.arange(len(kept)), np.diff(offsets))
    features, positions = cuts.features[nodes], np.arange(len(nodes))
    items, values = columns.items[features, positions], columns.values[features, positions]
    goes_right = np.zeros(n_rows + len(columns.centers), bool)
    goes_right[items] = values > cuts.thresholds[nodes]

    sides = goes_right[members].astype(np.int8)
    is_parted = np.zeros(len(members), bool)
    if len(labels):
        rows = np.flatnonzero((members < n_rows) & (features >= 0))
        is_parted[rows] = goes_right[n_rows + labels[members[rows]]] != sides[rows]
    stays = kept[nodes, sides] & ~is_parted
    sizes = np.bincount(2 * nodes[stays] + sides[stays], minlength=kept.size).reshape(-1, 2)

    destinations = np.empty(len(goes_right), np.int8)
    destinations[members] = np.where(stays, sides, -1)
    by_position: Array = destinations.take(columns.items)
    order = np.hstack(
        [np.flatnonzero(by_position == side).reshape(len(by_position), -1) for side in (0, 1)]
    )
    children = columns._replace(
        items=columns.items.take(order),
        values=columns.values.take(order),
        members=np.concatenate([members[stays & (sides == side)] for side in (0, 1)]),
    )
    return SplitColumns(children, sizes, members[is_parted])


def cut_intervals(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    leaves, above = np.zeros(len(X), np.int32), np.full(len(tree.feature), np.inf)
    rows = np.arange(len(X))
    while len(rows := rows[tree.feature[leaves[rows]] >= 0]):
        nodes = leaves[rows]
        values = X[rows, tree.feature[nodes]].astype(np.float64)
        goes_right = values > tree.threshold[nodes]
        np.minimum.at(above, nodes[goes_right], values[goes_right])
        leaves[rows] = np.where(goes_right, tree.right[nodes], tree.left[nodes])
    return leaves, above


def route(X: Array, tree: FlatTree) -> Array:
    return cut_intervals(X, tree)[0]
