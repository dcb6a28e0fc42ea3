"""Grow a tree by cutting, again and again, the leaf that gains most."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, SortedColumns
from gpuclust.explainable.sapling import Sapling, upload
from gpuclust.progress import Progress


class Offer(NamedTuple):
    gain: float
    feature: int
    position: int  # of the last row on the left


# Given a leaf and its rows, labels it if it is new, and offers its best cut if it is to be cut.
Appraise = Callable[[int, SortedColumns, bool], Offer | None]


def grow_best_first(
    backend: Backend,
    X: Array,
    tree: Sapling,
    appraise: Appraise,
    max_leaves: int,
    max_depth: int | None,
) -> Sapling:
    """Go on from `tree`, in place. Ties go to the oldest leaf."""
    xp = backend.xp
    sides = xp.empty(len(X), np.int8)
    waiting: list[tuple[float, int, Offer, SortedColumns]] = []

    def consider(leaf: int, among: SortedColumns, rows: Array, is_new: bool) -> None:
        sides[among.items[0]] = -1
        sides[rows] = 0
        columns = backend.partition_columns(among, sides, len(rows), 0)
        offer = appraise(leaf, columns, is_new)
        if offer and (max_depth is None or tree.depth[leaf] < max_depth):
            heapq.heappush(waiting, (-offer.gain, leaf, offer, columns))

    columns = backend.sort_columns(X, xp.empty((0, X.shape[1])))
    reached = backend.route(X, upload(backend, tree.flat()))
    leaves = np.flatnonzero(np.array(tree.feature) < 0).tolist()
    for leaf in leaves:
        if len(rows := xp.flatnonzero(reached == leaf)):
            consider(leaf, columns, rows, False)

    with Progress("tree", max_leaves - len(leaves), "cuts") as progress:
        for _ in range(max_leaves - len(leaves)):
            if not waiting:
                break
            _, leaf, (_, feature, position), columns = heapq.heappop(waiting)
            ordered = columns.items[feature]
            threshold = backend.to_host(X[int(ordered[position]), feature : feature + 1])[0]
            left, right = tree.split(leaf, feature, threshold)
            consider(left, columns, ordered[: position + 1], True)
            consider(right, columns, ordered[position + 1 :], True)
            progress.advance()
    return tree
