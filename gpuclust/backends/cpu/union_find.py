"""Disjoint sets, as a forest in which each root is its own parent."""

import numpy as np

from gpuclust.backends.jit import inlined


@inlined
def find(parents: np.ndarray, node: int) -> int:
    """Return the root of a node, and halve the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
