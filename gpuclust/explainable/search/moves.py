"""The moves of the annealing.

Each move changes one random subtree in one of three ways:

- A regraft removes some leaves, and adds as many again where they gain most.
- A forced recut moves the subtree's top cut to another feature.
- A rotation swaps the top cut with one of the two cuts under it.

The subtree's cuts and centres are then refitted until they stop improving. The move is accepted if
it lowers the cost, or raises it by less than a random amount that scales with the temperature.
"""

import numpy as np

from gpuclust.backends.jit import pasted, subroutine
from gpuclust.backends.layout import Scalar
from gpuclust.explainable.search.cuts import ALWAYS, recut
from gpuclust.explainable.search.descent import (
    KEEP_CENTERS,
    KEEP_CUTS,
    RECENTER,
    RECUT,
    RECUT_AGAIN,
    refit_subtree,
)
from gpuclust.explainable.search.histograms import (
    ACCUMULATE,
    CLEAR_FIRST,
    add_to_histograms,
    best_cut,
)
from gpuclust.explainable.search.rows import (
    child_of,
    distance,
    rows_of,
    total_weight,
)
from gpuclust.explainable.search.state import (
    DEPTH,
    FEATURE,
    HEIGHT,
    LABEL,
    LEAF,
    LEFT,
    N_CONDITIONS,
    N_LEAVES,
    PARENT,
    RIGHT,
    UNSETTLED,
    Chain,
    SearchProblem,
    add_leaf,
    count_work,
    index_subtree,
    random_below,
    remove_leaf,
    sibling,
    uniform,
)

MAX_SWEEPS = 12  # a move refits its subtree's cuts at most this many times
SWEEP_TOLERANCE = 3e-4  # and stops once a sweep gains less than this share of the cost
HOPELESS = 0.4  # a move that is over its limit by this share of a leaf's cost gets no sweep

# A uniform draw picks a regraft if it is below the first of these, a forced recut if it is below
# the second, and otherwise a rotation.
REGRAFT_BELOW, FORCED_RECUT_BELOW = 0.7, 0.85
# A move's subtree is found by climbing from a random leaf. These are the chance of each further
# step up, and the fewest leaves that the subtree should have.
P_CLIMB_TO_REGRAFT, MIN_LEAVES_TO_REGRAFT = 0.62, 3
P_CLIMB, MIN_LEAVES = 0.45, 2

# The chances within a regraft.
P_REMOVE_FROM_SHORT_TREE = 0.5  # leaves are removed even though the tree has too few
P_REMOVE_ANOTHER = 0.5  # one more leaf is removed
P_RESEED_CENTER = 0.4  # a new leaf's centre restarts at a costly row
P_FEWER_FEATURES = 0.5  # a new leaf's cut may use only a random subset of the features
P_RANDOM_DEPTH = 0.3  # a new leaf goes in at a random depth instead of the best one
MAX_EXTRA_LEAVES = 2  # a tree with too few leaves gains at most this many in one move

POSITIVE, NEGATIVE = 1.0, -1.0  # which entries _draw_row draws from


@pasted
def with_features(chain: Chain, count: int) -> Chain:
    """Return the same chain, restricted to its first `count` features."""
    (
        nodes,
        centers,
        leaf_costs,
        order,
        rows,
        costs,
        changes,
        walk,
        features,
        histograms,
        counters,
    ) = chain
    return Chain(
        nodes,
        centers,
        leaf_costs,
        order,
        rows,
        costs,
        changes,
        walk,
        features[:count],
        histograms,
        counters,
    )


@subroutine
def shuffle_features(chain: Chain, count: int) -> None:
    """Move `count` features, drawn at random, to the front of the chain's list."""
    features = chain.features
    for slot in range(count):
        other = slot + random_below(chain, len(features) - slot)
        features[slot], features[other] = features[other], features[slot]


@subroutine
def _random_leaf(chain: Chain, top: int) -> Scalar:
    """Draw one of the leaves under `top`, each with the same chance."""
    nodes, node = chain.nodes, top
    while nodes[node, FEATURE] != LEAF:
        is_left = random_below(chain, nodes[node, N_LEAVES]) < nodes[nodes[node, LEFT], N_LEAVES]
        node = nodes[node, LEFT if is_left else RIGHT]
    return node


