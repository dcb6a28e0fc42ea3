"""Random trees, which read only the centres. Each cut falls in a gap between two centres' values.

"uniform" draws a gap in proportion to its length. "squared_gaps" (Makarychev and Shan 2021) does so
by its squared length, and favours its middle. "filtered" (after Gamlath, Jia, Polak and Svensson
2021) draws one uniform cut for all the leaves, but none that parts two very close centres.
"""

import numpy as np
from scipy.spatial.distance import pdist

from gpuclust.explainable.builders.tree_builder import TreeBuilder, largest_on_the_left
from gpuclust.explainable.problem import TreeProblem

FORMS = ("uniform", "filtered", "squared_gaps")


def grow_random(task: TreeProblem) -> TreeBuilder:
    form = task.random_cuts
    if form == "auto":
        form = "squared_gaps" if task.sample.objective == "kmeans" else "uniform"
    centers, tree = task.cut_centers, TreeBuilder()
    values = np.sort(centers, axis=0)
    lows, highs = values[:-1], values[1:]  # (k - 1, n_features): the gaps
    leaves: dict[
        int, tuple[np.ndarray, np.ndarray]
    ] = {}  # their centres, and the gaps open to them
    center_below: dict[int, float] = {}

    def open_leaf(node: int, own: np.ndarray) -> None:
        if task.may_cut(tree.depth[node]):
            for least in (task.least_centers(len(own), tree.depth[node]), 1):
                ordered = np.sort(centers[own], axis=0)
                if (ordered[least - 1] < ordered[-least]).any():
                    leaves[node] = own, ordered[[least - 1, -least]]
                    return

    def inside(span: np.ndarray) -> np.ndarray:
        return (span[0] <= lows) & (highs <= span[1]) & (lows < highs)

    open_leaf(0, np.arange(len(centers)))
    while leaves:
        chosen = list(leaves) if form == "filtered" else [next(iter(leaves))]
        allowed = np.logical_or.reduce([inside(leaves[node][1]) for node in chosen])
        if form == "filtered":
            spared = allowed.copy()
            for pair in _close_pairs(centers, [own for own, _ in leaves.values()]):
                spared &= ~inside(np.sort(centers[pair], axis=0))
            allowed = spared if spared.any() else allowed
        feature, threshold = _draw(lows, highs, allowed, form == "squared_gaps", task.random)
        for node in chosen:
            own, span = leaves[node]
            if span[0, feature] <= threshold < span[1, feature]:
                del leaves[node]
                along = centers[own, feature]
                center_below[node] = along[along <= threshold].max()
                for child in tree.split_centers(node, feature, threshold, own, along):
                    open_leaf(*child)

    row_below = largest_on_the_left(task.sample.backend, task.cut_rows, tree.flat())
    for node, value in center_below.items():
        tree.threshold[node] = max(value, row_below[node])
    return tree


def _close_pairs(centers: np.ndarray, leaves: list[np.ndarray]) -> np.ndarray:
    """Those that share a leaf and are within 1 / k^4 of the largest such distance."""
    pairs = np.concatenate([own[np.transpose(np.triu_indices(len(own), 1))] for own in leaves])
    distances = np.concatenate([pdist(centers[own], "cityblock") for own in leaves])
    return pairs[distances <= distances.max() / float(len(centers)) ** 4]


def _draw(
    lows: np.ndarray,
    highs: np.ndarray,
    allowed: np.ndarray,
    squared: bool,
    random: np.random.RandomState,
) -> tuple[int, float]:
    low, high, features = lows[allowed], highs[allowed], np.nonzero(allowed)[1]
    chances = ((high - low) / (high - low).max()) ** (1 + squared)
    gap = random.choice(len(chances), p=chances / chances.sum())
    threshold = random.uniform(low[gap], high[gap], 1 + squared).mean()
    return int(features[gap]), min(threshold, np.nextafter(high[gap], -np.inf))
