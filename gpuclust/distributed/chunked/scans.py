"""Find the best cut of each node exactly, from sums that add up across the chunks.

As in binned/pruning.py, the sums by bin rule out most bins. For the rest, each chunk sends the sums
for each distinct value. A bin with too many rows for that is first cut into subranges, which are
bounded as the bins were. So the client's memory does not grow with the rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.binned.edges import count_quantiles
from gpuclust.backends.layout import Array, Cuts, Terms
from gpuclust.distributed.chunked.arrays import folded
from gpuclust.distributed.chunked.columns import ChunkedColumns, Segments
from gpuclust.distributed.chunked.value_ranges import shifts_for, subranges_of

TABLE_ENTRIES = 2**22  # the most sums by bin that a chunk sends in one pass
WINDOW_ENTRIES = 2**18  # about the most sums by value or subrange that the client gets in one pass
N_SUBRANGES = 256


class Ranges(NamedTuple):
    """Ranges of one feature's values in one node: bins, or subranges of them."""

    nodes: np.ndarray
    features: np.ndarray
    codes: np.ndarray  # the bin that each is in
    low: np.ndarray
    high: np.ndarray  # inclusive
    n_rows: np.ndarray  # for a whole bin, an estimate
    before: np.ndarray  # (n, width): the sums of the node's rows below the range
    sums: np.ndarray  # (n, width)
    lower: np.ndarray  # a bound on the scores of its cuts

    def chosen(self, index: Any) -> "Ranges":
        return Ranges(*(field[index] for field in self))


class _Tally(NamedTuple):
    """Sums of rows by subrange. Before they are added up, each row is an entry."""

    owners: np.ndarray  # the index of the range
    subranges: np.ndarray
    low: np.ndarray
    high: np.ndarray
    n_rows: np.ndarray
    sums: np.ndarray


class ChunkedScan(ABC):
    """One kind of scan. `table` and `vectors` run on a chunk, and are given `arguments` last."""

    # table(backend, node, its columns, features): sums by bin, and maybe more, as a tuple of arrays
    table: Callable[..., tuple[Any, ...]]
    # vectors(backend, node, feature, rows, values): what each row adds to the sums, (n_rows, width)
    vectors: Callable[..., np.ndarray]
    arguments: tuple[Any, ...]
    width: int

    def __init__(self, columns: ChunkedColumns) -> None:
        self.columns = columns

    @abstractmethod
    def completed(self, node: int, features: range, table: np.ndarray, *more: Any) -> np.ndarray:
        """Take the sums of all the chunks, and return them as (len(features), n_bins, width)."""

    @abstractmethod
    def bound(self, node: int, ranges: Ranges, best: float) -> tuple[np.ndarray, np.ndarray]:
        """Return a lower bound on the scores of each range's cuts, and the score of its last cut.

        Both may be infinite where they exceed `best`.
        """


