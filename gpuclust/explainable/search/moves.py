"""Simulated annealing over the shape of the tree.

A move works in one subtree. It takes some leaves out and puts as many back wherever they gain most,
or rotates two cuts, or forces a cut onto another feature. The subtree then descends, and is kept
if it costs no more than the temperature allows.
"""

import math

import numpy as np

from gpuclust.backends.jit import compiled, inlined, pasted, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.descent import (
    best_cut,
    child_of,
    distance,
    recut,
    rows_of,
    settle,
    tally,
    weight_of,
)
from gpuclust.explainable.search.state import (
    BEGIN,
    DEPTH,
    END,
    FEATURE,
    HEIGHT,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    N_LEAVES,
    PARENT,
    RIGHT,
    SIZE,
    Chain,
    Problem,
    add_leaf,
    below,
    remove_leaf,
    sibling,
    spend,
    survey,
    uniform,
)

MOST_FEATURES = 64  # that one move looks at
MOST_SWEEPS = 12


@pasted
def _with_features(chain: Chain, count: int) -> Chain:
    nodes, centers, order, rows, own, other, features, sums, counters = chain
    return Chain(nodes, centers, order, rows, own, other, features[:count], sums, counters)


@subroutine
def _some_features(chain: Chain, count: int) -> None:
    """Shuffle a random choice of the features to the front."""
    features = chain.features
    for slot in range(count):
        other = slot + below(chain, len(features) - slot)
        features[slot], features[other] = features[other], features[slot]


@subroutine
def _random_leaf(chain: Chain, top: int) -> Scalar:
    nodes, node = chain.nodes, top
    while nodes[node, FEATURE] != LEAF:
        is_left = below(chain, nodes[node, N_LEAVES]) < nodes[nodes[node, LEFT], N_LEAVES]
        node = nodes[node, LEFT if is_left else RIGHT]
    return node


@subroutine
def _draw_row(chain: Chain, rows: np.ndarray, chances: np.ndarray, sign: float) -> Scalar:
    """In proportion to the positive values of sign * chances; or -1."""
    total = 0.0
    for row in rows:
        total += max(sign * chances[row], 0.0)
    total *= uniform(chain)
    for row in rows:
        total -= max(sign * chances[row], 0.0)
        if total < 0:
            return np.int64(row)
    return -1


@subroutine
def _open_subtree(problem: Problem, chain: Chain, top: int) -> None:
    """Find the rows that reach a node."""
    nodes, rows, count, node = chain.nodes, chain.rows, len(chain.rows), top
    for at in range(count):
        rows[at] = at
    while node:
        parent, kept = nodes[node, PARENT], 0
        for row in rows[:count]:
            rows[kept] = row
            kept += child_of(nodes, parent, problem.codes[row]) == node
        spend(chain, 2 * count)
        node, count = parent, kept
    nodes[top, BEGIN], nodes[top, END] = 0, count


@subroutine
def _label_to_add(problem: Problem, chain: Chain, top: int, uses: np.ndarray, renew: bool) -> int:
    """One that no leaf has, perhaps moved to a costly row; or else the best for such a row."""
    uses[:] = 0
    for node in range(len(chain.nodes)):
        if chain.nodes[node, FEATURE] == LEAF:
            uses[chain.nodes[node, LABEL]] += 1
    row = _draw_row(chain, rows_of(chain, top), chain.own, 1.0)
    if row < 0:
        return -1
    first, best, least = below(chain, len(uses)), -1, np.inf
    for step in range(len(uses) if problem.moves_centers else 0):
        label = (first + step) % len(uses)
        if not uses[label]:
            for channel in range(chain.centers.shape[1] if renew else 0):
                chain.centers[label, channel] = problem.values[row, channel]
            return label
    for label in range(len(uses)):
        cost = distance(problem, row, chain.centers[label])
        if cost < least:
            best, least = label, cost
    return best


