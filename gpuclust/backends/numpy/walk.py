"""The walk down a threshold tree."""

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, FlatTree
from gpuclust.backends.threads import in_parallel, thread_count


@compiled
def _walk(start: int, stop: int, X: Array, tree: FlatTree, leaves: Array, above: Array) -> None:
    for piece in range(start, stop):
        for row in range(piece * len(X) // len(above), (piece + 1) * len(X) // len(above)):
            node = 0
            while tree.feature[node] >= 0:
                value = np.float64(X[row, tree.feature[node]])
                if value <= tree.threshold[node]:
                    node = tree.left[node]
                else:
                    if value < above[piece, node]:
                        above[piece, node] = value
                    node = tree.right[node]
            leaves[row] = node


def cut_gaps(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    leaves = np.empty(len(X), np.int32)
    above = np.full((4 * thread_count(), len(tree.feature)), np.inf)
    in_parallel(_walk, len(above), 200 * len(X) / len(above), X, tree, leaves, above)
    return leaves, above.min(axis=0)


def route(X: Array, tree: FlatTree) -> Array:
    return cut_gaps(X, tree)[0]
