"""The cut scan that charges each row for the cheapest centre on its side.

With a node's centres in order along a feature, gap g lies after the first g of them. A row pays the
least of the first g terms left of a cut in that gap, and the least of the others right of it.
"""

import math

import numpy as np

from gpuclust.backends.jit import compiled, inlined, subroutine
from gpuclust.backends.layout import TILE, Array, Cuts, Nodes, SortedColumns, Terms
from gpuclust.backends.numpy.cuts import best_of_features, fixed_point, no_cuts
from gpuclust.backends.threads import in_parallel


@inlined
def _lower(running: Array, terms: Array, count: int) -> int:
    total = 0
    for lane in range(count):
        running[lane] = min(running[lane], terms[lane])
        total += running[lane]
    return total


@subroutine
def _add_rows(
    terms: Terms,
    node: int,
    rows: Array,
    centers: Array,
    own_gap: int,
    tile: Array,
    opening: Array,
    steps: Array,
) -> None:
    """Add up to TILE rows of one gap to the cost at the opening of every gap.

    Their `steps` are what the cost changes by as the cut passes them.
    """
    k, count, ceiling = len(centers), len(rows), terms.ceilings[node]
    for lane in range(count):
        row = np.uint32(rows[lane])
        values, factor = terms.values[row], terms.weights[row] * terms.scales[node]
        for place in range(k):
            tile[place, lane] = fixed_point(values[np.uint32(centers[place])] * factor, ceiling)
    running = tile[k]
    running[:] = 2**62
    for gap in range(1, k):
        total = _lower(running, tile[gap - 1], count)
        if gap > own_gap:
            opening[gap] += total
        elif gap == own_gap:
            for lane in range(count):
                steps[lane] = running[lane]
    running[:] = 2**62
    for gap in range(k - 1, -1, -1):
        total = _lower(running, tile[gap], count)
        if gap <= own_gap:
            opening[gap] += total
        if gap == own_gap:
            for lane in range(count):
                steps[lane] -= running[lane]


@subroutine
def _depth_sum(n: int, k: int, row_share: float, center_share: float, stack: Array) -> int:
    """The summed depths of n rows among k leaves, if every cut had these proportions."""
    total, size = n, 0
    while True:
        while k > 1 and n > 0:
            total += n
            k_left = min(max(math.ceil(k * center_share), 1), k - 1)
            n_left = min(max(math.ceil(n * row_share), 1), n - 1) if n > 1 else int(2 * k_left > k)
            # Going on with the smaller part keeps the stack within log k.
            if 2 * k_left > k:
                n_left, k_left = n - n_left, k - k_left
            stack[size, 0], stack[size, 1] = n - n_left, k - k_left
            n, k, size = n_left, k_left, size + 1
        if not size:
            return total
        size -= 1
        n, k = stack[size, 0], stack[size, 1]


@inlined
def _explanation_size(n_left: int, n: int, k_left: int, k: int, tested: int, stack: Array) -> float:
    # The authors round the proportions to float32.
    row_share, center_share = np.float64(np.float32(n_left / n)), np.float64(np.float32(k_left / k))
    total = _depth_sum(n_left, k_left, row_share, center_share, stack)
    total += _depth_sum(n - n_left, k - k_left, row_share, center_share, stack)
    return (total - n_left * (tested & 1) - (n - n_left) * (tested >> 1)) / n


@compiled
def _scan_costs(
    start: int,
    stop: int,
    columns: SortedColumns,
    nodes: Nodes,
    terms: Terms,
    depth_factor: float,
    tested: Array,
    scores: Array,
    positions: Array,
) -> None:
    n_rows, most = len(terms.weights), nodes.n_centers.max()
    steps, tile = np.zeros(columns.items.shape[1], np.int64), np.empty((most + 1, TILE), np.int64)
    centers, opening = np.empty(most, np.int32), np.empty(most, np.int64)
    stack = np.empty((32, 2), np.int64)
    bounds = np.empty(most + 2, np.int64)  # gap g is the positions between bounds g and g + 1
    for node in range(len(nodes.n_centers)):
        begin, end, k = nodes.offsets[node], nodes.offsets[node + 1], nodes.n_centers[node]
        n, least = end - begin - k, nodes.least_centers[node]
        best = np.inf  # of all these features, since a later one must do strictly better
        for feature in range(start, stop):
            items, ranks = columns.items[feature], columns.ranks[feature]
            bounds[0], bounds[k + 1], found = begin - 1, end, 0
            for at in range(begin, end):
                if items[at] >= n_rows:
                    centers[found], bounds[found + 1], steps[at] = items[at] - n_rows, at, 0
                    found += 1
            opening[:] = 0
            for gap in range(k + 1):
                for first in range(bounds[gap] + 1, bounds[gap + 1], TILE):
                    rows = items[first : min(first + TILE, bounds[gap + 1])]
                    _add_rows(terms, node, rows, centers[:k], gap, tile, opening, steps[first:])

            per_step = depth_factor * max(opening[0], 1)
            for gap in range(least, k - least + 1):
                cost = opening[gap]
                for at in range(bounds[gap], bounds[gap + 1]):
                    cost += steps[at]
                    score, n_left = np.float64(cost), at + 1 - begin - gap
                    if score >= best or n_left < gap or n - n_left < k - gap:
                        continue
                    if ranks[at] == ranks[at + 1]:
                        continue
                    if per_step:
                        sides = tested[node, feature]
                        score += per_step * _explanation_size(n_left, n, gap, k, sides, stack)
                    if score < best:
                        best, scores[feature, node], positions[feature, node] = score, score, at


def cheapest_cuts(
    columns: SortedColumns, nodes: Nodes, terms: Terms, depth_factor: float, tested: Array
) -> Cuts:
    best = no_cuts(len(columns.items), len(nodes.n_centers))
    work = 8 * float(np.diff(nodes.offsets) @ (nodes.n_centers + 2))
    arguments = (columns, nodes, terms, float(depth_factor), tested)
    in_parallel(_scan_costs, len(columns.items), work, *arguments, *best)
    return best_of_features(*best)
