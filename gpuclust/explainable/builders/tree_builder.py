"""A tree while it grows, and what makes a ThresholdTree of it."""

import math
from fractions import Fraction

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, FlatTree


class TreeBuilder:
    """Starts as one leaf. Each threshold is the largest value that its cut sends left."""

    def __init__(self, *, keeps_thresholds: bool = False) -> None:
        self.keeps_thresholds = keeps_thresholds
        self.feature, self.threshold = [-1], [0.0]
        self.center_above = [math.inf]  # the least value of a centre that the cut sends right
        self.left, self.right = [-1], [-1]
        self.label, self.depth = [0], [0]

    def split(
        self, node: int, feature: int, threshold: float, center_above: float = math.inf
    ) -> tuple[int, int]:
        """Cut a leaf, and return its children."""
        left, right = len(self.feature), len(self.feature) + 1
        self.feature[node], self.threshold[node] = int(feature), float(threshold)
        self.center_above[node] = center_above
        self.left[node], self.right[node] = left, right
        for field in (self.feature, self.left, self.right):
            field += [-1, -1]
        self.threshold += [0.0, 0.0]
        self.center_above += [math.inf] * 2
        self.label += [self.label[node]] * 2
        self.depth += [self.depth[node] + 1] * 2
        return left, right

    def split_centers(
        self, node: int, feature: int, threshold: float, own: np.ndarray, values: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        """Cut a leaf whose centres `own` have these values. Returns each child with its centres."""
        goes_right = values > threshold
        children = self.split(node, feature, threshold, values[goes_right].min())
        parts = own[~goes_right], own[goes_right]
        self.label[-2:] = [int(part[0]) for part in parts]
        return list(zip(children, parts, strict=True))

    def flat(self) -> FlatTree:
        feature, left, right = np.array([self.feature, self.left, self.right], np.int32)
        return FlatTree(feature, np.array(self.threshold), left, right)

    def summed(self, by_leaf: np.ndarray) -> np.ndarray:
        return summed(self.flat(), by_leaf)

    def explanation_sizes(self) -> np.ndarray:
        """By node, the distinct features and sides on the way to it."""
        tested: list[frozenset[tuple[int, int]]] = [frozenset()] * len(self.feature)
        for node, feature in enumerate(self.feature):
            if feature >= 0:
                for side, child in enumerate((self.left[node], self.right[node])):
                    tested[child] = tested[node] | {(feature, side)}
        return np.array([len(each) for each in tested])

    def pruned(self, gone: np.ndarray | None = None) -> "TreeBuilder":
        """A copy that knows no centres, where the sibling of a node that is gone has its rows."""
        flat = self.flat()
        nodes, kept = drop_empty_leaves(flat, np.ones(len(flat.feature)) if gone is None else ~gone)
        tree, places = TreeBuilder(), {0: 0}
        for node, old in enumerate(kept):
            tree.label[places[node]] = self.label[old]
            if nodes.feature[node] >= 0:
                children = tree.split(places[node], nodes.feature[node], nodes.threshold[node])
                places[nodes.left[node]], places[nodes.right[node]] = children
        return tree

    def without_idle_cuts(self) -> "TreeBuilder":
        """A copy in which no subtree gives all its rows one label."""
        labels, gone = list(self.label), np.zeros(len(self.feature), bool)
        for node in np.flatnonzero(np.array(self.feature) >= 0)[::-1]:
            left, right = labels[self.left[node]], labels[self.right[node]]
            labels[node] = left if left == right else -1
            gone[self.right[node]] = labels[node] >= 0
        return self.pruned(gone)


def upload(backend: Backend, tree: FlatTree) -> FlatTree:
    return FlatTree(*map(backend.asarray, tree))


def largest_on_the_left(backend: Backend, X: Array, tree: FlatTree) -> np.ndarray:
    """By node. It is the least value on the right in the mirror image."""
    mirror = FlatTree(tree.feature, np.nextafter(-tree.threshold, -np.inf), tree.right, tree.left)
    return -backend.to_host(backend.cut_gaps(-X, upload(backend, mirror))[1])


def finish(backend: Backend, sapling: TreeBuilder, X: Array) -> tuple[FlatTree, np.ndarray, Array]:
    """The final tree, its labels as the sapling has them (-1 at a cut), and each row's leaf."""
    leaves, above = backend.cut_gaps(X, upload(backend, sapling.flat()))
    tree = sapling.flat()
    if not sapling.keeps_thresholds:
        tree = _center_thresholds(sapling, backend.to_host(above))
    tree, kept = drop_empty_leaves(tree, count_rows(backend, tree, leaves))
    places = np.zeros(len(sapling.feature), np.int32)
    places[kept] = np.arange(len(kept))
    labels = np.where(tree.feature < 0, np.array(sapling.label)[kept], -1)
    return tree, labels, backend.asarray(places).take(leaves)


def _center_thresholds(sapling: TreeBuilder, above: np.ndarray) -> FlatTree:
    """Move each threshold into the gap above it, among the rows and centres that reach it."""
    tree = sapling.flat()
    above = np.minimum(above, sapling.center_above)
    thresholds = tree.threshold.copy()
    for node in np.flatnonzero((tree.feature >= 0) & np.isfinite(above)):
        thresholds[node] = shortest_between(thresholds[node], above[node])
    return tree._replace(threshold=thresholds)


def shortest_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half of a gap, or `low` if no float lies there."""
    a, b = Fraction(low), Fraction(high)
    middle, reach = (a + b) / 2, (b - a) / 4
    # The gap has room for only one multiple of this unit, so no coarser one need be tried.
    unit = Fraction(10) ** math.ceil(math.log10(min(float(high) - float(low), 1e308)))
    while abs((decimal := round(middle / unit) * unit) - middle) > reach:
        unit /= 10
    threshold = float(decimal)
    return threshold if abs(Fraction(threshold) - middle) <= reach else low


def count_rows(backend: Backend, tree: FlatTree, leaves: Array) -> np.ndarray:
    """The rows that reach each node, from the leaf of each."""
    return summed(tree, backend.to_host(backend.count_values(leaves, len(tree.feature))))


def summed(tree: FlatTree, by_leaf: np.ndarray) -> np.ndarray:
    """For each node, the sum over its leaves."""
    sums = by_leaf + 0
    for node in np.flatnonzero(tree.feature >= 0)[::-1]:
        sums[node] = sums[tree.left[node]] + sums[tree.right[node]]
    return sums


def drop_empty_leaves(tree: FlatTree, sizes: np.ndarray) -> tuple[FlatTree, np.ndarray]:
    """Remove the cuts that send every row one way, and number the nodes depth first.

    Also returns each new node's old number.
    """
    kept: list[int] = []
    children = np.full((2, len(sizes)), -1, np.int32)
    waiting = [(0, 0, -1)]  # an old node, and the side and new parent that it hangs from
    while waiting:
        node, side, parent = waiting.pop()
        below = (tree.left[node], tree.right[node]) if tree.feature[node] >= 0 else ()
        reached = [child for child in below if sizes[child]]
        if len(reached) == 1:
            waiting.append((reached[0], side, parent))
            continue
        if parent >= 0:
            children[side, parent] = len(kept)
        waiting += [(child, side, len(kept)) for side, child in enumerate(reached)][::-1]
        kept.append(node)
    left, right = children[:, : len(kept)]
    return FlatTree(tree.feature[kept], tree.threshold[kept], left, right), np.array(kept)
