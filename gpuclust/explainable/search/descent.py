"""The two steps that lower a subtree's cost on the sample: better cuts, and better centres.

`refit_subtree` takes both. It plays the part that one of Lloyd's iterations has in k-means.
"""

import numpy as np

from gpuclust.backends.jit import inlined, pasted, reassociated, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.state import (
    BEGIN,
    BIN,
    END,
    FEATURE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    N_CONDITIONS,
    N_LEAVES,
    RIGHT,
    Chain,
    SearchProblem,
    count_work,
    index_subtree,
    remove_leaf,
)

# Names for the flags of the functions below. Compiled helpers take their arguments by position.
RECUT, KEEP_CUTS = True, False
RECENTER, KEEP_CENTERS = True, False
CLEAR_FIRST, ACCUMULATE = True, False
ALWAYS, ONLY_IF_BETTER = True, False
MIN_GAIN = 1e-7  # a smaller share of a node's cost may be no more than float32 rounding


@reassociated
def distance(problem: SearchProblem, row: int, center: np.ndarray) -> Scalar:
    """Return a row's L1 distance to a centre for k-medians, or else its squared distance."""
    values, total = problem.values[row], np.float32(0)
    if len(problem.value_codes):
        for channel in range(len(values)):
            total += abs(values[channel] - center[channel])
    else:
        for channel in range(len(values)):
            total += (values[channel] - center[channel]) * (values[channel] - center[channel])
    return total


@inlined
def _cost_at(problem: SearchProblem, chain: Chain, row: int, leaf: Scalar) -> float:
    """Return a row's weighted cost at a leaf, including the cost of the leaf's conditions."""
    cost = distance(problem, row, chain.centers[chain.nodes[leaf, LABEL]])
    return problem.weights[row] * (cost + problem.condition_cost * chain.nodes[leaf, N_CONDITIONS])


@inlined
def child_of(nodes: np.ndarray, node: Scalar, codes: np.ndarray) -> Scalar:
    """Return the child of a node to which a row with these codes goes."""
    goes_right = codes[np.uint32(nodes[node, FEATURE])] > nodes[node, BIN]
    return np.uint32(nodes[node, LEFT + goes_right])


@pasted
def rows_of(chain: Chain, node: int) -> np.ndarray:
    """Return a view of the rows that reach a node."""
    return chain.rows[chain.nodes[node, BEGIN] : chain.nodes[node, END]]


@inlined
def _needs_weights(problem: SearchProblem) -> bool:
    """Tell whether choosing a cut depends on the weight on each side."""
    return problem.min_leaf_weight > 0 or problem.condition_cost > 0


@subroutine
def add_to_histograms(problem: SearchProblem, chain: Chain, rows: np.ndarray, clear: bool) -> None:
    """Add the rows' `changes`, and if need be their weights, to each feature's histogram."""
    features, changes, weights = chain.features, chain.histograms[0], chain.histograms[1]
    if clear:
        for plane in range(1 + _needs_weights(problem)):
            chain.histograms[plane, : len(features)] = 0
    for row in rows:
        codes, change = problem.codes[row], chain.changes[row]
        for slot in range(len(features)):
            changes[slot, codes[features[slot]]] += change
        if _needs_weights(problem):
            for slot in range(len(features)):
                weights[slot, codes[features[slot]]] += problem.weights[row]
    count_work(chain, len(rows) * len(features) * (1 + _needs_weights(problem)))


@subroutine
def best_cut(
    problem: SearchProblem, chain: Chain, n_moved: int, n_staying: int, per_weight: float
) -> tuple[float, Scalar, int, int]:
    """Find the cut and side whose rows have the least sum of changes in the histograms.

    Those rows also pay `per_weight` for each unit of weight. They must be heavy enough for
    `n_moved` leaves, and the other rows for `n_staying`. Returns the sum, the feature, the bin, and
    the side (LEFT or RIGHT).
    """
    best, best_slot, best_code, best_side = np.inf, 0, 0, LEFT
    total = weight = 0.0
    for code in range(N_BINS):
        total, weight = total + chain.histograms[0, 0, code], weight + chain.histograms[1, 0, code]
    total += per_weight * weight
    least, most = n_moved * problem.min_leaf_weight, weight - n_staying * problem.min_leaf_weight
    needs_weights = _needs_weights(problem)
    for slot in range(len(chain.features)):
        low = low_weight = 0.0
        for code in range(N_BINS - 1):
            low += chain.histograms[0, slot, code]
            on_left, on_right = low, total - low
            if needs_weights:
                low_weight += chain.histograms[1, slot, code]
                on_left += per_weight * low_weight
                on_right = total - on_left if least <= weight - low_weight <= most else np.inf
                on_left = on_left if least <= low_weight <= most else np.inf
            if min(on_left, on_right) < best:
                best, best_slot, best_code = min(on_left, on_right), slot, code
                best_side = LEFT if on_left <= on_right else RIGHT
    count_work(chain, 2 * N_BINS * len(chain.features))
    return best, np.int64(chain.features[best_slot]), best_code, best_side


