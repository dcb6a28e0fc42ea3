"""Grow a tree by cutting, again and again, the leaf that gains most."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.backends import TreeBackend
from gpuclust.backends.layout import Columns, Cuts
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.progress import Progress


class Split(NamedTuple):
    """A leaf's best cut, and how much it improves the objective."""

    gain: float
    feature: int
    threshold: float


class LazySplit(NamedTuple):
    """A leaf's best cut before it has been searched for.

    The search is costly, so it runs only once this leaf's bound is the highest in the queue.
    """

    gain: float  # an upper bound on the gain of the Split that `find` returns
    find: Callable[[], Split | None]


class LeafScorer(Protocol):
    """What distinguishes one best-first method from another: how it scores a leaf."""

    def __call__(self, leaf: int, columns: Columns, *, is_new: bool) -> LazySplit | None:
        """Label the leaf, and return its best cut, or None if it should not be cut.

        `columns` holds the leaf's rows. `is_new` is False for the leaves of the starting tree,
        which have labels already.
        """


def sides_of(
    backend: TreeBackend, columns: Columns, feature: int, threshold: float
) -> list[Columns]:
    """Divide the rows of one node between the left and the right of a cut."""
    cuts = Cuts(np.array([feature]), np.array([threshold], np.float64), np.zeros(1))
    offsets, no_labels = np.array([0, len(columns.members)]), backend.xp.empty(0, np.int32)
    columns, sizes, _ = backend.split_columns(
        columns, offsets, cuts, np.ones((1, 2), bool), no_labels
    )
    return [
        columns.segment(0, int(sizes[0, 0])),
        columns.segment(int(sizes[0, 0]), int(offsets[1])),
    ]


def rows_by_node(
    backend: TreeBackend, tree: TreeBuilder, columns: Columns
) -> Iterator[tuple[int, Columns]]:
    """Yield each node that has rows, with the columns of those rows, parents first.

    A node's cut is read only after the node has been yielded, so the caller may change it.
    """
    waiting = [(0, columns)]
    while waiting:
        node, columns = waiting.pop()
        yield node, columns
        if tree.feature[node] >= 0:
            sides = sides_of(backend, columns, tree.feature[node], tree.threshold[node])
            children = zip((tree.left[node], tree.right[node]), sides, strict=True)
            waiting += [(child, own) for child, own in children if len(own.members)]


def grow_best_first(
    problem: TreeProblem, tree: TreeBuilder, score_leaf: LeafScorer, most_leaves: int | None = None
) -> TreeBuilder:
    """Extend `tree` in place to `most_leaves`, or else max_leaves. On a tie the oldest is cut."""
    backend = problem.data.backend
    waiting: list[tuple[float, int, LazySplit | Split, Columns]] = []

    def enqueue(leaf: int, entry: LazySplit | Split | None, columns: Columns) -> None:
        if entry and problem.may_cut(tree.depth[leaf]):
            heapq.heappush(waiting, (-entry.gain, leaf, entry, columns))

    for node, columns in rows_by_node(backend, tree, problem.row_columns):
        if tree.feature[node] < 0:
            enqueue(node, score_leaf(node, columns, is_new=False), columns)

    n_cuts = (most_leaves or problem.max_leaves) - tree.feature.count(-1)
    with Progress("tree", n_cuts, "cuts") as progress:
        while waiting and n_cuts > 0:
            _, leaf, entry, columns = heapq.heappop(waiting)
            if isinstance(entry, LazySplit):
                enqueue(leaf, entry.find(), columns)
                continue
            children = tree.split(leaf, entry.feature, entry.threshold)
            sides = sides_of(backend, columns, entry.feature, entry.threshold)
            for child, child_columns in zip(children, sides, strict=True):
                enqueue(child, score_leaf(child, child_columns, is_new=True), child_columns)
            n_cuts -= 1
            progress.advance()
    return tree
