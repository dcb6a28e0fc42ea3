"""The CPU's side of binned/pruning.py. It takes one node at a time, so its sums stay in a cache."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.binned.pruning import Bins, Scan
from gpuclust.backends.cpu.tiles import aligned_empty
from gpuclust.backends.cpu.trees.columns import BinnedNode
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Cuts
from gpuclust.backends.threads import TASK_WORK, in_parallel, thread_count

TABLE_ENTRIES = 2**17  # for a block of features; that is about the size of a core's cache
GATHER_WORK, SORT_WORK = 2, 400  # for each row that is passed over, and each that is sorted


class Window(NamedTuple):
    """The rows of some whole bins of one feature, sorted."""

    rows: Array
    codes: Array
    values: Array


class NodeScan(Scan):
    """Scans one node. Its table has `width` sums for a bin, at a cost of `work` for each entry."""

    xp, to_host, n_nodes = np, staticmethod(np.asarray), 1

    def __init__(self, node: BinnedNode, width: int, work: float) -> None:
        self.node, self.edges, self.width, self.work = node, node.edges, width, work
        self.features_at_once = max(TABLE_ENTRIES // (node.edges.shape[1] * width), 1)

    @abstractmethod
    def scan_window(self, feature: int, window: Window) -> tuple[float, int]:
        """Return the best score of a cut after a row of the window, and the first such row."""

    def tabulate(
        self,
        loop: Callable[..., None],
        features: range,
        *arguments: Any,
        node: BinnedNode | None = None,
    ) -> Array:
        """Return (n_features, n_bins, width) sums. The loop fills a table for each row range."""
        node = node or self.node
        n, n_bins = len(node.rows), node.edges.shape[1]
        work = self.work * len(features) * n
        count = max(min(thread_count(), work // max(64 * len(features) * n_bins, TASK_WORK)), 1)
        tables = aligned_empty((int(count), len(features), n_bins, self.width), np.int64)
        tables.fill(0)
        in_parallel(loop, len(tables), work / count, node, features.start, *arguments, tables)
        for table in tables[1:]:
            tables[0] += table
        return tables[0]

    def scan(self, bins: Bins) -> Iterable[tuple[np.ndarray, Cuts]]:
        features = np.flatnonzero(np.bincount(bins.features))
        is_chosen = np.zeros((len(features), self.edges.shape[1]), bool)
        is_chosen[features.searchsorted(bins.features), bins.codes] = True
        found = Cuts(features, np.zeros(len(features)), np.empty(len(features)))

        def scan_features(start: int, stop: int) -> None:
            for at in range(start, stop):
                rows, codes, values = gather(self.node, features[at], is_chosen[at])
                order = values.argsort()
                window = Window(rows[order], codes[order], values[order])
                found.scores[at], position = self.scan_window(features[at], window)
                if position >= 0:
                    found.thresholds[at] = window.values[position]

        work = len(self.node.rows) * (GATHER_WORK + SORT_WORK * len(bins.codes) / is_chosen.size)
        in_parallel(scan_features, len(features), work)
        return [(np.zeros(len(features), int), found)]


@inlined
def fixed_point(value: float, ceiling: float) -> int:
    return int(value if value < ceiling else ceiling)


@compiled
def gather(node: BinnedNode, feature: int, is_chosen: Array) -> tuple[Array, Array, Array]:
    codes, n = node.codes[feature], len(node.rows)
    chosen, count = np.empty(n + 1, np.uint32), np.uint64(0)
    for at in range(n):
        chosen[count] = at
        count += np.uint64(is_chosen[codes[np.uint32(node.places[at])]])
    rows, own_codes, values = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count)
    for at in range(count):
        rows[at], own_codes[at] = node.rows[chosen[at]], codes[node.places[chosen[at]]]
        values[at] = node.X[rows[at], feature]
    return rows, own_codes, values
