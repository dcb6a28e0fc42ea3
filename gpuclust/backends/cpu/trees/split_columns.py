"""Share the open nodes' members out among their children."""

import numpy as np

from gpuclust.backends.cpu.trees.columns import BinnedColumns
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts, Scalar, SplitColumns

# Where a cut sends a member. _PARTED is a row that was separated from its centre, and _CLOSED is a
# member of a child that will not be cut again.
_LEFT, _RIGHT, _PARTED, _CLOSED = range(4)


@inlined
def _value(columns: BinnedColumns, member: Scalar, feature: int) -> float:
    """Look up the value of a member, which is a row or a centre, in one feature."""
    if member < len(columns.X):
        return np.float64(columns.X[member, feature])
    return columns.centers[member - len(columns.X), feature]


@compiled
def _partition(
    columns: BinnedColumns, offsets: Array, cuts: Cuts, kept: Array, labels: Array
) -> tuple[Array, Array, Array]:
    """Return the children's members, their (n_nodes, 2) sizes, and the rows that were dropped."""
    n_rows, sizes = len(columns.X), np.zeros(kept.shape, np.int64)
    lists = np.empty((3, len(columns.members) + 1), np.int32)
    center_sides, destinations = np.empty(len(columns.centers), np.uint8), np.empty(2, np.uint8)
    n_left = n_right = n_parted = np.uint64(0)
    for node in range(len(kept)):
        feature, threshold = cuts.features[node], cuts.thresholds[node]
        if feature < 0:
            continue
        members, codes = columns.members[offsets[node] : offsets[node + 1]], columns.codes[feature]
        cut_code = 0
        for edge in columns.edges[feature, 1:]:
            cut_code += edge <= threshold
        for member in members[::-1]:
            if member < n_rows:
                break
            center_sides[member - n_rows] = _value(columns, member, feature) > threshold
        for side in range(2):
            destinations[side] = side if kept[node, side] else _CLOSED
        before = n_left, n_right
        for at in range(len(members)):
            member = np.uint32(members[at])
            goes_right = codes[member] > cut_code
            if codes[member] == cut_code:
                goes_right = _value(columns, member, feature) > threshold
            destination = destinations[np.uint8(goes_right)]
            if member < len(labels) and center_sides[np.uint32(labels[member])] != goes_right:
                destination, lists[_PARTED, n_parted] = _PARTED, member
                n_parted += np.uint64(1)
            # Write to both lists and advance only the one it belongs to, which avoids a branch.
            lists[_LEFT, n_left] = lists[_RIGHT, n_right] = member
            n_left += np.uint64(destination == _LEFT)
            n_right += np.uint64(destination == _RIGHT)
        sizes[node, 0], sizes[node, 1] = n_left - before[0], n_right - before[1]
    for at in range(n_right):
        lists[_LEFT, n_left + np.uint64(at)] = lists[_RIGHT, at]
    return lists[_LEFT, : n_left + n_right], sizes, lists[_PARTED, :n_parted]


def split_columns(
    columns: BinnedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> SplitColumns:
    members, sizes, parted = _partition(columns, offsets, cuts, kept, labels)
    return SplitColumns(columns._replace(members=members), sizes, parted)