@subroutine
def _draw_row(chain: Chain, rows: np.ndarray, chances: np.ndarray, sign: float) -> Scalar:
    """Draw a row in proportion to max(sign * chances[row], 0), or -1 if all of those are 0."""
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
def _label_to_add(
    problem: SearchProblem, chain: Chain, top: int, label_uses: np.ndarray, reseed: bool
) -> int:
    """Choose the label of a new leaf under `top`, or -1 if no row there has any cost.

    It draws a row in proportion to its cost. If some label has no leaf, that label is chosen, and
    with `reseed` its centre moves to the row. Otherwise the row's nearest centre is chosen.
    `label_uses` is scratch space, (n_labels,).
    """
    label_uses[:] = 0
    for node in range(len(chain.nodes)):
        if chain.nodes[node, FEATURE] == LEAF:
            label_uses[chain.nodes[node, LABEL]] += 1
    row = _draw_row(chain, rows_of(chain, top), chain.costs, POSITIVE)
    if row < 0:
        return -1
    first, best, least = random_below(chain, len(label_uses)), -1, np.inf
    for step in range(len(label_uses) if problem.moves_centers else 0):
        label = (first + step) % len(label_uses)
        if not label_uses[label]:
            for channel in range(chain.centers.shape[1] if reseed else 0):
                chain.centers[label, channel] = problem.values[row, channel]
            return label
    for label in range(len(label_uses)):
        cost = distance(problem, chain, row, label)
        if cost < least:
            best, least = label, cost
    return best