@subroutine
def recut(problem: SearchProblem, chain: Chain, node: int, always: bool) -> None:
    """Give a node the best cut for the two subtrees that it has. They may swap sides.

    With `always`, the best cut on the chain's features is taken even if it is worse than the
    present one.
    """
    nodes, rows, current, scale = chain.nodes, rows_of(chain, node), 0.0, 0.0
    left, right = nodes[node, LEFT], nodes[node, RIGHT]
    for row in rows:
        codes = problem.codes[row]
        is_left = child_of(nodes, node, codes) == left
        leaf = np.uint32(right if is_left else left)
        while nodes[leaf, FEATURE] != LEAF:
            leaf = child_of(nodes, leaf, codes)
        here, there = chain.costs[row], _cost_at(problem, chain, row, leaf)
        # Until the cut is chosen, `costs` is the row's cost in the right subtree, and `changes` is
        # what going left would add to it.
        chain.costs[row] = there if is_left else here
        chain.changes[row] = here - there if is_left else there - here
        current, scale = current + is_left * chain.changes[row], scale + here
    add_to_histograms(problem, chain, rows, CLEAR_FIRST)
    cost, feature, code, side = best_cut(
        problem, chain, nodes[left, N_LEAVES], nodes[right, N_LEAVES], 0.0
    )
    if cost < (np.inf if always else current - MIN_GAIN * scale):
        nodes[node, FEATURE], nodes[node, BIN] = feature, code
        nodes[node, side], nodes[node, LEFT + RIGHT - side] = left, right
    for row in rows:
        chain.costs[row] += (child_of(nodes, node, problem.codes[row]) == left) * chain.changes[row]
    count_work(chain, len(rows) * (24 + problem.values.shape[1] // 4))


@subroutine
def partition_rows(problem: SearchProblem, chain: Chain, top: int, recuts: bool) -> int:
    """Send the rows of `top` down its subtree, and return the subtree's number of nodes.

    With `recuts`, each node is given its best cut just before its rows are divided.
    """
    nodes, rows = chain.nodes, chain.rows
    count = index_subtree(nodes, top, chain.order, problem.condition_cost > 0)
    for node in chain.order[:count]:
        if nodes[node, FEATURE] == LEAF:
            continue
        if recuts:
            recut(problem, chain, node, ONLY_IF_BETTER)
        begin, end, middle = nodes[node, BEGIN], nodes[node, END], np.uint64(nodes[node, BEGIN])
        codes, code = problem.codes[:, nodes[node, FEATURE]], nodes[node, BIN]
        for at in range(np.uint64(begin), np.uint64(end)):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += np.uint64(codes[row] <= code)
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        nodes[left, BEGIN], nodes[left, END] = begin, middle
        nodes[right, BEGIN], nodes[right, END] = middle, end
        count_work(chain, 3 * (end - begin) + 100)
    return index_subtree(nodes, top, chain.order, problem.condition_cost > 0)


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
def _move_center(problem: SearchProblem, chain: Chain, leaves: np.ndarray, label: int) -> None:
    """Move a label's centre to the mean of its rows in these nodes.

    For k-medians it moves to a value in the bin of their median, in each channel.
    """
    center, weight, bins = chain.centers[label], 0.0, chain.histograms[0]
    by_median = len(problem.value_codes) > 0
    if by_median:
        bins[: len(center)] = 0
        count_work(chain, N_BINS * len(center))
    center[:] = 0
    for leaf in leaves:
        if chain.nodes[leaf, FEATURE] != LEAF or chain.nodes[leaf, LABEL] != label:
            continue
        for row in rows_of(chain, leaf):
            row_weight = problem.weights[row]
            weight += row_weight
            if by_median:
                for channel in range(len(center)):
                    bins[channel, problem.value_codes[row, channel]] += row_weight
            else:
                for channel in range(len(center)):
                    center[channel] += row_weight * problem.values[row, channel]
        count_work(chain, len(rows_of(chain, leaf)) * (4 + len(center) // (1 if by_median else 4)))
    for channel in range(len(center)):
        if by_median:
            code, passed = 0, bins[channel, 0]
            while passed < weight / 2 and code < N_BINS - 1:
                code += 1
                passed += bins[channel, code]
            center[channel] = problem.levels[channel, code]
        elif weight:
            center[channel] /= weight


@subroutine
def refit_subtree(
    problem: SearchProblem, chain: Chain, top: int, recuts: bool, recenters: bool
) -> float:
    """Bring the subtree under `top` up to date after a change, and return its cost.

    It sends the rows down, removes the leaves that are too light, and sets each row's cost. With
    `recuts` it also improves the cuts, and with `recenters` the centres.
    """
    nodes, count = chain.nodes, partition_rows(problem, chain, top, recuts)
    leaf = _underweight_leaf(problem, chain, count)
    while leaf >= 0:
        remove_leaf(nodes, leaf)
        count = partition_rows(problem, chain, top, KEEP_CUTS)
        leaf = _underweight_leaf(problem, chain, count)
    if recenters and problem.moves_centers and not problem.shares_labels:
        for at in range(count):
            if nodes[chain.order[at], FEATURE] == LEAF:
                _move_center(
                    problem, chain, chain.order[at : at + 1], nodes[chain.order[at], LABEL]
                )
    elif recenters and problem.moves_centers and top == 0:
        # A shared label may have rows in any subtree, so only the root can move its centre.
        for label in range(len(chain.centers)):
            _move_center(problem, chain, chain.order[:count], label)
    total = 0.0
    for node in chain.order[:count]:
        if nodes[node, FEATURE] == LEAF:
            for row in rows_of(chain, node):
                chain.costs[row] = _cost_at(problem, chain, row, node)
                total += chain.costs[row]
    count_work(chain, len(rows_of(chain, top)) * (6 + problem.values.shape[1] // 4))
    return total
