"""The two steps that lower a subtree's cost on the sample: better cuts, and better centres.

`refit_subtree` takes both. It plays the part that one of Lloyd's iterations has in k-means.
"""

import numpy as np

from gpuclust.backends.jit import inlined, pasted, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.backends.numpy import simd
from gpuclust.explainable.search.histograms import CLEAR_FIRST, add_to_histograms, best_cut
from gpuclust.explainable.search.state import (
    BEGIN,
    BIN,
    END,
    FEATURE,
    IS_STALE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    N_CONDITIONS,
    N_LEAVES,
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
ALWAYS, ONLY_IF_BETTER = True, False
# How a refit treats the cuts. Each is the chance that a node tries every feature instead of only
# sliding its threshold, which takes a fifth of the work and usually finds the same cut.
KEEP_CUTS, RECUT, RECUT_AGAIN = 0.0, 0.2, 0.05
SLIDE_BINS = 10  # how far a threshold may slide, each way
SETTLED = 0.02  # a leaf whose cost changes by less than this share leaves the cuts above it alone
MIN_GAIN = 1e-6  # a smaller share of a node's cost may be no more than float32 rounding


@inlined
def distance(problem: SearchProblem, chain: Chain, row: Scalar, label: Scalar) -> Scalar:
    """Return a row's L1 distance to a centre for k-medians, or else its squared distance."""
    values, width, total = (
        problem.values,
        problem.values.shape[1],
        simd.filled_octet(problem.values, 0),
    )
    for channel in range(0, width, OCTET):
        point = simd.load_octet(values, np.int64(row) * width + channel)
        center = simd.load_octet(chain.centers, np.int64(label) * width + channel)
        if len(problem.value_codes):
            total = total + simd.separation(point, center)
        else:
            total = simd.multiply_add(point - center, point - center, total)
    return simd.lane_sum(total)


@inlined
def _cost_at(problem: SearchProblem, chain: Chain, row: Scalar, leaf: Scalar) -> Scalar:
    """Return a row's weighted cost at a leaf, including the cost of the leaf's conditions."""
    cost = distance(problem, chain, row, chain.nodes[leaf, LABEL])
    if problem.condition_cost:
        cost += np.float32(problem.condition_cost * chain.nodes[leaf, N_CONDITIONS])
    return problem.weights[row] * cost


@inlined
def child_of(nodes: np.ndarray, node: Scalar, codes: np.ndarray) -> Scalar:
    """Return the child of a node to which a row with these codes goes."""
    goes_right = codes[np.uint32(nodes[node, FEATURE])] > nodes[node, BIN]
    return np.uint32(nodes[node, LEFT + goes_right])


@pasted
def rows_of(chain: Chain, node: int) -> np.ndarray:
    """Return a view of the rows that reach a node."""
    return chain.rows[chain.nodes[node, BEGIN] : chain.nodes[node, END]]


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
def divide_rows(problem: SearchProblem, chain: Chain, node: int) -> None:
    """Share out a node's rows between its children."""
    nodes, rows = chain.nodes, chain.rows
    begin, end, middle = nodes[node, BEGIN], nodes[node, END], np.uint64(nodes[node, BEGIN])
    codes, code = problem.codes[:, nodes[node, FEATURE]], nodes[node, BIN]
    for at in range(np.uint64(begin), np.uint64(end)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += np.uint64(codes[row] <= code)
    left, right = nodes[node, LEFT], nodes[node, RIGHT]
    nodes[left, BEGIN], nodes[left, END] = begin, middle
    nodes[right, BEGIN], nodes[right, END] = middle, end
    count_work(chain, 3 * (end - begin) + 50)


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
            here = chain.costs[row]
            chain.changes[row] = change = sign * (
                here - _cost_at(problem, chain, row, chain.walk[0, at])
            )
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
        chain.costs[row] += (
            np.float32(np.int32(is_left) - np.int32(at < n_left)) * chain.changes[row]
        )
    divide_rows(problem, chain, node)
    return True


@subroutine
def _slide(problem: SearchProblem, chain: Chain, node: int) -> bool:
    """Move a node's threshold to the best bin nearby, and tell whether it moved.

    It does the work of `recut` on one feature, and only for the few rows near the threshold.
    """
    nodes, codes, code = (
        chain.nodes,
        problem.codes[:, chain.nodes[node, FEATURE]],
        chain.nodes[node, BIN],
    )
    near, gains = chain.walk[2], chain.histograms[0, 0]
    low, high = max(code - SLIDE_BINS, 0), min(code + SLIDE_BINS, N_BINS - 2)
    gains[low : high + 1], count, scale = 0, np.uint64(0), np.float32(0)
    for side in (LEFT, RIGHT):
        first = count
        for row in rows_of(chain, nodes[node, side]):
            near[count] = row
            count += np.uint64((low < codes[row]) & (codes[row] <= high))
        _walk_down(problem, chain, near[first:count], np.uint32(nodes[node, LEFT + RIGHT - side]))
        for at, row in enumerate(near[first:count]):
            chain.changes[row] = change = (
                _cost_at(problem, chain, row, chain.walk[0, at]) - chain.costs[row]
            )
            gains[codes[row]] -= change
            scale += chain.costs[row]
    count_work(
        chain,
        len(rows_of(chain, node)) + np.int64(count) * (10 + problem.values.shape[1] // 4) + 100,
    )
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
                is_stale |= _slide(problem, chain, node)
        nodes[nodes[node, LEFT], IS_STALE] = nodes[nodes[node, RIGHT], IS_STALE] = is_stale
    if recuts:
        index_subtree(nodes, top, chain.order, problem.condition_cost > 0)
    return count


@inlined
def total_weight(problem: SearchProblem, rows: np.ndarray) -> float:
    """Sum the weights of these rows."""
    weight = 0.0
    for row in rows:
        weight += problem.weights[row]
    return weight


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
        mean = total * simd.filled_octet(values, 1 / weight if weight else 0)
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
        chain.costs[row] = cost = _cost_at(problem, chain, row, np.uint32(leaf))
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
