"""The mean or greatest distance of listed pairs of clusters, in float64."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.cluster_matrix import is_squared
from gpuclust.backends.cpu.tiles import STRIP, distance_strip, plain, point_distance
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import Array, Link, Measure, Members
from gpuclust.backends.threads import interruptibly
from gpuclust.backends.tiled.layout import TILE

_LEAST_TILED = 12  # points in the larger cluster; with fewer, a panel is mostly empty lanes


class _Scratch(NamedTuple):
    panel: Array
    rows: Array
    picks: Array
    strip: Array
    folded: Array


@inlined
def _point_by_point(points: Array, shares: Array, a: Array, b: Array, measure: Measure) -> float:
    total = 0.0
    for x in a:
        for y in b:
            value = point_distance(points[x], points[y], measure)
            if measure.link == Link.MAX:
                total = max(total, value)
            else:
                total += shares[x] * shares[y] * (np.sqrt(value) if is_squared(measure) else value)
    return total


@subroutine
def _against_panel(
    points: Array, shares: Array, few: Array, lanes: Array, measure: Measure, scratch: _Scratch
) -> float:
    """Fold the distances between the points `few` and up to TILE others, `lanes`."""
    panel, rows, picks, strip, folded = scratch
    for lane, point in enumerate(lanes):
        for feature in range(points.shape[1]):
            panel[feature, lane] = points[point, feature]
    folded[:] = 0
    for first in range(0, len(few), STRIP):
        count = min(STRIP, len(few) - first)
        for row in range(count):
            for feature in range(points.shape[1]):
                rows[row, feature] = points[few[first + row], feature]
        distance_strip(measure, rows, picks, panel, strip)
        for row in range(count):
            share = simd.broadcast(shares, few[first + row])
            for lane in range(0, len(lanes), simd.width(folded)):
                values, before = simd.load(strip, row * TILE + lane), simd.load(folded, lane)
                if measure.link == Link.MAX:
                    simd.store(folded, lane, simd.greater(values, before))
                else:
                    values = simd.root(values) if is_squared(measure) else values
                    simd.store(folded, lane, simd.multiply_add(values, share, before))
    total = 0.0
    for lane, point in enumerate(lanes):
        value = folded[lane]
        total = max(total, value) if measure.link == Link.MAX else total + value * shares[point]
    return total


@compiled
def _group_distances(
    start: int,
    stop: int,
    points: Array,
    members: Members,
    a: Array,
    b: Array,
    measure: Measure,
    out: Array,
    halt: Array,
) -> None:
    rows, offsets, shares = members
    height = points.shape[1] + 1
    scratch = _Scratch(
        np.zeros((height, TILE)),
        np.zeros((STRIP, height)),
        np.zeros(STRIP, np.int64),
        np.empty((STRIP, TILE)),
        np.empty(TILE),
    )
    for row in range(STRIP):
        scratch.picks[row] = row
    for pair in range(start, stop):
        few = rows[offsets[a[pair]] : offsets[a[pair] + 1]]
        many = rows[offsets[b[pair]] : offsets[b[pair] + 1]]
        if len(few) > len(many):
            few, many = many, few
        if len(many) < _LEAST_TILED or len(few) < STRIP:
            out[pair] = _point_by_point(points, shares, few, many, measure)
            continue
        total = 0.0
        for first in range(0, len(many), TILE):
            if simd.is_set(halt):
                return
            part = _against_panel(points, shares, few, many[first : first + TILE], measure, scratch)
            total = max(total, part) if measure.link == Link.MAX else total + part
        out[pair] = total


def group_distances(points: Array, members: Members, a: Array, b: Array, measure: Measure) -> Array:
    out = np.empty(len(a))
    offsets = members.offsets
    pairs = np.dot(offsets[a + 1] - offsets[a], (offsets[b + 1] - offsets[b]).astype(np.int64))
    work = (40 + 4 * points.shape[1]) * pairs / max(len(a), 1)
    interruptibly(_group_distances, len(a), work, points, members, a, b, plain(measure), out)
    return out
