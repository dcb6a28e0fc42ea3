"""What the compiled search works on: a weighted sample in bins, and a tree in a table."""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import inlined, subroutine

N_BINS = 128

# The columns of the table. The first five are the tree, and the others follow from them.
FEATURE, CODE, LEFT, RIGHT, LABEL, PARENT, DEPTH, HEIGHT, N_LEAVES, SIZE, BEGIN, END = range(12)
LEAF, FREE = -1, -2  # in the place of a feature


class Problem(NamedTuple):
    codes: np.ndarray  # (n_rows, n_features) uint8: a row goes left if its bin is at most CODE
    values: np.ndarray  # (n_rows, n_channels) float32, on which costs are measured
    weights: np.ndarray
    value_codes: np.ndarray  # for medians, the bins of the values; else empty
    levels: np.ndarray  # (n_channels, N_BINS): a value in each of those bins
    max_leaves: int
    max_depth: int
    least_weight: float  # of a leaf; 0 for any that has a row
    per_condition: float  # what a unit of weight pays for each condition of its explanation
    moves_centers: bool
    shares_labels: bool


class Chain(NamedTuple):
    """A tree, and the room to change it."""

    nodes: np.ndarray  # (2 * max_leaves - 1, 12) int32; the root is the first
    centers: np.ndarray  # (n_labels, n_channels) float32
    order: np.ndarray  # the nodes of the subtree at hand, parents first
    rows: np.ndarray  # its rows: those of a node run from its BEGIN to its END
    own: np.ndarray  # by row: its weighted cost now
    other: np.ndarray  # by row: its weighted cost if it went elsewhere
    features: np.ndarray  # those that this move may cut
    sums: np.ndarray  # (2, at least as many, N_BINS): changes of cost, and weights
    counters: np.ndarray  # uint64: the random state, and the work done


@inlined
def uniform(chain: Chain) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    chain.counters[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = chain.counters[0]
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@inlined
def below(chain: Chain, end: int) -> int:
    return int(uniform(chain) * end)


@inlined
def spend(chain: Chain, work: int) -> None:
    chain.counters[1] += np.uint64(work)


@subroutine
def survey(nodes: np.ndarray, top: int, order: np.ndarray, with_sizes: bool) -> int:
    """List a subtree in `order` and bring its derived columns up to date. Returns its nodes."""
    order[0], count, at = top, 1, 0
    while at < count:
        node, at = order[at], at + 1
        if nodes[node, FEATURE] == LEAF:
            continue
        for side in (LEFT, RIGHT):
            child = nodes[node, side]
            order[count], count = child, count + 1
            nodes[child, PARENT], nodes[child, DEPTH] = node, nodes[node, DEPTH] + 1
            is_new, step = with_sizes, node
            while is_new and step:
                above = nodes[step, PARENT]
                is_new = nodes[above, FEATURE] != nodes[node, FEATURE] or nodes[above, side] != step
                step = above
            nodes[child, SIZE] = nodes[node, SIZE] + is_new
    for at in range(count - 1, -1, -1):
        node = order[at]
        nodes[node, HEIGHT], nodes[node, N_LEAVES] = 0, 1
        if nodes[node, FEATURE] != LEAF:
            left, right = nodes[node, LEFT], nodes[node, RIGHT]
            nodes[node, HEIGHT] = 1 + max(nodes[left, HEIGHT], nodes[right, HEIGHT])
            nodes[node, N_LEAVES] = nodes[left, N_LEAVES] + nodes[right, N_LEAVES]
    return count


@inlined
def sibling(nodes: np.ndarray, node: int) -> int:
    parent = nodes[node, PARENT]
    return nodes[parent, LEFT] + nodes[parent, RIGHT] - node


@subroutine
def remove_leaf(nodes: np.ndarray, leaf: int) -> None:
    """Its sibling takes their parent's row of the table."""
    parent, other = nodes[leaf, PARENT], sibling(nodes, leaf)
    for column in range(PARENT):
        nodes[parent, column] = nodes[other, column]
    nodes[leaf, FEATURE] = nodes[other, FEATURE] = FREE


@subroutine
def add_leaf(nodes: np.ndarray, node: int, feature: int, code: int, side: int, label: int) -> None:
    """Put a cut above the node, with the new leaf on this side (LEFT or RIGHT)."""
    moved = 0
    while nodes[moved, FEATURE] != FREE:
        moved += 1
    leaf = moved + 1
    while nodes[leaf, FEATURE] != FREE:
        leaf += 1
    for column in range(PARENT):
        nodes[moved, column] = nodes[node, column]
    nodes[leaf, FEATURE], nodes[leaf, LABEL] = LEAF, label
    nodes[node, FEATURE], nodes[node, CODE] = feature, code
    nodes[node, side], nodes[node, LEFT + RIGHT - side] = leaf, moved
