"""Walks over forests that are stored as arrays.

`children` is the first two columns of a linkage matrix: leaves are nodes 0..n-1, and row i forms
node n + i.
"""

import numpy as np

from gpuclust.backends.jit import by_size, compiled, inlined
from gpuclust.backends.sizes import is_small


@inlined
def find(parents: np.ndarray, node: int) -> int:
    """The root of a node in a union-find forest, halving the path to it."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def flat_labels(children: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The clusters that the kept merges form, numbered in the order of their first leaves."""
    n = len(children) + 1
    if not is_small(n):
        return _flat_labels(children, kept)
    tops = np.arange(2 * n - 1)
    tops[children[kept]] = n + np.flatnonzero(kept)[:, None]
    # Each step doubles how far up a node points.
    while not np.array_equal(tops, higher := tops[tops]):
        tops = higher
    return by_first_row(tops[:n])


def by_first_row(labels: np.ndarray) -> np.ndarray:
    """The same clusters, numbered from 0 in the order of their first rows."""
    _, first_rows, clusters = np.unique(labels, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[clusters]


@compiled
def _flat_labels(children: np.ndarray, kept: np.ndarray) -> np.ndarray:
    n = len(children) + 1
    tops = np.arange(2 * n - 1)
    for row in range(n - 2, -1, -1):
        if kept[row]:
            tops[children[row, 0]] = tops[children[row, 1]] = tops[n + row]
    names, labels = np.full(2 * n - 1, -1), np.empty(n, np.int64)
    count = 0
    for point in range(n):
        if names[tops[point]] < 0:
            names[tops[point]] = count
            count += 1
        labels[point] = names[tops[point]]
    return labels


def leaf_spans(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each node, where its leaves start in the dendrogram's order, and how many they are."""
    return by_size(_leaf_spans, len(children) + 1)(children)


@compiled
def _leaf_spans(children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = len(children) + 1
    starts, sizes = np.zeros(2 * n - 1, np.int64), np.ones(2 * n - 1, np.int64)
    for row in range(n - 1):
        sizes[n + row] = sizes[children[row, 0]] + sizes[children[row, 1]]
    for row in range(n - 2, -1, -1):
        left, right = children[row, 0], children[row, 1]
        starts[left], starts[right] = starts[n + row], starts[n + row] + sizes[left]
    return starts, sizes


def leaf_order(starts: np.ndarray) -> np.ndarray:
    """The leaves from left to right, given the starts from leaf_spans."""
    n = (len(starts) + 1) // 2
    order = np.empty(n, np.int64)
    order[starts[:n]] = np.arange(n)
    return order


def top_nodes(children: np.ndarray, count: int) -> np.ndarray:
    """The nodes that are clusters when `count` are left."""
    n = len(children) + 1
    below = children[n - count :].ravel()
    return below[below < 2 * n - count] if count > 1 else np.array([2 * n - 2])
