"""The walk down a threshold tree."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import blocks_for, launch
from gpuclust.backends.layout import Array, FlatTree


def _walk(X: Array, tree: FlatTree, *, intervals: bool) -> tuple[Array, Array]:
    leaves, above = cupy.empty(len(X), np.int32), cupy.full(len(tree.feature), np.inf)
    launch("walk_tree", blocks_for(len(X)), X, *tree, *X.shape, leaves, above, INTERVALS=intervals)
    return leaves, above


def route(X: Array, tree: FlatTree) -> Array:
    return _walk(X, tree, intervals=False)[0]


def cut_intervals(X: Array, tree: FlatTree) -> tuple[Array, Array]:
    return _walk(X, tree, intervals=True)
