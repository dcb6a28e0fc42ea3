"""Sorted sparse columns, in which one entry stands for all the zeros."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from gpuclust.backends.cpu.small.columns import Cut
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import Array, Cuts, SplitColumns


class SparseColumns(NamedTuple):
    """The entries of all the rows and centres, by feature and then by value, for every segment.

    An item is a row, a centre numbered after the rows, or after those a feature's zeros.
    """

    X: SparsePoints
    centers: Array
    features: Array
    items: Array
    values: Array
    members: Array  # in each segment the rows come first, ascending, and then the centres

    def segment(self, begin: int, end: int) -> "SparseColumns":
        return self._replace(members=self.members[begin:end])


def index_columns(X: SparsePoints, centers: Array) -> SparseColumns:
    stored = scipy.sparse.vstack([X.matrix, scipy.sparse.csr_array(centers)], "coo")
    used, n_items = np.unique(stored.col), stored.shape[0]
    features = np.append(stored.col, used).astype(np.int32)
    items = np.append(stored.row, np.full(len(used), n_items)).astype(np.int32)
    values = np.append(stored.data, np.zeros(len(used)))
    order = np.lexsort((values, features))
    entries = features[order], items[order], values[order]
    return SparseColumns(X, centers, *entries, np.arange(n_items, dtype=np.int32))


def split_columns(
    columns: SparseColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> SplitColumns:
    children: tuple[list[Array], list[Array]] = [], []
    sizes, parted, n_rows = np.zeros(kept.shape, np.int64), [columns.members[:0]], len(columns.X)
    for node in np.flatnonzero(cuts.features >= 0):
        own, feature = columns.members[offsets[node] : offsets[node + 1]], cuts.features[node]
        span = slice(*columns.features.searchsorted(np.array([feature, feature + 1], np.int32)))
        goes_right = np.full(n_rows + len(columns.centers) + 1, cuts.thresholds[node] < 0)
        goes_right[columns.items[span]] = columns.values[span] > cuts.thresholds[node]
        if len(labels):
            rows = own[own < n_rows]
            parted.append(rows[goes_right[rows] != goes_right[n_rows + labels[rows]]])
            own = np.setdiff1d(own, parted[-1], assume_unique=True)
        for side in np.flatnonzero(kept[node]):
            children[side].append(own[goes_right[own] == side])
            sizes[node, side] = len(children[side][-1])
    members = np.concatenate([columns.members[:0], *children[0], *children[1]])
    return SplitColumns(columns._replace(members=members), sizes, np.concatenate(parted))


class Sweep:
    """The entries of one node, whose items are its n rows, its k centres and then the zeros.

    Most arrays have a value for each entry, which belongs to the cut just after it.
    """

    def __init__(self, columns: SparseColumns) -> None:
        n_rows, members = len(columns.X), columns.members
        self.rows, self.centers = members[members < n_rows], members[members >= n_rows] - n_rows
        self.n, self.k = len(self.rows), len(self.centers)
        places = np.full(n_rows + len(columns.centers) + 1, -1, np.int32)
        places[np.append(members, -1)] = np.arange(len(members) + 1)
        items = places[columns.items]
        counts = np.bincount(columns.features[items >= 0], minlength=columns.X.shape[1])
        kept = np.flatnonzero((items >= 0) & (counts > 1)[columns.features])
        self.features, self.items, self.values = (
            field[kept] for field in (columns.features, items, columns.values)
        )
        self.lengths = counts[counts > 1]  # by feature that has a stored value here
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.zeros = np.flatnonzero(self.items == len(members))

    @cached_property
    def is_interval(self) -> Array:
        """Whether the entry is the last of its value, though not of its feature."""
        is_interval = np.append(self.values[1:] != self.values[:-1], False)[: len(self.values)]
        is_interval[self.starts + self.lengths - 1] = False
        is_interval[self.zeros[self.lengths > self.n + self.k]] = False  # The feature has no zero.
        return is_interval

    def on_left(self, by_member: Array) -> Array:
        """Sum the int64 amounts of the rows, and of any centres after them, left of each cut."""
        steps = np.pad(by_member, (0, self.n + self.k + 1 - len(by_member))).take(self.items)
        return self.running_sums(steps, by_member.sum())

    def running_sums(self, steps: Array, total: int) -> Array:
        """Add up each feature's steps in place, with what is left of `total` as its zeros' step."""
        if len(steps):
            steps[self.zeros] = total - np.add.reduceat(steps, self.starts)
            steps[self.starts[1:]] -= total
        return steps.cumsum(out=steps)

    def best(self, scores: Array, is_cut: Array) -> Cut:
        """Return the allowed cut with the least score."""
        if not is_cut.any():
            return Cut()
        entry = np.flatnonzero(is_cut)[scores[is_cut].argmin()]
        return Cut(float(scores[entry]), int(self.features[entry]), self.values[entry])
