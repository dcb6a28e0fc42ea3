"""Sums and extremes of distances by pair of clusters.

A panel of rows meets each earlier row in turn, so a cluster's totals build up in the vector lanes.
The lanes are folded once for each cluster, into a result for each piece: the part of a cluster that
lies in one panel.
"""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.center_distances import load_panel
from gpuclust.backends.cpu.tiles import STRIP, distance_strip, plain
from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import Array, Measure, Totals, clusters_of
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.layout import TILE


@inlined
def _add_row(strip: Array, at: int, root: bool, skipped: int, lanes: Array) -> None:
    """Add a row of the strip to the sums, largest, least and squares, but for the first lanes."""
    for lane in range(0, TILE, simd.width(lanes)):
        values = simd.load(strip, at * TILE + lane)
        values = rivals = simd.root(values) if root else values
        if skipped > 0:
            numbers, bound = simd.load(lanes, 4 * TILE + lane), simd.filled(lanes, skipped)
            values = simd.where_less(numbers, bound, simd.filled(lanes, 0), values)
            rivals = simd.where_less(numbers, bound, simd.filled(lanes, np.inf), rivals)
        simd.store(lanes, lane, simd.load(lanes, lane) + values)
        simd.store(lanes, TILE + lane, simd.greater(simd.load(lanes, TILE + lane), values))
        simd.store(lanes, 2 * TILE + lane, simd.lesser(simd.load(lanes, 2 * TILE + lane), rivals))
        squares = simd.multiply_add(values, values, simd.load(lanes, 3 * TILE + lane))
        simd.store(lanes, 3 * TILE + lane, squares)


@compiled
def _total_pieces(
    start: int,
    stop: int,
    points: Array,
    offsets: Array,
    pieces: Array,
    owners: Array,
    measure: Measure,
    root: bool,
    out: Totals,
) -> None:
    panel, strip = np.zeros((points.shape[1] + 1, TILE)), np.empty((STRIP, TILE))
    lanes, picks = np.empty((5, TILE)), np.empty(STRIP, np.int64)
    lanes[4] = np.arange(TILE)
    n_panels = -(-(pieces[-1] - pieces[0]) // TILE)
    for task in range(start, stop):
        # The longest rows of the triangle go first, so that the threads finish together.
        first = pieces[0] + (n_panels - 1 - task) * TILE
        last = first + load_panel(points, first, panel)
        begin, end = np.searchsorted(pieces, first), np.searchsorted(pieces, last)
        for cluster in range(owners[end - 1] + 1):
            lanes[:4] = 0
            lanes[2] = np.inf
            for row in range(offsets[cluster], min(offsets[cluster + 1], last)):
                if row % STRIP == 0:
                    for at in range(STRIP):
                        picks[at] = min(row + at, last - 1)
                    distance_strip(measure, points, picks, panel, strip)
                _add_row(strip, row % STRIP, root, row + 1 - first, lanes)
            for piece in range(begin, end):
                total, largest, least, squares = 0.0, 0.0, np.inf, 0.0
                for lane in range(pieces[piece] - first, pieces[piece + 1] - first):
                    total, squares = total + lanes[0, lane], squares + lanes[3, lane]
                    largest, least = max(largest, lanes[1, lane]), min(least, lanes[2, lane])
                out.sums[piece, cluster], out.largest[piece, cluster] = total, largest
                out.least[piece, cluster], out.squares[piece, cluster] = least, squares


@compiled
def _fold_pieces(out: Totals, owners: Array) -> None:
    """Combine the pieces of each cluster, in place, into the first rows."""
    for piece in range(1, len(owners)):
        row = owners[piece] - owners[0]
        if owners[piece] != owners[piece - 1]:
            if row != piece:
                for column in range(out.sums.shape[1]):
                    out.sums[row, column] = out.sums[piece, column]
                    out.squares[row, column] = out.squares[piece, column]
                    out.largest[row, column] = out.largest[piece, column]
                    out.least[row, column] = out.least[piece, column]
            continue
        for column in range(owners[piece] + 1):
            out.sums[row, column] += out.sums[piece, column]
            out.squares[row, column] += out.squares[piece, column]
            out.largest[row, column] = max(out.largest[row, column], out.largest[piece, column])
            out.least[row, column] = min(out.least[row, column], out.least[piece, column])


def cluster_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    clusters = clusters_of(offsets, rows)
    panels = np.append(np.arange(rows.start, rows.stop, TILE), rows.stop)
    pieces = np.union1d(panels, offsets[clusters.start + 1 : clusters.stop])
    owners = np.searchsorted(offsets, pieces[:-1], side="right") - 1
    shape = len(owners), clusters.stop
    out = Totals(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.full(shape, np.inf))
    work = TILE * rows.stop * (points.shape[1] + 8) / 4
    arguments = points[: rows.stop], offsets, pieces, owners, plain(measure), root, out
    in_parallel(_total_pieces, len(panels) - 1, work, *arguments)
    _fold_pieces(out, owners)
    return Totals(*(values[: len(clusters)] for values in out))


@compiled
def _row_totals(
    start: int,
    stop: int,
    points: Array,
    own: Array,
    offsets: Array,
    measure: Measure,
    root: bool,
    out: Totals,
) -> None:
    panel, strip = np.zeros((points.shape[1] + 1, TILE)), np.empty((STRIP, TILE))
    lanes, picks = np.empty((5, TILE)), np.empty(STRIP, np.int64)
    for first in range(start * TILE, stop * TILE, TILE):
        count = load_panel(own, first, panel)
        for cluster in range(len(offsets) - 1):
            lanes[:4] = 0
            lanes[2] = np.inf
            for row in range(offsets[cluster], offsets[cluster + 1]):
                if row % STRIP == 0:
                    for at in range(STRIP):
                        picks[at] = min(row + at, offsets[-1] - 1)
                    distance_strip(measure, points, picks, panel, strip)
                _add_row(strip, row % STRIP, root, 0, lanes)
            for lane in range(count):
                at = first + lane
                out.sums[cluster, at], out.largest[cluster, at] = lanes[0, lane], lanes[1, lane]
                out.least[cluster, at], out.squares[cluster, at] = lanes[2, lane], lanes[3, lane]


def row_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    out = Totals(*np.empty((4, len(offsets) - 1, len(rows))))
    work = TILE * offsets[-1] * (points.shape[1] + 8) / 4
    arguments = points, points[rows.start : rows.stop], offsets, plain(measure), root, out
    in_parallel(_row_totals, -(-len(rows) // TILE), work, *arguments)
    return Totals(*(values.T for values in out))
