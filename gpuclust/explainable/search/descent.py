"""The two steps that lower a subtree's cost on the sample: better cuts, and better centres."""

import numpy as np

from gpuclust.backends.jit import inlined, pasted, reassociated, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.state import (
    BEGIN,
    CODE,
    END,
    FEATURE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    N_LEAVES,
    RIGHT,
    SIZE,
    Chain,
    Problem,
    remove_leaf,
    spend,
    survey,
)


@reassociated
def distance(problem: Problem, row: int, center: np.ndarray) -> Scalar:
    values, total = problem.values[row], np.float32(0)
    if len(problem.value_codes):
        for channel in range(len(values)):
            total += abs(values[channel] - center[channel])
    else:
        for channel in range(len(values)):
            total += (values[channel] - center[channel]) * (values[channel] - center[channel])
    return total


@inlined
def _cost_at(problem: Problem, chain: Chain, row: int, leaf: Scalar) -> float:
    cost = distance(problem, row, chain.centers[chain.nodes[leaf, LABEL]])
    return problem.weights[row] * (cost + problem.per_condition * chain.nodes[leaf, SIZE])


@inlined
def child_of(nodes: np.ndarray, node: Scalar, codes: np.ndarray) -> Scalar:
    goes_right = codes[np.uint32(nodes[node, FEATURE])] > nodes[node, CODE]
    return np.uint32(nodes[node, LEFT + goes_right])


@pasted
def rows_of(chain: Chain, node: int) -> np.ndarray:
    return chain.rows[chain.nodes[node, BEGIN] : chain.nodes[node, END]]


@inlined
def _needs_weights(problem: Problem) -> bool:
    return problem.least_weight > 0 or problem.per_condition > 0


@subroutine
def tally(problem: Problem, chain: Chain, rows: np.ndarray, fresh: bool) -> None:
    """Add the rows' `other` to the sums by bin."""
    features, changes, weights = chain.features, chain.sums[0], chain.sums[1]
    if fresh:
        for plane in range(1 + _needs_weights(problem)):
            chain.sums[plane, : len(features)] = 0
    for row in rows:
        codes, change = problem.codes[row], chain.other[row]
        for slot in range(len(features)):
            changes[slot, codes[features[slot]]] += change
        if _needs_weights(problem):
            for slot in range(len(features)):
                weights[slot, codes[features[slot]]] += problem.weights[row]
    spend(chain, len(rows) * len(features) * (1 + _needs_weights(problem)))


@subroutine
def best_cut(
    problem: Problem, chain: Chain, taken: int, left_over: int, per_weight: float
) -> tuple[float, Scalar, int, int]:
    """The side of a cut with the least tallied sum, plus `per_weight` for each unit of weight.

    That side is for `taken` leaves and the other for `left_over`. Returns the sum, the feature, the
    code and the side.
    """
    best, best_slot, best_code, best_side = np.inf, 0, 0, LEFT
    total = weight = 0.0
    for code in range(N_BINS):
        total, weight = total + chain.sums[0, 0, code], weight + chain.sums[1, 0, code]
    total += per_weight * weight
    least, most = taken * problem.least_weight, weight - left_over * problem.least_weight
    is_weighed = _needs_weights(problem)
    for slot in range(len(chain.features)):
        low = low_weight = 0.0
        for code in range(N_BINS - 1):
            low += chain.sums[0, slot, code]
            on_left, on_right = low, total - low
            if is_weighed:
                low_weight += chain.sums[1, slot, code]
                on_left += per_weight * low_weight
                on_right = total - on_left if least <= weight - low_weight <= most else np.inf
                on_left = on_left if least <= low_weight <= most else np.inf
            if min(on_left, on_right) < best:
                best, best_slot, best_code = min(on_left, on_right), slot, code
                best_side = LEFT if on_left <= on_right else RIGHT
    spend(chain, 2 * N_BINS * len(chain.features))
    return best, np.int64(chain.features[best_slot]), best_code, best_side


