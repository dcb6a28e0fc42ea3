"""Random trees, whose cuts depend only on the centres.

Each cut falls in a gap between two centres' values in one feature. There are three forms:

- "uniform" draws a gap in proportion to its length.
- "squared_gaps" (Makarychev and Shan 2021) draws it in proportion to its squared length, and
  favours thresholds near its middle.
- "filtered" (after Gamlath, Jia, Polak and Svensson 2021) draws one uniform cut for all the leaves
  at once, but none that separates two very close centres.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from gpuclust.explainable.builders.tree_builder import TreeBuilder, largest_on_the_left
from gpuclust.explainable.problem import TreeProblem


class Form(NamedTuple):
    """One way to draw the cuts."""

    power: int  # a gap's chance is its length to this power
    is_filtered: bool = False  # one draw cuts all the leaves, and spares close pairs of centres


FORMS = {
    "uniform": Form(power=1),
    "filtered": Form(power=1, is_filtered=True),
    "squared_gaps": Form(power=2),
}


def grow_random(problem: TreeProblem) -> TreeBuilder:
    """Draw cuts until every leaf has one centre, or cannot be cut."""
    is_auto = problem.random_cuts == "auto"
    form = FORMS[problem.data.objective.auto_random_cuts if is_auto else problem.random_cuts]
    centers, tree = problem.cut_centers, TreeBuilder()
    values = np.sort(centers, axis=0)
    lows, highs = values[:-1], values[1:]  # (k - 1, n_features): the gaps
    # For each leaf still to be cut: its centres, and the (2, n_features) span where a cut may fall.
    leaves: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    center_below: dict[int, float] = {}  # by node: the largest value of a centre that goes left

    def open_leaf(node: int, leaf_centers: np.ndarray) -> None:
        """Queue a leaf that can be cut, with a span as balanced as max_depth asks, if any is."""
        if problem.may_cut(tree.depth[node]):
            for least in (problem.least_centers(len(leaf_centers), tree.depth[node]), 1):
                ordered = np.sort(centers[leaf_centers], axis=0)
                if (ordered[least - 1] < ordered[-least]).any():
                    leaves[node] = leaf_centers, ordered[[least - 1, -least]]
                    return

    def gaps_within(span: np.ndarray) -> np.ndarray:
        return (span[0] <= lows) & (highs <= span[1]) & (lows < highs)

    open_leaf(0, np.arange(len(centers)))
    while leaves:
        chosen = list(leaves) if form.is_filtered else [next(iter(leaves))]
        allowed = np.logical_or.reduce([gaps_within(leaves[node][1]) for node in chosen])
        if form.is_filtered:
            safe = allowed.copy()
            centers_by_leaf = [leaf_centers for leaf_centers, _ in leaves.values()]
            for pair in _close_pairs(centers, centers_by_leaf):
                safe &= ~gaps_within(np.sort(centers[pair], axis=0))
            allowed = safe if safe.any() else allowed
        feature, threshold = _draw(lows, highs, allowed, form.power, problem.random)
        for node in chosen:
            leaf_centers, span = leaves[node]
            if span[0, feature] <= threshold < span[1, feature]:
                del leaves[node]
                along = centers[leaf_centers, feature]
                center_below[node] = along[along <= threshold].max()
                for child in tree.split_centers(node, feature, threshold, leaf_centers, along):
                    open_leaf(*child)

    # A TreeBuilder's threshold is the largest value that goes left, not the number that was drawn.
    row_below = largest_on_the_left(problem.data.backend, problem.cut_rows, tree.flat())
    for node, value in center_below.items():
        tree.threshold[node] = max(value, row_below[node])
    return tree


def _close_pairs(centers: np.ndarray, leaves: list[np.ndarray]) -> np.ndarray:
    """List the pairs of centres that share a leaf and are very close, (n_pairs, 2).

    `leaves` has the indices of each leaf's centres. A pair is close if its L1 distance is at most
    1 / k^4 of the largest between two centres in any one leaf.
    """
    pairs = np.concatenate([leaf[np.transpose(np.triu_indices(len(leaf), 1))] for leaf in leaves])
    distances = np.concatenate([pdist(centers[leaf], "cityblock") for leaf in leaves])
    return pairs[distances <= distances.max() / float(len(centers)) ** 4]


def _draw(
    lows: np.ndarray,
    highs: np.ndarray,
    allowed: np.ndarray,
    power: int,
    random: np.random.RandomState,
) -> tuple[int, float]:
    """Draw an allowed gap. Return its feature, and the mean of `power` uniform points in it."""
    low, high, features = lows[allowed], highs[allowed], np.nonzero(allowed)[1]
    chances = ((high - low) / (high - low).max()) ** power
    gap = random.choice(len(chances), p=chances / chances.sum())
    threshold = random.uniform(low[gap], high[gap], power).mean()
    return int(features[gap]), min(threshold, np.nextafter(high[gap], -np.inf))
