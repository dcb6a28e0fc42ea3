"""A binary tree of bounding boxes over the blocks' cluster means, to prune a search."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.cluster_matrix import is_squared
from gpuclust.backends.cpu.tiles import add_absolute, add_square, keep_largest
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Link, Measure, Norm
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.layout import TILE, Blocks, Search

MIXED = -1


class BoxTree(NamedTuple):
    """Node i has children 2i and 2i + 1. The second half of the nodes are the blocks."""

    lower: Array  # (n_nodes, n_features)
    upper: Array
    scalars: Array  # the scalar that gives the least distance
    tags: Array  # the tag of all the clusters below, or MIXED


@inlined
def _nearer_scalar(a: float, b: float, link: int) -> float:
    return max(a, b) if link == Link.WARD else min(a, b)


@compiled
def _fill_leaves(
    start: int, stop: int, targets: Blocks, search: Search, link: int, tree: BoxTree
) -> None:
    for block in range(start, stop):
        node = len(tree.tags) // 2 + block
        for feature in range(tree.lower.shape[1]):
            low, high = simd.extremes(targets.anchors[block, feature])
            tree.lower[node, feature], tree.upper[node, feature] = low, high
        first = targets.first_cluster[block]
        scalar, tag = search.scalars[first], search.tags[first]
        for cluster in range(first, targets.first_cluster[block + 1]):
            scalar = _nearer_scalar(scalar, search.scalars[cluster], link)
            tag = tag if search.tags[cluster] == tag else MIXED
        tree.scalars[node], tree.tags[node] = scalar, tag


@compiled
def _fill_parents(n_blocks: int, link: int, tree: BoxTree) -> None:
    first = len(tree.tags) // 2
    last = first + n_blocks - 1
    while first > 1:
        for node in range(first // 2, last // 2 + 1):
            a, b = 2 * node, min(2 * node + 1, last)
            for feature in range(tree.lower.shape[1]):
                tree.lower[node, feature] = min(tree.lower[a, feature], tree.lower[b, feature])
                tree.upper[node, feature] = max(tree.upper[a, feature], tree.upper[b, feature])
            tree.scalars[node] = _nearer_scalar(tree.scalars[a], tree.scalars[b], link)
            tree.tags[node] = tree.tags[a] if tree.tags[a] == tree.tags[b] else MIXED
        first, last = first // 2, last // 2


def build_boxes(targets: Blocks, search: Search, link: int) -> BoxTree:
    n_blocks, n_rows, _ = targets.anchors.shape
    n_nodes = 2 << (n_blocks - 1).bit_length()
    lower, upper = np.empty((2, n_nodes, n_rows - 1), targets.anchors.dtype)
    tree = BoxTree(lower, upper, np.empty(n_nodes, lower.dtype), np.empty(n_nodes, np.int32))
    in_parallel(_fill_leaves, n_blocks, TILE * (n_rows + 8), targets, search, link, tree)
    _fill_parents(n_blocks, link, tree)
    return tree


def _gap_by(step: Callable[..., Any]) -> Callable[..., Any]:
    @inlined
    def gap(anchors: Array, lane: int, lower: Array, upper: Array) -> Any:
        total = simd.filled(lower, 0)
        for feature in range(len(lower)):
            means = simd.load(anchors, feature * TILE + lane)
            inside = simd.greater(means, simd.broadcast(lower, feature))
            total = step(total, means, simd.lesser(inside, simd.broadcast(upper, feature)))
        return total

    return gap


_squared_gap = _gap_by(add_square)
_absolute_gap = _gap_by(add_absolute)
_largest_gap = _gap_by(keep_largest)


@inlined
def within(link: int, values: Any, scalars: Any, limits: Any, like: Array) -> int:
    """Return the lanes whose values and summed scalars may give a distance within the limits."""
    if link == Link.WARD:
        # A product spares the division; the excess covers their different rounding.
        return simd.at_most(values, limits * scalars * simd.filled(like, 1.000001))
    return simd.at_most(values + scalars, limits)


@inlined
def may_reach(
    tree: BoxTree, node: int, anchors: Array, scalars: Array, limits: Array, measure: Measure
) -> int:
    """Return a bit for each query that may have a cluster within its limit below the node."""
    lower, upper = tree.lower[node], tree.upper[node]
    bits = 0
    for lane in range(0, TILE, simd.width(limits)):
        limit = simd.load(limits, lane)
        if is_squared(measure):
            gap = _squared_gap(anchors, lane, lower, upper)
            if measure.link == Link.MEAN:
                limit = limit * limit
        elif measure.norm == Norm.CITYBLOCK:
            gap = _absolute_gap(anchors, lane, lower, upper)
        elif measure.norm == Norm.ARC:
            gap = simd.root(_squared_gap(anchors, lane, lower, upper))  # no arc is below its chord
        else:
            gap = _largest_gap(anchors, lane, lower, upper)
        both = simd.load(scalars, lane) + simd.broadcast(tree.scalars, node)
        bits |= within(measure.link, gap, both, limit, limits) << lane
    return bits
