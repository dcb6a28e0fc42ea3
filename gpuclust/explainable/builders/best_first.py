"""Grow a tree by cutting, again and again, the leaf that gains most."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Columns, Cuts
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


def row_columns(backend: Backend, X: Array) -> Columns:
    """Index the columns of X with no centres among the rows."""
    return backend.index_columns(X, backend.xp.empty((0, X.shape[1])))


def side_of(
    backend: Backend, columns: Columns, feature: int, threshold: float, side: int
) -> Columns:
    """Select the rows of one node that go to the left (side 0) or the right (side 1) of a cut."""
    cuts = Cuts(np.array([feature]), np.array([threshold], np.float64), np.zeros(1))
    offsets, kept = np.array([0, len(columns.members)]), np.array([[side == 0, side == 1]])
    no_labels = backend.xp.empty(0, np.int32)
    return backend.split_columns(columns, offsets, cuts, kept, no_labels).columns


def rows_by_node(
    backend: Backend, tree: TreeBuilder, columns: Columns
) -> Iterator[tuple[int, Columns]]:
    """Yield each node that has rows, with the columns of those rows, parents first.

    A node's cut is read only after the node has been yielded, so the caller may change it.
    """
    waiting = [(0, columns)]
    while waiting:
        node, columns = waiting.pop()
        yield node, columns
        if tree.feature[node] >= 0:
            for side, child in enumerate((tree.left[node], tree.right[node])):
                child_columns = side_of(
                    backend, columns, tree.feature[node], tree.threshold[node], side
                )
                if len(child_columns.members):
                    waiting.append((child, child_columns))


def grow_best_first(problem: TreeProblem, tree: TreeBuilder, score_leaf: LeafScorer) -> TreeBuilder:
    """Extend `tree` in place to at most max_leaves leaves. On equal gains the oldest leaf wins."""
    backend = problem.data.backend
    waiting: list[tuple[float, int, LazySplit | Split, Columns]] = []

    def enqueue(leaf: int, entry: LazySplit | Split | None, columns: Columns) -> None:
        if entry and problem.may_cut(tree.depth[leaf]):
            heapq.heappush(waiting, (-entry.gain, leaf, entry, columns))

    for node, columns in rows_by_node(backend, tree, row_columns(backend, problem.cut_rows)):
        if tree.feature[node] < 0:
            enqueue(node, score_leaf(node, columns, is_new=False), columns)

    n_cuts = problem.max_leaves - tree.feature.count(-1)
    with Progress("tree", n_cuts, "cuts") as progress:
        while waiting and n_cuts > 0:
            _, leaf, entry, columns = heapq.heappop(waiting)
            if isinstance(entry, LazySplit):
                enqueue(leaf, entry.find(), columns)
                continue
            for side, child in enumerate(tree.split(leaf, entry.feature, entry.threshold)):
                child_columns = side_of(backend, columns, entry.feature, entry.threshold, side)
                enqueue(child, score_leaf(child, child_columns, is_new=True), child_columns)
            n_cuts -= 1
            progress.advance()
    return tree