@subroutine
def _graft(problem: SearchProblem, chain: Chain, top: int, label: int, random_depth: bool) -> bool:
    """Add a leaf with this label under `top`, and tell whether a place was found for it.

    It draws a row that would gain from the label, and puts the new cut above the node on that row's
    path where it gains most. With `random_depth`, only one random node of the path is tried.
    """
    nodes, rows = chain.nodes, rows_of(chain, top)
    for row in rows:
        cost = problem.weights[row] * distance(problem, chain, row, label)
        chain.changes[row] = cost - chain.costs[row]
    count_work(chain, len(rows) * (12 + problem.values.shape[1] // 4))
    row, node = _draw_row(chain, rows, chain.changes, NEGATIVE), top
    if row < 0:
        return False
    while nodes[node, FEATURE] != LEAF:
        node = child_of(nodes, node, problem.codes[row])
    leaf_depth = nodes[node, DEPTH]
    only_depth = (
        leaf_depth - random_below(chain, leaf_depth - nodes[top, DEPTH] + 1) if random_depth else -1
    )
    add_to_histograms(problem, chain, rows_of(chain, node), CLEAR_FIRST)
    best, best_node, feature, code, side = np.inf, -1, 0, 0, 0
    # Climb from that row's leaf. Adding each sibling's rows makes the histograms of the parent.
    while True:
        fits = nodes[node, DEPTH] + nodes[node, HEIGHT] < problem.max_depth
        if fits and (only_depth < 0 or nodes[node, DEPTH] == only_depth):
            per_weight = problem.condition_cost * nodes[node, N_CONDITIONS]
            found = best_cut(problem, chain, 1, nodes[node, N_LEAVES], per_weight)
            cost = found[0]
            if problem.condition_cost:
                cost += problem.condition_cost * total_weight(problem, rows_of(chain, node))
            if cost < best:
                best, best_node, (feature, code, side) = cost, node, found[1:]
        if node == top or nodes[node, DEPTH] == only_depth:
            break
        add_to_histograms(problem, chain, rows_of(chain, sibling(nodes, node)), ACCUMULATE)
        node = nodes[node, PARENT]
    if best_node >= 0:
        add_leaf(nodes, best_node, feature, code, side, label)
    return best_node >= 0


@subroutine
def _regraft(
    problem: SearchProblem, chain: Chain, top: int, label_uses: np.ndarray, n_missing: int
) -> None:
    """Remove a few random leaves under `top`, and add as many again.

    `n_missing` is how far the whole tree is short of max_leaves. Some of those are added too.
    """
    nodes, count = chain.nodes, 0
    if not n_missing or uniform(chain) < P_REMOVE_FROM_SHORT_TREE:
        count = 1
        while uniform(chain) < P_REMOVE_ANOTHER:
            count += 1
        count = min(count, nodes[top, N_LEAVES] - 1)
    for _ in range(count):
        remove_leaf(nodes, _random_leaf(chain, top))
        index_subtree(nodes, top, chain.order, problem.condition_cost > 0)
    for _ in range(count + min(n_missing, MAX_EXTRA_LEAVES)):
        refit_subtree(problem, chain, top, KEEP_CUTS, KEEP_CENTERS)
        reseed = uniform(chain) < P_RESEED_CENTER or n_missing > 0
        label = _label_to_add(problem, chain, top, label_uses, reseed)
        n_features = len(chain.features)
        if uniform(chain) < P_FEWER_FEATURES:
            n_features = 1 + random_below(chain, n_features)
            shuffle_features(chain, n_features)
        if label >= 0:
            random_depth = uniform(chain) < P_RANDOM_DEPTH
            _graft(problem, with_features(chain, n_features), top, label, random_depth)


@subroutine
def _force_feature(problem: SearchProblem, chain: Chain, top: int) -> None:
    """Give `top` its best cut among some random features, other than the one it tests now."""
    features, count = chain.features, len(chain.features)
    count = 1 + random_below(chain, count)
    shuffle_features(chain, count)
    for slot in range(count):
        if features[slot] == chain.nodes[top, FEATURE] and count > 1:
            count -= 1
            features[slot], features[count] = features[count], features[slot]
            break
    recut(problem, with_features(chain, count), top, ALWAYS)


@subroutine
def _rotate(problem: SearchProblem, chain: Chain, top: int) -> None:
    """Swap the cut at `top` with a child's cut, as in the rotation of a search tree.

    The child's `outer` subtree moves up a level, its `between` subtree changes parent, and the
    other child of `top`, the `uncle`, moves down. Nothing happens if that would exceed max_depth.
    """
    nodes = chain.nodes
    side = LEFT + random_below(chain, 2)
    low_side = LEFT + random_below(chain, 2)
    if nodes[nodes[top, side], FEATURE] == LEAF:
        side = LEFT + RIGHT - side
    inner, uncle = nodes[top, side], nodes[top, LEFT + RIGHT - side]
    if (
        nodes[inner, FEATURE] == LEAF
        or nodes[uncle, DEPTH] + nodes[uncle, HEIGHT] >= problem.max_depth
    ):
        return
    outer, between = nodes[inner, low_side], nodes[inner, LEFT + RIGHT - low_side]
    for column in range(LEFT):  # FEATURE and BIN
        nodes[top, column], nodes[inner, column] = nodes[inner, column], nodes[top, column]
    nodes[top, low_side], nodes[top, LEFT + RIGHT - low_side] = outer, inner
    nodes[inner, side], nodes[inner, LEFT + RIGHT - side] = between, uncle


@subroutine
def random_subtree(chain: Chain, is_regraft: bool) -> Scalar:
    """Draw the top of the subtree that a move changes, by climbing from a random leaf."""
    nodes = chain.nodes
    top = nodes[_random_leaf(chain, 0), PARENT]
    p_climb = P_CLIMB_TO_REGRAFT if is_regraft else P_CLIMB
    min_leaves = MIN_LEAVES_TO_REGRAFT if is_regraft else MIN_LEAVES
    while top and (uniform(chain) < p_climb or nodes[top, N_LEAVES] < min_leaves):
        top = nodes[top, PARENT]
    return top


@subroutine
def make_move(
    problem: SearchProblem,
    chain: Chain,
    top: int,
    kind: float,
    label_uses: np.ndarray,
    limit: float,
) -> tuple[float, bool]:
    """Change the subtree under `top`. Return its new cost, and whether to accept the move."""
    nodes = chain.nodes
    n_leaves, n_missing = nodes[top, N_LEAVES], problem.max_leaves - nodes[0, N_LEAVES]
    if kind < REGRAFT_BELOW or n_leaves == 1:
        _regraft(problem, chain, top, label_uses, n_missing)
    elif kind < FORCED_RECUT_BELOW:
        _force_feature(problem, chain, top)
    else:
        _rotate(problem, chain, top)

    cost = refit_subtree(problem, chain, top, KEEP_CUTS, RECENTER)
    is_hopeless = cost - limit > HOPELESS * limit / n_leaves and nodes[top, N_LEAVES] <= n_leaves
    for sweep in range(0 if is_hopeless else MAX_SWEEPS):
        if not nodes[top, UNSETTLED]:
            break
        last, cost = (
            cost,
            refit_subtree(problem, chain, top, RECUT_AGAIN if sweep else RECUT, RECENTER),
        )
        # Stop at convergence, or when three more sweeps as good as this would not reach the limit.
        if last - cost <= SWEEP_TOLERANCE * cost or cost - 3 * (last - cost) > limit:
            break
    # When conditions cost something, dropping a cluster can lower the cost. The user asked for that
    # cluster, so more leaves always win.
    if problem.condition_cost and not problem.shares_labels and nodes[top, N_LEAVES] != n_leaves:
        return cost, nodes[top, N_LEAVES] > n_leaves
    return cost, cost < limit
