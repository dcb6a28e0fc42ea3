"""The GPU's side of binned/pruning.py. It takes many nodes at once, to fill the device."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import cupy
import numpy as np

from gpuclust.backends.binned.pruning import Bins, Scan
from gpuclust.backends.cuda.launcher import WARP, launch, warps
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.columns import BinnedColumns
from gpuclust.backends.cuda.trees.stretches import Stretches, warp_stretches
from gpuclust.backends.layout import Array, Cuts

SORT_BYTES = 64  # for each row of a window, with the sort's own scratch
MOST_FEATURES = 2**15  # at once, which keeps them within the second dimension of a grid


class Window(NamedTuple):
    """The rows of some bins, sorted by bin and value. Each bin is one range of the stretches."""

    stretches: Stretches
    places: Array  # (n_ranges,) int64: each bin's flat index in the table
    positions: Array  # the rows' positions among the members
    values: Array


class DeviceScan(Scan):
    """Scans the nodes between `offsets`. Its table has `width` sums for a bin, the last a count."""

    xp, to_host = cupy, staticmethod(cupy.asnumpy)
    features: range  # the block that was bounded last
    table: Array  # (n_nodes, len(features), n_bins, width)
    least_span = WARP  # of a window's stretches

    def __init__(self, columns: BinnedColumns, offsets: np.ndarray, width: int) -> None:
        self.columns, self.offsets, self.edges = columns, offsets, columns.edges
        self.n_nodes, self.n_bins, self.width = len(offsets) - 1, columns.edges.shape[1], width
        room = columns.scratch // (table_bytes(self.n_bins, width) * self.n_nodes)
        self.features_at_once = min(max(room, 1), MOST_FEATURES)

    @abstractmethod
    def fill_table(self) -> None:
        """Add the sums by bin to the table, which holds zeros."""

    @abstractmethod
    def bound_table(self, lower: Array, reached: Array) -> None:
        """Fill the two results of `bound` from the table."""

    @abstractmethod
    def scan_window(self, window: Window, best: Array) -> None:
        """Fill `best`, (n_stretches, 2), with the threshold and score of each one's best cut."""

    def sums(self, features: range) -> Array:
        shape = self.n_nodes, len(features), self.n_bins, self.width
        self.features, self.table = features, cupy.zeros(shape, np.int64)
        self.fill_table()
        return self.table

    def bound(self, features: range, best: np.ndarray) -> tuple[Array, Array]:
        shape = self.sums(features).shape[:3]
        lower, reached = cupy.empty(shape), cupy.empty(shape)
        self.bound_table(lower, reached)
        return lower, reached

    def scan(self, bins: Bins) -> Iterator[tuple[np.ndarray, Cuts]]:
        slots = bins.features - self.features.start
        flat = (bins.nodes * len(self.features) + slots) * self.n_bins + bins.codes
        places = upload(flat)
        counts = cupy.asnumpy(self.table.reshape(-1, self.width)[:, -1].take(places))
        # Loose bounds can leave more rows than there is room to sort at once.
        turns = (counts.cumsum() - 1) // max(self.columns.scratch // SORT_BYTES, 1)
        firsts = np.flatnonzero(np.diff(turns, prepend=-1))
        for part in map(slice, firsts, [*firsts[1:], None]):
            own = bins.chosen(part)
            window = self._window(own, places[part], counts[part])
            best = cupy.empty((window.stretches.count, 2))
            self.scan_window(window, best)
            thresholds, scores = cupy.asnumpy(best).T
            # Only the stretches that reach their bin's least score are worth comparing.
            first = window.stretches.first
            owners = np.repeat(np.arange(len(own.codes)), np.diff(first))
            is_best = scores == np.minimum.reduceat(scores, first[:-1])[owners]
            nodes, features, _ = own.chosen(owners[is_best])
            yield nodes, Cuts(features, thresholds[is_best], scores[is_best])

    def _window(self, bins: Bins, places: Array, counts: np.ndarray) -> Window:
        """Gather and sort these bins' rows, in one pass over a node for each of its features."""
        columns, ends = self.columns, counts.cumsum()
        is_new = np.diff(bins.nodes * len(self.edges) + bins.features, prepend=-1) > 0
        nodes, features, _ = bins.chosen(is_new)
        numbers = np.full((len(nodes), self.n_bins), -1, np.int32)
        numbers[is_new.cumsum() - 1, bins.codes] = np.arange(len(counts))
        work, size = warp_stretches(self.offsets[nodes], self.offsets[nodes + 1]), int(ends[-1])
        is_packed = columns.X.dtype == np.float32
        positions, values = cupy.empty(size, np.int32), cupy.empty(size)
        keys, segments = cupy.empty(size, np.uint64), cupy.empty(0 if is_packed else size, np.int32)
        launch(
            "gather_window",
            warps(work.count),
            *(*work.arguments, columns.members, columns.codes, columns.X, *columns.X.shape),
            *(upload(features, np.int32), upload(numbers), self.n_bins),
            *(cupy.zeros(1, np.int32), positions, values, keys, segments),
        )
        order = cupy.argsort(keys) if is_packed else order_in_segments(keys, segments)
        stretches = warp_stretches(ends - counts, ends, self.least_span)
        return Window(stretches, places, positions.take(order), values.take(order))


def table_bytes(n_bins: int, width: int) -> int:
    """Count the bytes that one feature of one node takes: its sums, and two scores for a bin."""
    return 8 * n_bins * (width + 2)


def order_in_segments(keys: Array, segments: Array) -> Array:
    """Return the order that sorts by segment, and each segment by key."""
    order = cupy.argsort(keys)
    return order.take(cupy.argsort(segments.take(order), kind="stable"))
