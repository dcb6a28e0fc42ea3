"""The matrix of mean or largest Euclidean distances between clusters, folded in vector registers.

The clusters lie in stacks, as in the integer filter, and all the later ones stream past each stack.
Where few points are close together, squared distances come from |x|^2 + |y|^2 - 2 x.y, at half the
arithmetic. The pairs for which that cancels too much are then computed again, one by one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.stacks import layers_of, points_in_order
from gpuclust.backends.cpu.pair_distances import pair_distances
from gpuclust.backends.cpu.tiles import (
    FLOAT32_CHUNK,
    STRIP,
    add_product,
    add_square,
    plain,
    point_distance,
)
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Link, Measure, Members, Norm
from gpuclust.backends.threads import in_parallel, interruptibly
from gpuclust.backends.tiled.stacks import Stacks, stack_up

MOST_LAYERS = 16
# A float32 sum takes this many layers or points, and is then carried on in float64.
LONGEST_SUM = 16
CHUNK_BYTES = 2**17  # of the layers that each strip of points meets; they stay in a core's cache
MIRROR_SIZE = 128
EXPAND_FROM_FEATURES, EXPAND_FROM_POINTS = 24, 1024
MOST_CLOSE_PAIRS = 0.06  # as a share of all; with more, computing them again would cost the gain
SAMPLED_PAIRS = 512
# The expansion may add this many roundings to a squared distance. In float32, the other sums add 40
# to the distance, for 133 in all. Float64 has far more room than it is given here.
ROUNDINGS = {np.dtype(np.float32): 186, np.dtype(np.float64): 8192}
_SQUARES = plain(Measure(Norm.SQUARES))


class _Stream(NamedTuple):
    """The points of all the clusters in order, with spare entries to fill a strip."""

    points: Array  # by row
    rows: Array
    shares: Array
    ranks: Array  # of each point's cluster
    offsets: Array  # by rank: its first point


class _Expansion(NamedTuple):
    """What the expansion needs besides points that have been moved to the origin."""

    points: Array  # as they were given
    lengths: Array  # squared, by row
    layer_lengths: Array  # the same, by layer and lane
    least_share: float  # of two squared lengths; a lower result is not accurate enough


def _sums_of(step: Callable[..., Any]) -> Callable[..., Any]:
    @inlined
    def sums(stream: _Stream, at: int, layers: Array, layer: int) -> tuple[Any, ...]:
        """Sum over the features, for four points of the stream and each lane of a layer."""
        points, rows, n_features = stream.points, stream.rows, layers.shape[1]
        r0, r1 = rows[np.uint64(at)] * n_features, rows[np.uint64(at + 1)] * n_features
        r2, r3 = rows[np.uint64(at + 2)] * n_features, rows[np.uint64(at + 3)] * n_features
        s0 = s1 = s2 = s3 = simd.filled(layers, 0)
        for first in range(0, n_features, FLOAT32_CHUNK):
            t0 = t1 = t2 = t3 = simd.filled(layers, 0)
            for feature in range(first, min(first + FLOAT32_CHUNK, n_features)):
                column = simd.load(layers, (layer * n_features + feature) * simd.width(layers))
                t0 = step(t0, simd.broadcast(points, r0 + feature), column)
                t1 = step(t1, simd.broadcast(points, r1 + feature), column)
                t2 = step(t2, simd.broadcast(points, r2 + feature), column)
                t3 = step(t3, simd.broadcast(points, r3 + feature), column)
            s0, s1, s2, s3 = s0 + t0, s1 + t1, s2 + t2, s3 + t3
        return s0, s1, s2, s3

    return sums


_squares, _products = _sums_of(add_square), _sums_of(add_product)


@subroutine
def _compute_again(points: Array, row: int, lane_rows: Array, lanes: int, squares: Array) -> None:
    while lanes:
        lane = simd.lowest_bit(lanes)
        lanes &= lanes - 1
        squares[lane] = point_distance(points[row], points[lane_rows[lane]], _SQUARES)


@inlined
def _expand(
    expansion: _Expansion, row: int, products: Any, lane_rows: Array, layer: int, held: Array
) -> Any:
    """Turn one point's products with a layer into squared distances."""
    own = simd.load(expansion.layer_lengths, layer * simd.width(held))
    lengths = own + simd.broadcast(expansion.lengths, row)
    squares = simd.multiply_add(products, simd.filled(held, -2), lengths)
    too_close = simd.at_most(squares, lengths * simd.filled(held, expansion.least_share))
    if too_close:
        simd.store(held, 0, squares)
        _compute_again(expansion.points, row, lane_rows[layer], too_close, held[0])
        return simd.load(held, 0)
    return squares


