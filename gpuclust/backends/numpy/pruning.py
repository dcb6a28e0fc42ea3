"""Find a node's best cut exactly, with next to no sorting.

Sums by bin give the score of the cut at each bin's end, and a bound on those of the cuts inside it.
Only the bins whose bound can beat the best end have their rows sorted and scanned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts
from gpuclust.backends.numpy.bins import BinnedNode
from gpuclust.backends.numpy.tiles import aligned_empty
from gpuclust.backends.threads import in_parallel, thread_count

TABLE_ENTRIES = 2**17  # for a block of features; that is about the size of a core's cache
GATHER_WORK, SORT_WORK = 2, 400  # for each row that is passed over, and each that is sorted


class Cut(NamedTuple):
    """A cut and its score. The least is the best: ties go to the lowest feature and threshold."""

    score: float = np.inf
    feature: int = -1
    threshold: float = 0.0


class Window(NamedTuple):
    """The rows of some whole bins, sorted."""

    rows: Array
    codes: Array
    values: Array


class Scan(ABC):
    """A scoring of one node's cuts. It takes the features a block at a time."""

    node: BinnedNode
    width: int  # entries of the table for each bin
    work: float  # for each row and feature

    @abstractmethod
    def bound(self, features: range, best: float) -> tuple[Array, Array]:
        """Return, by feature and bin, a lower bound on its cuts' scores, and its last cut's score.

        Both are infinite for a bin with no cut. They may also be where they would exceed `best`.
        """

    @abstractmethod
    def scan(self, feature: int, window: Window) -> tuple[float, int]:
        """Return the best score of a cut after a row of the window, and the first such row.

        The feature must be in the block that was bounded last.
        """

    def tabulate(self, loop: Callable[..., None], features: range, *arguments: Any) -> Array:
        """Return (n_features, n_bins, width) sums. The loop fills a table for each row range."""
        n, n_bins = len(self.node.rows), self.node.edges.shape[1]
        count = max(min(thread_count(), n // (16 * n_bins)), 1)
        tables = aligned_empty((count, len(features), n_bins, self.width), np.int64)
        tables.fill(0)
        work = self.work * len(features) * n / count
        in_parallel(loop, count, work, self.node, features.start, *arguments, tables)
        for table in tables[1:]:
            tables[0] += table
        return tables[0]


@inlined
def fixed_point(value: float, ceiling: float) -> int:
    return int(value if value < ceiling else ceiling)


@compiled
def _gather(node: BinnedNode, feature: int, may_win: Array) -> tuple[Array, Array, Array]:
    codes, n = node.codes[feature], len(node.rows)
    chosen, count = np.empty(n + 1, np.uint32), np.uint64(0)
    for at in range(n):
        chosen[count] = at
        count += np.uint64(may_win[codes[np.uint32(node.places[at])]])
    rows, own_codes, values = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    for at in range(count):
        rows[at], own_codes[at] = node.rows[chosen[at]], codes[node.places[chosen[at]]]
        values[at] = node.X[rows[at], feature]
    return rows, own_codes, values


def _best_inside(scan: Scan, feature: int, may_win: Array) -> Cut:
    rows, codes, values = _gather(scan.node, feature, may_win)
    order = values.argsort()
    window = Window(rows[order], codes[order], values[order])
    score, position = scan.scan(feature, window)
    return Cut(score, feature, window.values[position]) if position >= 0 else Cut()


def _best_of_block(scan: Scan, features: range, best: float) -> Cut:
    """Bound every bin, then sort and scan those that may win. A bin of one value needs no scan."""
    lower, reached = scan.bound(features, best)
    leader = int(reached.argmin())
    target = reached.flat[leader]
    # On a tie the earlier cut wins, so later bins must be able to do strictly better.
    may_win = lower < min(target, best)
    if target < best:
        may_win.flat[: leader + 1] = lower.flat[: leader + 1] <= target
    edges, found = scan.node.edges[features.start : features.stop], [Cut()]
    in_block, codes = np.nonzero(may_win[:, :-1])
    is_single = np.nextafter(edges[in_block, codes], np.inf) == edges[in_block, codes + 1]
    in_block, codes = in_block[is_single], codes[is_single]
    may_win[in_block, codes] = False
    if (in_block * edges.shape[1] + codes == leader).any():
        found.append(Cut(target, features[leader // edges.shape[1]], edges.flat[leader]))
    features_left = np.flatnonzero(may_win.any(axis=1))

    def refine(start: int, stop: int) -> None:
        for at in features_left[start:stop]:
            found.append(_best_inside(scan, features[at], may_win[at]))

    share = np.count_nonzero(may_win) / (max(len(features_left), 1) * edges.shape[1])
    in_parallel(refine, len(features_left), len(scan.node.rows) * (GATHER_WORK + SORT_WORK * share))
    return min(found)


def best_cut(scan: Scan) -> Cut:
    n_features, n_bins = scan.node.edges.shape
    step, best = max(TABLE_ENTRIES // (n_bins * scan.width), 1), Cut()
    for first in range(0, n_features, step):
        features = range(first, min(first + step, n_features))
        best = min(best, _best_of_block(scan, features, best.score))
    return best


def as_cuts(found: Iterable[Cut]) -> Cuts:
    scores, features, thresholds = map(np.array, zip(*found, strict=True))
    return Cuts(features, thresholds, scores)
