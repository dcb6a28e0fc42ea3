"""The walk down a threshold tree."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import Array, FlatTree


def _walk(X: Array, tree: FlatTree, *, gaps: bool) -> tuple[Array, Array]:
    leaves, above = cupy.empty(len(X), np.int32), cupy.full(len(tree.feature), np.inf)
    launch("walk_tree", blocks_for(len(X)), X, *tree, *X.shape, leaves, above, GAPS=gaps)
    return leaves, above


def route(X: Array, tree: FlatTree) -> Array:
    return _walk(X, tree, gaps=False)[0]


def cut_gaps(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    return _walk(X, tree, gaps=True)