@inlined
def _fold(is_mean: bool, total: Any, squares: Any, shares: Any) -> Any:
    if is_mean:
        return simd.multiply_add(simd.root(squares), shares, total)
    return simd.greater(total, squares)


@inlined
def _carry(
    is_mean: bool, totals: Array, spreads: Array, out: Array, first: int, other: int
) -> None:
    """Fold a vector's lanes into the distances of the ranks from `first` to an earlier one."""
    lane, rank = 0, first
    while lane < len(totals) and spreads[lane] and rank < other:
        total = out[other, rank]
        for at in range(np.uint64(lane), np.uint64(lane + spreads[lane])):
            total = total + totals[at] if is_mean else max(total, totals[at])
        out[other, rank] = total
        lane += spreads[lane]
        rank += 1


@subroutine
def _meet_layers(
    stacks: Stacks,
    stack: int,
    layers: Array,
    top: int,
    bottom: int,
    stream: _Stream,
    expansion: _Expansion | None,
    is_mean: bool,
    held: Array,
    out: Array,
    halt: Array,
) -> None:
    """Fold the distances between some layers of a stack and all the later clusters into `out`."""
    first, width, spreads = stacks.owners[stack, 0], simd.width(layers), stacks.spreads[stack]
    total = zeros = simd.filled(layers, 0)
    end, n_terms = stream.offsets[-1], 0
    for at in range(stream.offsets[first + 1], end, STRIP):
        t0 = t1 = t2 = t3 = zeros
        for layer in range(top, bottom):
            if expansion is None:
                s0, s1, s2, s3 = _squares(stream, at, layers, layer)
            else:
                p0, p1, p2, p3 = _products(stream, at, layers, layer)
                lanes = stacks.rows, layer, held
                s0 = _expand(expansion, stream.rows[np.uint64(at)], p0, *lanes)
                s1 = _expand(expansion, stream.rows[np.uint64(at + 1)], p1, *lanes)
                s2 = _expand(expansion, stream.rows[np.uint64(at + 2)], p2, *lanes)
                s3 = _expand(expansion, stream.rows[np.uint64(at + 3)], p3, *lanes)
            shares = simd.load(stacks.shares, layer * width)
            t0, t1 = _fold(is_mean, t0, s0, shares), _fold(is_mean, t1, s1, shares)
            t2, t3 = _fold(is_mean, t2, s2, shares), _fold(is_mean, t3, s3, shares)
        simd.store(held, 0, t0)
        simd.store(held, width, t1)
        simd.store(held, 2 * width, t2)
        simd.store(held, 3 * width, t3)
        for point in range(at, min(at + STRIP, end)):
            values, other = simd.load(held, (point - at) * width), stream.ranks[point]
            if is_mean:
                total = simd.multiply_add(values, simd.broadcast(stream.shares, point), total)
            else:
                total = simd.greater(total, values)
            n_terms += 1
            if stream.ranks[point + 1] != other or n_terms == LONGEST_SUM:
                simd.store(held, 0, total)
                _carry(is_mean, held[0], spreads, out, first, other)
                total, n_terms = zeros, 0
                if simd.is_set(halt):
                    return