@subroutine
def recut(problem: Problem, chain: Chain, node: int, must_change: bool) -> None:
    """Give a node its best cut for the subtrees that it has, which may swap places."""
    nodes, rows, now, scale = chain.nodes, rows_of(chain, node), 0.0, 0.0
    left, right = nodes[node, LEFT], nodes[node, RIGHT]
    for row in rows:
        codes = problem.codes[row]
        is_left = child_of(nodes, node, codes) == left
        leaf = np.uint32(right if is_left else left)
        while nodes[leaf, FEATURE] != LEAF:
            leaf = child_of(nodes, leaf, codes)
        own, other = chain.own[row], _cost_at(problem, chain, row, leaf)
        # Until the cut is chosen, `own` is the cost on the right and `other` what the left adds.
        chain.own[row] = other if is_left else own
        chain.other[row] = own - other if is_left else other - own
        now, scale = now + is_left * chain.other[row], scale + own
    tally(problem, chain, rows, True)
    cost, feature, code, side = best_cut(
        problem, chain, nodes[left, N_LEAVES], nodes[right, N_LEAVES], 0.0
    )
    if cost < (np.inf if must_change else now - 1e-7 * scale):
        nodes[node, FEATURE], nodes[node, CODE] = feature, code
        nodes[node, side], nodes[node, LEFT + RIGHT - side] = left, right
    for row in rows:
        chain.own[row] += (child_of(nodes, node, problem.codes[row]) == left) * chain.other[row]
    spend(chain, len(rows) * (24 + problem.values.shape[1] // 4))


@subroutine
def descend(problem: Problem, chain: Chain, top: int, recuts: bool) -> int:
    """Share out a subtree's rows, perhaps with a recut of each node first. Returns its nodes."""
    nodes, rows = chain.nodes, chain.rows
    count = survey(nodes, top, chain.order, problem.per_condition > 0)
    for node in chain.order[:count]:
        if nodes[node, FEATURE] == LEAF:
            continue
        if recuts:
            recut(problem, chain, node, False)
        begin, end, middle = nodes[node, BEGIN], nodes[node, END], np.uint64(nodes[node, BEGIN])
        codes, code = problem.codes[:, nodes[node, FEATURE]], nodes[node, CODE]
        for at in range(np.uint64(begin), np.uint64(end)):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += np.uint64(codes[row] <= code)
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        nodes[left, BEGIN], nodes[left, END] = begin, middle
        nodes[right, BEGIN], nodes[right, END] = middle, end
        spend(chain, 3 * (end - begin) + 100)
    return survey(nodes, top, chain.order, problem.per_condition > 0)


@inlined
def weight_of(problem: Problem, rows: np.ndarray) -> float:
    weight = 0.0
    for row in rows:
        weight += problem.weights[row]
    return weight


@subroutine
def _light_leaf(problem: Problem, chain: Chain, count: int) -> int:
    for node in chain.order[1:count]:
        if chain.nodes[node, FEATURE] == LEAF:
            rows, least = rows_of(chain, node), problem.least_weight
            if not len(rows) or (least and weight_of(problem, rows) < least):
                return node
    return -1


@subroutine
def _move_center(problem: Problem, chain: Chain, leaves: np.ndarray, label: int) -> None:
    """To the mean of its rows among these nodes, or to the bins of their median."""
    center, weight, bins = chain.centers[label], 0.0, chain.sums[0]
    by_median = len(problem.value_codes) > 0
    if by_median:
        bins[: len(center)] = 0
        spend(chain, N_BINS * len(center))
    center[:] = 0
    for leaf in leaves:
        if chain.nodes[leaf, FEATURE] != LEAF or chain.nodes[leaf, LABEL] != label:
            continue
        for row in rows_of(chain, leaf):
            own = problem.weights[row]
            weight += own
            if by_median:
                for channel in range(len(center)):
                    bins[channel, problem.value_codes[row, channel]] += own
            else:
                for channel in range(len(center)):
                    center[channel] += own * problem.values[row, channel]
        spend(chain, len(rows_of(chain, leaf)) * (4 + len(center) // (1 if by_median else 4)))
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
def settle(problem: Problem, chain: Chain, top: int, recuts: bool, recenters: bool) -> float:
    """Descend, remove the leaves that are too light, and return the subtree's cost."""
    nodes, count = chain.nodes, descend(problem, chain, top, recuts)
    leaf = _light_leaf(problem, chain, count)
    while leaf >= 0:
        remove_leaf(nodes, leaf)
        count = descend(problem, chain, top, False)
        leaf = _light_leaf(problem, chain, count)
    if recenters and problem.moves_centers and not problem.shares_labels:
        for at in range(count):
            if nodes[chain.order[at], FEATURE] == LEAF:
                _move_center(
                    problem, chain, chain.order[at : at + 1], nodes[chain.order[at], LABEL]
                )
    elif recenters and problem.moves_centers and top == 0:  # a shared label's rows are anywhere
        for label in range(len(chain.centers)):
            _move_center(problem, chain, chain.order[:count], label)
    total = 0.0
    for node in chain.order[:count]:
        if nodes[node, FEATURE] == LEAF:
            for row in rows_of(chain, node):
                chain.own[row] = _cost_at(problem, chain, row, node)
                total += chain.own[row]
    spend(chain, len(rows_of(chain, top)) * (6 + problem.values.shape[1] // 4))
    return total
