"""The two steps that lower a subtree's cost on the sample: better cuts, and better centres.

`refit_subtree` takes both. It plays the part that one of Lloyd's iterations has in k-means.
"""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import inlined, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.cuts import ONLY_IF_BETTER, recut, slide
from gpuclust.explainable.search.rows import cost_at, divide_rows, rows_of, total_weight
from gpuclust.explainable.search.state import (
    FEATURE,
    IS_STALE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    OCTET,
    RIGHT,
    UNSETTLED,
    Chain,
    SearchProblem,
    count_work,
    index_subtree,
    remove_leaf,
    uniform,
)

# Names for the flags of the functions below. Compiled helpers take their arguments by position.
RECENTER, KEEP_CENTERS = True, False
# How a refit treats the cuts. Each is the chance that a node tries every feature instead of only
# sliding its threshold, which is far less work and usually finds the same cut.
KEEP_CUTS, RECUT, RECUT_AGAIN = 0.0, 0.2, 0.05
SETTLED = 0.02  # a leaf whose cost changes by less than this share leaves the cuts above it alone


@subroutine
def _send_down(problem: SearchProblem, chain: Chain, top: int, recuts: float) -> int:
    """Send the rows of `top` down its subtree, and return the subtree's number of nodes.

    Unless `recuts` is KEEP_CUTS, each node that is UNSETTLED gets a better cut on the way. The rows
    must then have been sent down already, so that only those below a changed cut need to move.
    """
    nodes = chain.nodes
    count = index_subtree(nodes, top, chain.order, problem.condition_cost > 0)
    nodes[top, IS_STALE] = not recuts
    for node in chain.order[:count]:
        if nodes[node, FEATURE] == LEAF:
            continue
        is_stale = nodes[node, IS_STALE] > 0
        if is_stale:
            divide_rows(problem, chain, node)
        if recuts and nodes[node, UNSETTLED]:
            # A slide does not weigh the sides, so it cannot keep a least weight.
            if problem.min_leaf_weight or uniform(chain) < recuts:
                is_stale |= recut(problem, chain, node, ONLY_IF_BETTER)
            else:
                is_stale |= slide(problem, chain, node)
        nodes[nodes[node, LEFT], IS_STALE] = nodes[nodes[node, RIGHT], IS_STALE] = is_stale
    if recuts:
        index_subtree(nodes, top, chain.order, problem.condition_cost > 0)
    return count


@subroutine
def _underweight_leaf(problem: SearchProblem, chain: Chain, count: int) -> int:
    """Find a leaf in chain.order[:count] that is empty or below the least weight, or -1."""
    for node in chain.order[1:count]:
        if chain.nodes[node, FEATURE] == LEAF:
            rows, least = rows_of(chain, node), problem.min_leaf_weight
            if not len(rows) or (least and total_weight(problem, rows) < least):
                return node
    return -1


@subroutine
def _move_to_median(problem: SearchProblem, chain: Chain, leaves: np.ndarray, label: int) -> None:
    """Move a label's centre to a value in the bin of its rows' median, in each channel."""
    nodes, bins = chain.nodes, chain.histograms[0]
    n_channels, weight = len(problem.levels), 0.0
    bins[: (n_channels + OCTET - 1) // OCTET] = 0
    for leaf in leaves:
        if nodes[leaf, FEATURE] == LEAF and nodes[leaf, LABEL] == label:
            for row in rows_of(chain, leaf):
                weight += problem.weights[row]
                for channel in range(n_channels):
                    at = problem.value_codes[row, channel] * OCTET + channel % OCTET
                    bins[channel // OCTET, at] += problem.weights[row]
            count_work(chain, len(rows_of(chain, leaf)) * (4 + 2 * n_channels))
    for channel in range(n_channels):
        own = bins[channel // OCTET, channel % OCTET :]
        code, passed = 0, own[0]
        while passed < weight / 2 and code < N_BINS - 1:
            code += 1
            passed += own[code * OCTET]
        chain.centers[label, channel] = problem.levels[channel, code]
    count_work(chain, N_BINS * n_channels)


@subroutine
def _move_to_mean(problem: SearchProblem, chain: Chain, leaves: np.ndarray, label: int) -> None:
    """Move a label's centre to the mean of its rows."""
    nodes, values, width = chain.nodes, problem.values, problem.values.shape[1]
    for channel in range(0, width, OCTET):
        total, weight = simd.filled_octet(values, 0), np.float32(0)
        for leaf in leaves:
            if nodes[leaf, FEATURE] == LEAF and nodes[leaf, LABEL] == label:
                for row in rows_of(chain, leaf):
                    point = simd.load_octet(values, np.int64(row) * width + channel)
                    total = total + simd.filled_octet(values, problem.weights[row]) * point
                    weight += problem.weights[row]
                count_work(chain, 2 * len(rows_of(chain, leaf)))
        mean = total / simd.filled_octet(values, weight if weight else np.float32(1))
        simd.store(chain.centers, label * width + channel, mean)


@inlined
def _move_center(problem: SearchProblem, chain: Chain, leaves: np.ndarray, label: int) -> None:
    """Move a label's centre to the mean or the median of its rows in these nodes."""
    if len(problem.value_codes):
        _move_to_median(problem, chain, leaves, label)
    else:
        _move_to_mean(problem, chain, leaves, label)


@subroutine
def _update_costs(problem: SearchProblem, chain: Chain, leaf: Scalar) -> float:
    """Set the cost of each of a leaf's rows, and return their sum."""
    total, rows = 0.0, rows_of(chain, leaf)
    for row in rows:
        chain.costs[row] = cost = cost_at(problem, chain, row, np.uint32(leaf))
        total += cost
    count_work(chain, len(rows) * (4 + problem.values.shape[1] // 4) + 50)
    return total


@subroutine
def refit_subtree(
    problem: SearchProblem, chain: Chain, top: int, recuts: float, recenters: bool
) -> float:
    """Bring the subtree under `top` up to date after a change, and return its cost.

    It sends the rows down, removes the leaves that are too light, and sets each row's cost. It
    improves the cuts as `recuts` says, and with `recenters` the centres.
    """
    nodes, count = chain.nodes, _send_down(problem, chain, top, recuts)
    leaf = _underweight_leaf(problem, chain, count)
    while leaf >= 0:
        remove_leaf(nodes, leaf)
        count = _send_down(problem, chain, top, KEEP_CUTS)
        leaf = _underweight_leaf(problem, chain, count)
    recenters = recenters and problem.moves_centers
    # A shared label may have rows in any subtree, so only the root can move its centre.
    if recenters and problem.shares_labels and top == 0:
        for label in range(len(chain.centers)):
            _move_center(problem, chain, chain.order[:count], label)
    total = 0.0
    for at in range(count - 1, -1, -1):
        node = chain.order[at]
        if nodes[node, FEATURE] != LEAF:
            nodes[node, UNSETTLED] = (
                nodes[nodes[node, LEFT], UNSETTLED] | nodes[nodes[node, RIGHT], UNSETTLED]
            )
            continue
        label, is_unsettled = nodes[node, LABEL], True
        if problem.shares_labels or not recenters:
            total += _update_costs(problem, chain, node)
        else:
            cost = last = chain.leaf_costs[label]
            if nodes[node, IS_STALE] or problem.condition_cost:
                _move_center(problem, chain, chain.order[at : at + 1], label)
                cost = chain.leaf_costs[label] = _update_costs(problem, chain, node)
            total, is_unsettled = total + cost, abs(cost - last) > SETTLED * cost
        nodes[node, UNSETTLED] = is_unsettled
    return total