@subroutine
def _graft(problem: Problem, chain: Chain, top: int, label: int, anywhere: bool) -> bool:
    """Add a leaf above the best node, or any, on the path of a row that would gain by it."""
    nodes, rows = chain.nodes, rows_of(chain, top)
    for row in rows:
        cost = problem.weights[row] * distance(problem, row, chain.centers[label])
        chain.other[row] = cost - chain.own[row]
    spend(chain, len(rows) * (10 + problem.values.shape[1] // 4))
    row, node = _draw_row(chain, rows, chain.other, -1.0), top
    if row < 0:
        return False
    while nodes[node, FEATURE] != LEAF:
        node = child_of(nodes, node, problem.codes[row])
    lowest = nodes[node, DEPTH]
    only = lowest - below(chain, lowest - nodes[top, DEPTH] + 1) if anywhere else -1
    tally(problem, chain, rows_of(chain, node), True)
    best, place, feature, code, side = np.inf, -1, 0, 0, 0
    while True:
        fits = nodes[node, DEPTH] + nodes[node, HEIGHT] < problem.max_depth
        if fits and (only < 0 or nodes[node, DEPTH] == only):
            per_weight = problem.per_condition * nodes[node, SIZE]
            found = best_cut(problem, chain, 1, nodes[node, N_LEAVES], per_weight)
            cost = found[0]
            if problem.per_condition:
                cost += problem.per_condition * weight_of(problem, rows_of(chain, node))
            if cost < best:
                best, place, (feature, code, side) = cost, node, found[1:]
        if node == top or nodes[node, DEPTH] == only:
            break
        tally(problem, chain, rows_of(chain, sibling(nodes, node)), False)
        node = nodes[node, PARENT]
    if place >= 0:
        add_leaf(nodes, place, feature, code, side, label)
    return place >= 0


@subroutine
def _regraft(problem: Problem, chain: Chain, top: int, uses: np.ndarray, spare: int) -> None:
    nodes, count = chain.nodes, 0
    if not spare or uniform(chain) < 0.5:
        count = 1
        while uniform(chain) < 0.5:
            count += 1
        count = min(count, nodes[top, N_LEAVES] - 1)
    for _ in range(count):
        remove_leaf(nodes, _random_leaf(chain, top))
        survey(nodes, top, chain.order, problem.per_condition > 0)
    for _ in range(count + min(spare, 2)):
        settle(problem, chain, top, False, False)
        label = _label_to_add(problem, chain, top, uses, uniform(chain) < 0.4 or spare > 0)
        n_features = len(chain.features)
        if uniform(chain) < 0.5:
            n_features = 1 + below(chain, n_features)
            _some_features(chain, n_features)
        if label >= 0:
            _graft(problem, _with_features(chain, n_features), top, label, uniform(chain) < 0.3)


@subroutine
def _force_feature(problem: Problem, chain: Chain, top: int) -> None:
    features, count = chain.features, len(chain.features)
    count = 1 + below(chain, count)
    _some_features(chain, count)
    for slot in range(count):
        if features[slot] == chain.nodes[top, FEATURE] and count > 1:
            count -= 1
            features[slot], features[count] = features[count], features[slot]
            break
    recut(problem, _with_features(chain, count), top, True)


@subroutine
def _rotate(problem: Problem, chain: Chain, top: int) -> None:
    """Let a cut and one below it change places, so that the branch between them changes parent."""
    nodes, side, low_side = chain.nodes, LEFT + below(chain, 2), LEFT + below(chain, 2)
    if nodes[nodes[top, side], FEATURE] == LEAF:
        side = LEFT + RIGHT - side
    inner, uncle = nodes[top, side], nodes[top, LEFT + RIGHT - side]
    if (
        nodes[inner, FEATURE] == LEAF
        or nodes[uncle, DEPTH] + nodes[uncle, HEIGHT] >= problem.max_depth
    ):
        return
    outer, between = nodes[inner, low_side], nodes[inner, LEFT + RIGHT - low_side]
    for column in range(LEFT):
        nodes[top, column], nodes[inner, column] = nodes[inner, column], nodes[top, column]
    nodes[top, low_side], nodes[top, LEFT + RIGHT - low_side] = outer, inner
    nodes[inner, side], nodes[inner, LEFT + RIGHT - side] = between, uncle


@subroutine
def _move(
    problem: Problem, chain: Chain, uses: np.ndarray, temperature: float
) -> tuple[float, bool]:
    """Returns the change of cost, and whether to keep it."""
    nodes = chain.nodes
    survey(nodes, 0, chain.order, problem.per_condition > 0)
    spend(chain, 20 * len(nodes))
    spare, top = problem.max_leaves - nodes[0, N_LEAVES], _random_leaf(chain, 0)
    kind = uniform(chain)
    top, climb, least = nodes[top, PARENT], 0.7 if kind < 0.6 else 0.5, 3 if kind < 0.6 else 2
    while top and (uniform(chain) < climb or nodes[top, N_LEAVES] < least):
        top = nodes[top, PARENT]
    _open_subtree(problem, chain, top)
    before, n_leaves = settle(problem, chain, top, False, False), nodes[top, N_LEAVES]
    if kind < 0.6 or n_leaves == 1:
        _regraft(problem, chain, top, uses, spare)
    elif kind < 0.8:
        _force_feature(problem, chain, top)
    else:
        _rotate(problem, chain, top)

    limit = before - temperature * math.log(1 - uniform(chain))
    cost = settle(problem, chain, top, False, True)
    for _ in range(MOST_SWEEPS):
        last, cost = cost, settle(problem, chain, top, True, True)
        if last - cost <= 1e-5 * cost or cost - 2 * (last - cost) > limit:
            break
    # Where conditions have a price, fewer leaves could pay; but the leaves asked for come first.
    if problem.per_condition and not problem.shares_labels and nodes[top, N_LEAVES] != n_leaves:
        return cost - before, nodes[top, N_LEAVES] > n_leaves
    return cost - before, cost < limit


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


def anneal(
    problem: Problem,
    nodes: np.ndarray,
    centers: np.ndarray,
    seed: int,
    most_work: float,
    most_moves: float,
    temperatures: tuple[float, float],
) -> float:
    """Improve a tree in place, and return its cost. Temperatures are shares of a leaf's cost."""
    n, n_features = problem.codes.shape
    n_seen = min(n_features, MOST_FEATURES)
    # The arrays are made here, because Numba would compile each of these functions of NumPy's.
    chain = Chain(
        nodes,
        centers,
        np.empty(len(nodes), np.int32),
        np.empty(n, np.uint32),
        np.empty(n, np.float32),
        np.empty(n, np.float32),
        np.arange(n_features, dtype=np.uint32),
        np.zeros((2, max(n_seen, len(problem.levels)), N_BINS), np.float32),
        np.array([seed, 0], np.uint64),
    )
    kept, best = ((np.empty_like(nodes), np.empty_like(centers)) for _ in range(2))
    return _anneal(problem, chain, kept, best, most_work, most_moves, temperatures)


@inlined
def _save(chain: Chain, copy: tuple[np.ndarray, np.ndarray]) -> None:
    _copy(chain.nodes, copy[0])
    _copy(chain.centers, copy[1])


@inlined
def _restore(chain: Chain, copy: tuple[np.ndarray, np.ndarray]) -> None:
    _copy(copy[0], chain.nodes)
    _copy(copy[1], chain.centers)


@compiled
def _anneal(
    problem: Problem,
    everything: Chain,
    kept: tuple[np.ndarray, np.ndarray],
    best: tuple[np.ndarray, np.ndarray],
    most_work: float,
    most_moves: float,
    temperatures: tuple[float, float],
) -> float:
    nodes, n_seen = everything.nodes, min(len(everything.features), MOST_FEATURES)
    chain, uses = _with_features(everything, n_seen), np.empty(len(everything.centers), np.int32)
    _open_subtree(problem, chain, 0)
    cost = least = settle(problem, chain, 0, False, True)
    _save(chain, kept)
    _save(chain, best)
    n_moves, most_leaves = 0, nodes[0, N_LEAVES]
    while cost > 0 and chain.counters[1] < most_work and n_moves < most_moves:
        done = max(chain.counters[1] / most_work, n_moves / most_moves)
        _some_features(everything, n_seen)
        heat = temperatures[0] + done * (temperatures[1] - temperatures[0])
        change, is_kept = _move(problem, chain, uses, heat * cost / problem.max_leaves)
        n_moves += 1
        if not is_kept:
            _restore(chain, kept)
            continue
        cost += change
        survey(nodes, 0, chain.order, problem.per_condition > 0)
        _save(chain, kept)
        grew = nodes[0, N_LEAVES] > most_leaves and not problem.shares_labels
        if cost < least or grew:
            least, most_leaves = cost, max(most_leaves, nodes[0, N_LEAVES])
            _save(chain, best)
    _restore(chain, best)
    return least
