"""The walk down a threshold tree."""

import numpy as np

from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import Array, FlatTree
from gpuclust.backends.threads import in_parallel, thread_count

BATCH = 128  # rows that walk down the tree together


@subroutine
def _walk_batch(X: Array, tree: FlatTree, nodes: Array, above: Array, moving: Array) -> None:
    """Move a batch of rows down one level at a time, until `nodes` holds their leaves.

    No branch depends on the side that a row takes, so none is mispredicted. `above` is lowered to
    the least value that each node sends right. `moving` lists the rows not yet at a leaf.
    """
    count = np.uint64(len(X) if tree.feature[0] >= 0 else 0)
    for row in range(len(X)):
        nodes[row], moving[row] = 0, row
    while count:
        rows, count = moving[:count], np.uint64(0)
        for row in rows:
            node = np.uint32(nodes[row])
            value = np.float64(X[row, np.uint32(tree.feature[node])])
            goes_right = value > tree.threshold[node]
            if goes_right & (value < above[node]):
                above[node] = value
            child = tree.left[node] + goes_right * (tree.right[node] - tree.left[node])
            nodes[row], moving[count] = child, row
            count += np.uint64(tree.feature[np.uint32(child)] >= 0)


@compiled
def _walk(start: int, stop: int, X: Array, tree: FlatTree, leaves: Array, above: Array) -> None:
    """Walk pieces start..stop-1 of the rows. Each piece has its own row of `above`."""
    moving = np.empty(BATCH, np.uint32)
    for piece in range(start, stop):
        end = (piece + 1) * len(X) // len(above)
        for begin in range(piece * len(X) // len(above), end, BATCH):
            _walk_batch(
                X[begin : min(begin + BATCH, end)], tree, leaves[begin:], above[piece], moving
            )


def cut_intervals(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    leaves = np.empty(len(X), np.int32)
    above = np.full((4 * thread_count(), len(tree.feature)), np.inf)
    in_parallel(_walk, len(above), 200 * len(X) / len(above), X, tree, leaves, above)
    return leaves, above.min(axis=0)


def route(X: Array, tree: FlatTree) -> Array:
    return cut_intervals(X, tree)[0]
