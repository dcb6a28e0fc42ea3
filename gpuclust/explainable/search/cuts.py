"""Two ways to give a node a better cut for the subtrees that it has."""

import numpy as np

from gpuclust.backends.jit import subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.histograms import CLEAR_FIRST, add_to_histograms, best_cut
from gpuclust.explainable.search.rows import child_of, cost_at, divide_rows, rows_of
from gpuclust.explainable.search.state import (
    BEGIN,
    BIN,
    END,
    FEATURE,
    LEAF,
    LEFT,
    N_BINS,
    N_LEAVES,
    RIGHT,
    Chain,
    SearchProblem,
    count_work,
)

# Names for a flag below. Compiled helpers take their arguments by position.
ALWAYS, ONLY_IF_BETTER = True, False
SLIDE_BINS = 10  # how far a threshold may slide, each way
MIN_GAIN = 1e-6  # a smaller share of a node's cost may be no more than float32 rounding


@subroutine
def _walk_down(problem: SearchProblem, chain: Chain, rows: np.ndarray, top: Scalar) -> None:
    """Find the leaf under `top` that each of these rows would reach, in chain.walk[0].

    All the rows take one step at a time, so that no branch depends on a row's path.
    """
    nodes, leaves, moving = chain.nodes, chain.walk[0], chain.walk[1]
    count = np.uint64(0)
    if nodes[top, FEATURE] == LEAF:
        leaves[: len(rows)] = top
        return
    for at in range(len(rows)):
        leaves[at] = child = child_of(nodes, top, problem.codes[rows[at]])
        moving[count] = at
        count += np.uint64(nodes[child, FEATURE] != LEAF)
    while count:
        count_work(chain, 4 * count)
        unfinished, count = moving[:count], np.uint64(0)
        for at in unfinished:
            leaves[at] = child = child_of(nodes, leaves[at], problem.codes[rows[at]])
            moving[count] = at
            count += np.uint64(nodes[child, FEATURE] != LEAF)


@subroutine
def recut(problem: SearchProblem, chain: Chain, node: int, always: bool) -> bool:
    """Give a node the best cut for its two subtrees, which may swap sides. Tell whether it changed.

    The node's rows must be divided between its children, and stay so. With `always`, the best cut
    on the chain's features is taken even if it is worse than the present one.
    """
    nodes, current, scale = chain.nodes, 0.0, 0.0
    left, right = np.uint32(nodes[node, LEFT]), np.uint32(nodes[node, RIGHT])
    for is_left in range(2):
        rows, sign = rows_of(chain, left if is_left else right), np.float32(2 * is_left - 1)
        _walk_down(problem, chain, rows, right if is_left else left)
        total = np.float32(0)
        for at, row in enumerate(rows):
            # A row's change is what it costs more in the left subtree than in the right.
            here, there = chain.costs[row], cost_at(problem, chain, row, chain.walk[0, at])
            chain.changes[row] = change = sign * (here - there)
            total, scale = total + change, scale + here
        current = np.float64(total)
    rows = rows_of(chain, node)
    count_work(chain, len(rows) * (10 + problem.values.shape[1] // 4))
    add_to_histograms(problem, chain, rows, CLEAR_FIRST)
    cost, feature, code, side = best_cut(
        problem, chain, nodes[left, N_LEAVES], nodes[right, N_LEAVES], 0.0
    )
    is_same = feature == nodes[node, FEATURE] and code == nodes[node, BIN] and side == LEFT
    if is_same or not cost < (np.inf if always else current - MIN_GAIN * scale):
        return False
    nodes[node, FEATURE], nodes[node, BIN] = feature, code
    nodes[node, side], nodes[node, LEFT + RIGHT - side] = left, right
    codes, n_left = problem.codes[:, feature], nodes[left, END] - nodes[left, BEGIN]
    for at, row in enumerate(rows):
        is_left = (codes[row] <= code) == (side == LEFT)
        crossing = np.float32(np.int32(is_left) - np.int32(at < n_left))
        chain.costs[row] += crossing * chain.changes[row]
    divide_rows(problem, chain, node)
    return True


@subroutine
def slide(problem: SearchProblem, chain: Chain, node: int) -> bool:
    """Move a node's threshold to the best bin nearby, and tell whether it moved.

    It does the work of `recut` on one feature, and only for the few rows near the threshold.
    """
    nodes, near, gains = chain.nodes, chain.walk[2], chain.histograms[0, 0]
    codes, code = problem.codes[:, nodes[node, FEATURE]], nodes[node, BIN]
    low, high = max(code - SLIDE_BINS, 0), min(code + SLIDE_BINS, N_BINS - 2)
    gains[low : high + 1], count, scale = 0, np.uint64(0), np.float32(0)
    for side in (LEFT, RIGHT):
        first = count
        for row in rows_of(chain, nodes[node, side]):
            near[count] = row
            count += np.uint64((low < codes[row]) & (codes[row] <= high))
        _walk_down(problem, chain, near[first:count], np.uint32(nodes[node, LEFT + RIGHT - side]))
        for at, row in enumerate(near[first:count]):
            there = cost_at(problem, chain, row, chain.walk[0, at])
            chain.changes[row] = change = there - chain.costs[row]
            gains[codes[row]] -= change
            scale += chain.costs[row]
    count_work(chain, len(rows_of(chain, node)) + 100)
    count_work(chain, np.int64(count) * (10 + problem.values.shape[1] // 4))
    best, best_code, gain = MIN_GAIN * scale, code, 0.0
    for other in range(code + 1, high + 1):
        gain += gains[other]
        if gain > best:
            best, best_code = gain, other
    gain = 0.0
    for other in range(code, low, -1):
        gain += gains[other]
        if gain > best:
            best, best_code = gain, other - 1
    if best_code == code:
        return False
    for row in near[:count]:
        has_crossed = (codes[row] <= code) != (codes[row] <= best_code)
        chain.costs[row] += np.float32(has_crossed) * chain.changes[row]
    nodes[node, BIN] = best_code
    divide_rows(problem, chain, node)
    return True