@compiled
def _fill_lower(
    start: int,
    stop: int,
    stacks: Stacks,
    layers: Array,
    stream: _Stream,
    expansion: _Expansion | None,
    is_mean: bool,
    out: Array,
    halt: Array,
) -> None:
    held = np.empty((STRIP, layers.shape[2]), layers.dtype)
    step = min(CHUNK_BYTES // (layers[0].size * layers.itemsize) + 1, LONGEST_SUM)
    for stack in range(start, stop):
        end = stacks.first_layer[stack + 1]
        for top in range(stacks.first_layer[stack], end, step):
            bottom = min(top + step, end)
            _meet_layers(
                stacks, stack, layers, top, bottom, stream, expansion, is_mean, held, out, halt
            )


def _mirror(start: int, stop: int, out: Array) -> None:
    """Copy the lower triangle to the upper, in squares that stay in a core's cache."""
    size = MIRROR_SIZE
    for first in range(start * size, stop * size, size):
        rows = slice(first, first + size)
        out[rows, rows] += out[rows, rows].T.copy()
        for later in range(first + size, len(out), size):
            out[rows, later : later + size] = out[later : later + size, rows].T


def _expansion_of(points: Array, rows: Array, layer_rows: Array) -> tuple[Array, _Expansion | None]:
    """Return the points about a typical one, and their expansion; or as they are, and None."""
    n_features = points.shape[1]
    if n_features < EXPAND_FROM_FEATURES or len(rows) < max(len(points) / 2, EXPAND_FROM_POINTS):
        return points, None
    a, b = np.random.default_rng(0).choice(rows, (2, SAMPLED_PAIRS))
    origin = np.median(points[a[:63]], axis=0)
    roundings = min(n_features, FLOAT32_CHUNK) + n_features // FLOAT32_CHUNK + 8
    least_share = roundings / ROUNDINGS[points.dtype]
    sampled_lengths = (np.square(points[a] - origin) + np.square(points[b] - origin)).sum(axis=1)
    is_close = (
        pair_distances(points, a, points, b, Measure(Norm.SQUARES)) <= least_share * sampled_lengths
    )
    if is_close.mean() > MOST_CLOSE_PAIRS:
        return points, None
    moved, everyone = points - origin, np.arange(len(points), dtype=np.int32)
    to_origin = np.zeros((1, n_features)), np.zeros_like(everyone), Measure(Norm.SQUARES)
    lengths = pair_distances(moved, everyone, *to_origin).astype(points.dtype)
    return moved, _Expansion(points, lengths, lengths[layer_rows], least_share)


def euclidean_matrix(
    points: Array, members: Members, clusters: Array, link: int, dtype: Any
) -> Array:
    n_lanes = simd.FLOAT32_LANES * 4 // np.dtype(dtype).itemsize
    stacks = stack_up(np, members, clusters, n_lanes, MOST_LAYERS)
    rows, ranks, offsets = points_in_order(members, clusters)
    shares = members.shares[rows].astype(dtype)
    if points.dtype != dtype and 2 * len(rows) < len(points):
        # A batch of a few clusters should not pay for converting all the points.
        position = np.empty(len(points), np.int32)
        position[rows] = np.arange(len(rows))
        points, rows, stacks = (
            points[rows],
            position[rows],
            stacks._replace(rows=position[stacks.rows]),
        )
    points, expansion = _expansion_of(points.astype(dtype, copy=False), rows, stacks.rows)
    stacks, layers = (
        stacks._replace(shares=stacks.shares.astype(dtype)),
        layers_of(points, stacks.rows),
    )
    padded = np.pad(rows.astype(np.int64), (0, STRIP), "edge")
    stream = _Stream(points, padded, shares, np.append(ranks, -1), offsets)
    out, n_stacks = np.zeros((len(clusters), len(clusters))), len(stacks.owners)
    arguments = stacks, layers, stream, expansion, link == Link.MEAN, out
    interruptibly(_fill_lower, n_stacks, layers.size * len(rows) / n_stacks / 4, *arguments)
    in_parallel(_mirror, -(-len(out) // MIRROR_SIZE), 8 * MIRROR_SIZE * len(out), out)
    return out