def best_cuts(scan: ChunkedScan, nodes: np.ndarray) -> Cuts:
    """Find the best cuts of these nodes. The columns' other nodes get none."""
    n_nodes, (n_features, n_bins) = len(scan.columns.node_centers), scan.columns.edges.shape
    best = Cuts(np.full(n_nodes, -1), np.zeros(n_nodes), np.full(n_nodes, np.inf))
    at_once = max(TABLE_ENTRIES // (n_bins * scan.width), 1)
    batches = [range(at, min(at + at_once, n_features)) for at in range(0, n_features, at_once)]
    jobs = [(int(node), batch) for batch in batches for node in nodes]
    step = max(at_once // n_features, 1)
    for first in range(0, len(jobs), step):
        live = _joined(
            [_judged(scan, own, best) for own in _bins(scan, jobs[first : first + step])]
        )
        while len(live.nodes):
            turn, shifts = _next_turn(live, scan.width)
            waiting = live.chosen(np.delete(np.arange(len(live.nodes)), turn))
            finer = _judged(scan, _subranges(scan, live.chosen(turn), shifts), best)
            live = _joined([finer, waiting.chosen(_may_win(waiting, best))])
    return best


def _joined(tuples: list[Any]) -> Any:
    return type(tuples[0])(*map(np.concatenate, zip(*tuples, strict=True)))


def _judged(scan: ChunkedScan, ranges: Ranges, best: Cuts) -> Ranges:
    """Update `best` from ranges that are in order, and return those that may hold a better cut."""
    for node in np.unique(ranges.nodes):
        own = slice(*ranges.nodes.searchsorted(np.array([node, node + 1])))
        ranges.lower[own], reached = scan.bound(node, ranges.chosen(own), best.scores[node])
        at = int(reached.argmin())
        # A whole bin's `high` is no row's value, but its last subrange will replace this cut.
        cut = reached[at], ranges.features[own][at], ranges.high[own][at]
        if cut[0] < np.inf and cut < (
            best.scores[node],
            best.features[node],
            best.thresholds[node],
        ):
            best.scores[node], best.features[node], best.thresholds[node] = cut
    return ranges.chosen((ranges.low < ranges.high) & _may_win(ranges, best))


def _may_win(ranges: Ranges, best: Cuts) -> np.ndarray:
    """Tell which ranges may beat `best`. Ties go to the lowest feature, then threshold."""
    features, thresholds, scores = (field[ranges.nodes] for field in best)
    is_earlier = np.where(
        ranges.features == features, ranges.low <= thresholds, ranges.features < features
    )
    return (ranges.lower < scores) | ((ranges.lower == scores) & is_earlier & (scores < np.inf))


def _bins(scan: ChunkedScan, jobs: list[tuple[int, range]]) -> Iterator[Ranges]:
    """Sum the rows of all the chunks by bin, for some batches of features of some nodes."""
    columns = scan.columns
    among = columns.sizes[:, [node for node, _ in jobs]].sum(axis=1)
    among[0] += not among.any()  # Even with no rows, a node has its centres.
    own = partial(_tables, scan.table, jobs)
    tables = folded(_added, own, columns.segments, *scan.arguments, among=among)
    n_rows = len(columns.segments)
    per_bin = n_rows // count_quantiles(n_rows, len(columns.centers)) + 1
    for (node, batch), found in zip(jobs, tables, strict=True):
        sums, low = scan.completed(node, batch, *found), columns.edges[batch]
        high = np.nextafter(np.pad(low[:, 1:], ((0, 0), (0, 1)), constant_values=np.inf), -np.inf)
        slots, codes = np.nonzero(sums.any(axis=2))
        yield Ranges(
            np.full(len(slots), node),
            batch.start + slots,
            codes,
            low[slots, codes],
            high[slots, codes],
            np.full(len(slots), min(per_bin, columns.sizes[:, node].sum())),
            (sums.cumsum(axis=1) - sums)[slots, codes],
            sums[slots, codes],
            np.empty(len(slots)),
        )


def _tables(
    table: Any, jobs: list[tuple[int, range]], backend: Backend, segments: Segments, *arguments: Any
) -> list[tuple[Any, ...]]:
    return [table(backend, node, segments.of(node), batch, *arguments) for node, batch in jobs]


def _added(totals: list[tuple[Any, ...]], more: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    return [tuple(map(np.add, *pair)) for pair in zip(totals, more, strict=True)]


def _next_turn(live: Ranges, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Choose the ranges to look into next, in order, and for each the shift of its subranges."""
    room = max(WINDOW_ENTRIES // width, N_SUBRANGES)
    is_whole = (live.n_rows <= N_SUBRANGES) | (live.n_rows.sum() <= room)
    # The small ranges go first, since they leave nothing more to do. Then the most promising do.
    order = np.lexsort((live.lower, ~is_whole))
    turn = order[np.where(is_whole, live.n_rows, N_SUBRANGES)[order].cumsum() <= room]
    turn = turn[np.lexsort((live.low[turn], live.features[turn], live.nodes[turn]))]
    return turn, np.where(
        is_whole[turn], 0, shifts_for(live.low[turn], live.high[turn], N_SUBRANGES)
    )


def _subranges(scan: ChunkedScan, ranges: Ranges, shifts: np.ndarray) -> Ranges:
    """Cut each range into subranges, and sum the rows of all the chunks by subrange."""
    columns, n_bins = scan.columns, scan.columns.edges.shape[1]
    n_centers = list(map(len, columns.node_centers))
    asked = partial(_own_subranges, scan.vectors, *ranges[:5], shifts, n_centers, n_bins)
    among = columns.sizes[:, np.unique(ranges.nodes)].any(axis=1)
    found = folded(_merged, asked, columns.segments, *scan.arguments, among=among)
    owners, _, low, high, n_rows, sums = found
    before = sums.cumsum(axis=0) - sums
    before += ranges.before[owners] - before[owners.searchsorted(owners)]
    nodes, features, codes = (field[owners] for field in ranges[:3])
    return Ranges(nodes, features, codes, low, high, n_rows, before, sums, np.empty(len(owners)))


def _own_subranges(
    vectors: Any,
    nodes: np.ndarray,
    features: np.ndarray,
    codes: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    shifts: np.ndarray,
    n_centers: list[int],
    n_bins: int,
    backend: Backend,
    segments: Segments,
    *arguments: Any,
) -> _Tally:
    """Sum one chunk's rows by subrange. The ranges are in order."""
    found, firsts = [], np.flatnonzero(np.diff(nodes, prepend=-1) | np.diff(features, prepend=-1))
    for first, end in pairwise([*firsts, len(nodes)]):
        node, feature, is_chosen = int(nodes[first]), int(features[first]), np.zeros(n_bins, bool)
        is_chosen[codes[first:end]] = True
        rows, values = backend.rows_in_bins(segments.of(node), n_centers[node], feature, is_chosen)
        owners = first + np.maximum(low[first:end].searchsorted(values, side="right") - 1, 0)
        inside = np.flatnonzero((low[owners] <= values) & (values <= high[owners]))
        rows, values, owners = rows.take(backend.asarray(inside)), values[inside], owners[inside]
        subranges = subranges_of(values, low[owners], shifts[owners])
        sums = vectors(backend, node, feature, rows, values, *arguments)
        found.append(_summed(_Tally(owners, subranges, values, values, np.ones_like(owners), sums)))
    return _joined(found)


def _merged(*tallies: _Tally) -> _Tally:
    return _summed(_joined(list(tallies)))


def _summed(tally: _Tally) -> _Tally:
    """Put the entries in order, and add up those of the same subrange."""
    order = tally.low.argsort()  # A range's subranges are in the order of their values.
    order = order[
        tally.owners[order]
        .astype(np.min_scalar_type(tally.owners.max(initial=0)))
        .argsort(kind="stable")
    ]
    owners, subranges, *rest = (field[order] for field in tally)
    is_first = np.ones(len(order), bool)
    is_first[1:] = (owners[1:] != owners[:-1]) | (subranges[1:] != subranges[:-1])
    firsts, folds = np.flatnonzero(is_first), (np.minimum, np.maximum, np.add, np.add)
    totals = (fold.reduceat(field, firsts) for fold, field in zip(folds, rest, strict=True))
    return _Tally(owners[firsts], subranges[firsts], *totals)


def entries_of(backend: Backend, by_row: Array, rows: Array) -> np.ndarray:
    """Copy these rows' entries to the host. One entry may stand for all, as in equal_weights."""
    if len(by_row) == 1:
        return backend.to_host(by_row).repeat(len(rows), axis=0)
    return backend.to_host(by_row.take(rows, axis=0))


def terms_of(backend: Backend, terms: Terms, rows: Array) -> Terms:
    """Copy the terms of these rows alone to the host."""
    values, weights = (entries_of(backend, each, rows) for each in terms[:2])
    return Terms(values, weights, *map(backend.to_host, terms[2:]))
