"""Nearest clusters: each block of queries walks the tree of boxes together."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.boxes import BoxTree, build_boxes, may_reach, within
from gpuclust.backends.cpu.linkage.cluster_matrix import (
    Scratch,
    block_distances,
    low_bits,
    scratch_for,
)
from gpuclust.backends.cpu.tiles import STRIP, distance_strip, plain
from gpuclust.backends.jit import allocating, compiled, inlined, subroutine
from gpuclust.backends.layout import N_NEIGHBORS, Array, Link, Measure
from gpuclust.backends.threads import interruptibly
from gpuclust.backends.tiled.layout import TILE, Blocks, Search


class _Lanes(NamedTuple):
    """One block of queries, a lane each."""

    positions: Array
    homes: Array
    tags: Array
    scalars: Array
    limits: Array  # the last value on each neighbour list
    values: Array
    keys: Array  # target index XOR position


@inlined
def _offer(lanes: _Lanes, query: int, value: float, target: int) -> None:
    simd.insert(
        lanes.values, lanes.keys, query * N_NEIGHBORS, value, target ^ lanes.positions[query]
    )


@inlined
def _visit_points(
    targets: Blocks,
    block: int,
    wanted: int,
    search: Search,
    measure: Measure,
    lanes: _Lanes,
    scratch: Scratch,
) -> int:
    first = targets.first_cluster[block]
    present = low_bits(targets.first_cluster[block + 1] - first)
    strip, picks = scratch.strip, scratch.picks
    count = 0
    while wanted:
        picks[count] = simd.lowest_bit(wanted)
        wanted &= wanted - 1
        count += 1
    for at in range(count):
        row, query = at % STRIP, picks[at]
        if row == 0:
            distance_strip(measure, scratch.rows, picks[at:], targets.panels[block], strip)
        limit = simd.broadcast(lanes.limits, query)
        hits = 0
        for lane in range(0, TILE, simd.width(strip)):
            both = simd.broadcast(lanes.scalars, query) + simd.load(search.scalars, first + lane)
            values = simd.load(strip, row * TILE + lane)
            hits |= within(measure.link, values, both, limit, strip) << lane
        if hits:
            hits &= present & simd.differing(search.tags, first, lanes.tags[query])
            while hits:
                lane = simd.lowest_bit(hits)
                hits &= hits - 1
                value, scalar = (
                    strip[row, lane],
                    lanes.scalars[query] + search.scalars[first + lane],
                )
                value = value / scalar if measure.link == Link.WARD else value + scalar
                _offer(lanes, query, value, first + lane)
            lanes.limits[query] = lanes.values[query, N_NEIGHBORS - 1]
    return count * TILE


@subroutine
def _visit(
    queries: Blocks,
    query_block: int,
    wanted: int,
    targets: Blocks,
    block: int,
    search: Search,
    measure: Measure,
    lanes: _Lanes,
    scratch: Scratch,
) -> int:
    """Offer a block's clusters to the queries whose bits are set. Returns the pairs computed."""
    if measure.link == Link.ADDITIVE or measure.link == Link.WARD:
        return _visit_points(targets, block, wanted, search, measure, lanes, scratch)
    pairs = block_distances(queries, query_block, wanted, targets, block, measure, scratch)
    first = targets.first_cluster[block]
    while wanted:
        query = simd.lowest_bit(wanted)
        wanted &= wanted - 1
        for target in range(first, targets.first_cluster[block + 1]):
            value = scratch.totals[query, target - first]
            if value <= lanes.limits[query] and search.tags[target] != lanes.tags[query]:
                _offer(lanes, query, value, target)
        lanes.limits[query] = lanes.values[query, N_NEIGHBORS - 1]
    return pairs


@allocating
def _lanes_for(search: Search, first: int, count: int, values: Array, keys: Array) -> _Lanes:
    integers = np.zeros((2, TILE), np.int32)
    floats = np.zeros((2, TILE), values.dtype)
    positions = search.positions[first:]
    lanes = _Lanes(positions, integers[0], integers[1], floats[0], floats[1], values, keys)
    for query in range(count):
        lanes.homes[query] = search.homes[first + query]
        lanes.tags[query] = search.tags[positions[query]]
        lanes.scalars[query] = search.scalars[positions[query]]
        lanes.limits[query] = search.cutoffs[first + query]
        for rank in range(N_NEIGHBORS):
            values[query, rank] = lanes.limits[query]
            keys[query, rank] = ~positions[query]
    return lanes


@compiled
def _nearest_clusters(
    start: int,
    stop: int,
    queries: Blocks,
    targets: Blocks,
    search: Search,
    measure: Measure,
    tree: BoxTree,
    values: Array,
    indices: Array,
    pairs: Array,
    halt: Array,
) -> None:
    n_leaves, n_blocks = len(tree.tags) // 2, len(targets.anchors)
    stack = np.empty((64, 3), np.int64)  # node, the blocks that it spans, the queries that reach it
    for block in range(start, stop):
        first = queries.first_cluster[block]
        count = queries.first_cluster[block + 1] - first
        scratch = scratch_for(queries, block, halt)
        lanes = _lanes_for(search, first, count, values[first:], indices[first:])

        # Its own block gives each query a tight limit to start from.
        waiting = low_bits(count)
        while waiting:
            home = np.int64(lanes.homes[simd.lowest_bit(waiting)])
            away = simd.differing(lanes.homes, 0, home)
            wanted = waiting & ~away & simd.differing(lanes.tags, 0, tree.tags[n_leaves + home])
            waiting &= away
            if wanted:
                pairs[block] += _visit(
                    queries, block, wanted, targets, int(home), search, measure, lanes, scratch
                )

        stack[0, 0], stack[0, 1], stack[0, 2] = 1, n_leaves, low_bits(count)
        depth = 1
        while depth:
            depth -= 1
            node, span, wanted = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            begin = node * span - n_leaves
            if begin >= n_blocks:
                continue
            wanted &= simd.differing(lanes.tags, 0, tree.tags[node])
            if span == 1:
                wanted &= simd.differing(lanes.homes, 0, begin)
            if wanted:
                anchors = queries.anchors[block]
                wanted &= may_reach(tree, node, anchors, lanes.scalars, lanes.limits, measure)
            if wanted and span == 1:
                pairs[block] += _visit(
                    queries, block, wanted, targets, begin, search, measure, lanes, scratch
                )
            elif wanted:
                nearer = 2 * node + (lanes.homes[count // 2] >= begin + span // 2)
                for child in (nearer ^ 1, nearer):
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, span // 2, wanted
                    depth += 1

        for query in range(count):
            for rank in range(N_NEIGHBORS):
                lanes.keys[query, rank] ^= lanes.positions[query]


def nearest_clusters(
    queries: Blocks, targets: Blocks, search: Search, measure: Measure
) -> tuple[Array, Array, int]:
    measure = plain(measure)
    values = np.empty((len(search.positions), N_NEIGHBORS), targets.panels.dtype)
    indices = np.empty(values.shape, np.int32)
    pairs = np.zeros(len(queries.anchors), np.int64)
    tree = build_boxes(targets, search, measure.link)
    arguments = (queries, targets, search, measure, tree, values, indices, pairs)
    work = TILE * targets.panels.size / 8 * len(queries.panels) / len(pairs)
    interruptibly(_nearest_clusters, len(pairs), work, *arguments)
    return values, indices, int(pairs.sum())
