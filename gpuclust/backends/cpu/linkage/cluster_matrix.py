"""Mean and greatest distances between clusters, reduced from tiles of point distances."""

from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.cluster_matrix_euclidean import euclidean_matrix
from gpuclust.backends.cpu.linkage.members import group_lanes
from gpuclust.backends.cpu.linkage.pack import pack
from gpuclust.backends.cpu.tiles import STRIP, distance_strip, plain, unpack
from gpuclust.backends.jit import allocating, compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Link, Measure, Members, Norm
from gpuclust.backends.threads import interruptibly
from gpuclust.backends.tiled.layout import TILE, Blocks


class Scratch(NamedTuple):
    """One thread's working arrays for one block of queries."""

    rows: Array  # the block's points
    picks: Array  # rows to compute
    owners: Array  # their clusters
    strip: Array
    folded: Array  # one cluster's rows, reduced to one
    totals: Array  # (TILE, TILE) float64 cluster distances
    halt: Array  # set once the results are no longer wanted


@allocating
def scratch_for(blocks: Blocks, block: int, halt: Array) -> Scratch:
    first, last = blocks.first_panel[block], blocks.first_panel[block + 1]
    dtype = blocks.panels.dtype
    rows = np.empty(((last - first) * TILE, blocks.panels.shape[1]), dtype)
    for panel in range(first, last):
        unpack(blocks.panels[panel], rows[(panel - first) * TILE :])
    return Scratch(
        rows,
        np.zeros(TILE + STRIP, np.int64),
        np.empty(TILE + 1, np.int64),
        np.empty((STRIP, TILE), dtype),
        np.zeros(TILE, dtype),
        np.empty((TILE, TILE)),
        halt,
    )


@inlined
def is_squared(measure: Measure) -> bool:
    return measure.norm == Norm.SQUARES or measure.norm == Norm.EXPANDED


@inlined
def _pick_rows(ends: Array, wanted: int, start: int, scratch: Scratch) -> int:
    """List the rows of the wanted clusters within the panel that begins at row `start`."""
    count = 0
    while wanted:
        cluster = simd.lowest_bit(wanted)
        wanted &= wanted - 1
        for row in range(ends[cluster - 1] if cluster else start, min(ends[cluster], start + TILE)):
            scratch.picks[count] = row
            scratch.owners[count] = cluster
            count += 1
    scratch.owners[count] = -1
    return count


@inlined
def _fold_row(measure: Measure, scratch: Scratch, row: int, share: float, used: int) -> None:
    folded = scratch.folded
    for lane in range(0, used, simd.width(folded)):
        values = simd.load(scratch.strip, row * TILE + lane)
        if measure.link == Link.MAX:
            values = simd.greater(values, simd.load(folded, lane))
        else:
            if is_squared(measure):
                values = simd.root(values)
            values = simd.multiply_add(values, simd.filled(folded, share), simd.load(folded, lane))
        simd.store(folded, lane, values)


@inlined
def _fold_lanes(
    link: int, folded: Array, shares: Array, ends: Array, used: int, totals: Array
) -> None:
    lane = np.uint64(0)
    for cluster in range(len(ends)):
        end = np.uint64(min(ends[cluster], used))
        total = totals[cluster]
        if link == Link.MAX:
            for at in range(lane, end):
                total = max(total, folded[at])
        else:
            for at in range(lane, end):
                total += folded[at] * shares[at]
        totals[cluster] = total
        lane = end
    for at in range(0, TILE, simd.width(folded)):
        simd.store(folded, at, simd.filled(folded, 0))


@subroutine
def block_distances(
    queries: Blocks,
    query_block: int,
    wanted: int,
    targets: Blocks,
    target_block: int,
    measure: Measure,
    scratch: Scratch,
) -> int:
    """Fill scratch.totals for the query clusters whose bits are set. Returns the pairs computed."""
    query_ends = queries.ends[queries.first_cluster[query_block] :]
    ends = targets.ends[
        targets.first_cluster[target_block] : targets.first_cluster[target_block + 1]
    ]
    remaining = wanted
    while remaining:
        scratch.totals[simd.lowest_bit(remaining), : len(ends)] = 0
        remaining &= remaining - 1
    pairs = 0
    for start in range(0, len(scratch.rows), TILE):
        if simd.is_set(scratch.halt):
            break
        count = _pick_rows(query_ends, wanted, start, scratch)
        query_shares = queries.shares[queries.first_panel[query_block] + start // TILE]
        for done in range(0, ends[-1], TILE):
            panel = targets.first_panel[target_block] + done // TILE
            used = min(TILE, ends[-1] - done)
            pairs += count * TILE
            for at in range(count):
                if at % STRIP == 0:
                    picks = scratch.picks[at:]
                    distance_strip(
                        measure, scratch.rows, picks, targets.panels[panel], scratch.strip
                    )
                share = query_shares[scratch.picks[at] - start]
                _fold_row(measure, scratch, at % STRIP, share, used)
                if scratch.owners[at + 1] != scratch.owners[at]:
                    totals = scratch.totals[scratch.owners[at]]
                    _fold_lanes(
                        measure.link, scratch.folded, targets.shares[panel], ends, used, totals
                    )
    return pairs


@inlined
def low_bits(count: int) -> int:
    return -1 if count == TILE else (1 << count) - 1


@compiled
def _cluster_matrix(
    start: int, stop: int, clusters: Blocks, measure: Measure, out: Array, halt: Array
) -> None:
    first = clusters.first_cluster
    for task in range(start, stop):
        # The longest rows of the triangle go first, so that the threads finish together.
        block = len(first) - 2 - task
        scratch = scratch_for(clusters, block, halt)
        count = first[block + 1] - first[block]
        for other in range(block + 1 if count > 1 else block):
            block_distances(clusters, block, low_bits(count), clusters, other, measure, scratch)
            for a in range(first[block], first[block + 1]):
                for b in range(first[other], min(first[other + 1], a)):
                    out[a, b] = out[b, a] = scratch.totals[a - first[block], b - first[other]]


def cluster_matrix(
    points: Array, members: Members, clusters: Array, measure: Measure, dtype: Any
) -> Array:
    if measure.norm == Norm.SQUARES:
        return euclidean_matrix(points, members, clusters, measure.link, dtype)
    lanes = group_lanes(members, clusters)
    panels = pack(points, lanes.rows, np.zeros(points.shape[1]), dtype)
    blocks = Blocks(panels, lanes.shares.reshape(-1, TILE).astype(dtype), *lanes[:3], panels)
    out, n_blocks = np.zeros((len(clusters), len(clusters))), len(lanes.first_panel) - 1
    work = TILE * panels.size * len(panels) / n_blocks
    interruptibly(_cluster_matrix, n_blocks, work, blocks, plain(measure), out)
    return out
