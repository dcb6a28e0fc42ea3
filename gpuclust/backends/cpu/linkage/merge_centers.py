"""Merge the closest pair of centres, again and again. Boxes around the panels prune each search."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.tiles import add_square
from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import GONE, Array
from gpuclust.backends.tiled.layout import TILE, CenterQueue


@inlined
def _search_panel(queue: CenterQueue, panel: int, query: int, point: Array, squares: Array) -> None:
    for lane in range(0, TILE, simd.width(squares)):
        total = simd.filled(squares, 0)
        for feature in range(len(point)):
            column = simd.load(queue.panels, (panel * (len(point) + 1) + feature) * TILE + lane)
            total = add_square(total, simd.broadcast(point, feature), column)
        simd.store(squares, lane, total)
        hits = simd.at_most(total, simd.broadcast(queue.bounds, query))
        while hits:
            at = lane + simd.lowest_bit(hits)
            hits &= hits - 1
            position = panel * TILE + at
            watched = position != query and queue.births[position] <= queue.births[query]
            if watched and (squares[at], position) < (queue.bounds[query], queue.nearest[query]):
                queue.bounds[query], queue.nearest[query] = squares[at], position


@subroutine
def _search(
    queue: CenterQueue, query: int, low: Array, high: Array, point: Array, scratch: Array
) -> None:
    home, squares, gaps = query // TILE, scratch[0], scratch[1]
    for feature in range(len(point)):
        point[feature] = queue.panels[home, feature, query % TILE]
    queue.bounds[query] = np.inf
    _search_panel(queue, home, query, point, squares)
    for first in range(0, len(queue.panels), simd.width(gaps)):
        total = simd.filled(gaps, 0)
        for feature in range(len(point)):
            own, at = simd.broadcast(point, feature), feature * low.shape[1] + first
            inside = simd.greater(simd.lesser(own, simd.load(high, at)), simd.load(low, at))
            total = add_square(total, own, inside)
        simd.store(gaps, 0, total)
        hits = simd.at_most(total, simd.broadcast(queue.bounds, query))
        while hits:
            lane = simd.lowest_bit(hits)
            hits &= hits - 1
            panel = first + lane
            if panel < len(queue.panels) and panel != home and gaps[lane] <= queue.bounds[query]:
                _search_panel(queue, panel, query, point, squares)


@inlined
def _first_least(values: Array) -> int:
    """Return the index of the first least among TILE values."""
    least, at = simd.extremes(values)[0], 0
    while values[at] != least:
        at += 1
    return at


@inlined
def _refresh(bounds: Array, by_panel: Array, by_group: Array, position: int) -> None:
    panel, group = position // TILE, position // TILE**2
    by_panel[panel] = simd.extremes(bounds[panel * TILE :])[0]
    by_group[group] = simd.extremes(by_panel[group * TILE :])[0]


@compiled
def _merge_centers(
    queue: CenterQueue, first_birth: int, equal_weights: bool, pairs: Array, heights: Array
) -> None:
    panels, weights, births, nearest, bounds = queue
    n_features, n_groups = panels.shape[1] - 1, -(-len(panels) // TILE)
    low, high = np.zeros((n_features, n_groups * TILE)), np.zeros((n_features, n_groups * TILE))
    # The least bound of each panel, and of each TILE panels.
    by_panel, by_group = np.full(n_groups * TILE, np.inf), np.empty(n_groups)
    for panel in range(len(panels)):
        _refresh(bounds, by_panel, by_group, panel * TILE)
        for feature in range(n_features):
            low[feature, panel], high[feature, panel] = simd.extremes(panels[panel, feature])
    point, scratch = np.empty(n_features), np.empty((2, TILE))

    done = 0
    while done < len(heights):
        group = int(by_group.argmin())
        panel = group * TILE + _first_least(by_panel[group * TILE :])
        a = panel * TILE + _first_least(bounds[panel * TILE :])
        b = int(nearest[a])
        if births[b] > births[a]:
            _search(queue, a, low, high, point, scratch)
        else:
            pairs[done, 0], pairs[done, 1], heights[done] = a, b, bounds[a]
            total = weights[a] + weights[b]
            share = 0.5 if equal_weights else weights[b] / total
            for feature in range(n_features):
                value = panels[panel, feature, a % TILE]
                value += share * (panels[b // TILE, feature, b % TILE] - value)
                panels[panel, feature, a % TILE] = value
                low[feature, panel] = min(low[feature, panel], value)
                high[feature, panel] = max(high[feature, panel], value)
            weights[a], births[a], bounds[a] = total, first_birth + done, 0
            births[b], bounds[b] = GONE, np.inf
            done += 1
            _refresh(bounds, by_panel, by_group, b)
        _refresh(bounds, by_panel, by_group, a)


def merge_centers(
    queue: CenterQueue, first_birth: int, count: int, equal_weights: bool
) -> tuple[np.ndarray, np.ndarray]:
    pairs, heights = np.empty((count, 2), np.int32), np.empty(count)
    _merge_centers(queue, first_birth, equal_weights, pairs, heights)
    return pairs, heights
