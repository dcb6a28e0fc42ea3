"""A TreeProblem cut down for the annealing: a weighted sample of its rows, in bins, on the host."""

import numpy as np

from gpuclust.backends.numpy.duplicates import first_duplicate_index
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.search.state import (
    BIN,
    END,
    FEATURE,
    FREE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    RIGHT,
    SearchProblem,
)

ROWS_PER_LEAF = 600
ROW_LIMITS = 6_000, 100_000  # ROWS_PER_LEAF * max_leaves is clipped to this range
MAX_ENTRIES = 2**23  # wide data gets fewer rows, to keep rows * features within this
MIN_ROWS = 1000  # but never fewer than this
FLOAT32_SLACK = 1e-5  # so that float32 rounding does not reject a leaf of exactly the least weight


class BinnedSample:
    """Builds the SearchProblem, and converts trees to and from the search's table.

    Features that are constant in the sample are left out, so the table numbers the features by
    their position among the others. `centers` are the centres that every chain starts from.
    """

    def __init__(self, problem: TreeProblem, moves_centers: bool, condition_cost: float) -> None:
        to_host = problem.data.backend.to_host
        X, self._n_labels = to_host(problem.data.X), min(len(problem.centers), problem.max_leaves)
        cut_rows = X if problem.cut_rows is problem.data.X else to_host(problem.cut_rows)
        size = min(
            np.clip(ROWS_PER_LEAF * problem.max_leaves, *ROW_LIMITS), MAX_ENTRIES // X.shape[1]
        )
        parts = [X] if moves_centers else [cut_rows, X]
        rows, weights = _representatives(parts, problem.data.host_weights, max(size, MIN_ROWS))
        values, cuttable = X[rows].astype(np.float64), cut_rows[rows].astype(np.float64)
        self._features = np.flatnonzero(np.ptp(cuttable, axis=0))
        self._edges, codes = _binned(cuttable[:, self._features])

        # Centre the values and scale them into [-1, 1], so that float32 can hold their costs.
        channels = np.ptp(values, axis=0) > 0 if moves_centers else slice(None)
        origin = np.median(values[:, channels], axis=0)
        values = values[:, channels] - origin
        unit = np.ldexp(1.0, np.frexp(np.abs(values).max(initial=0))[1])
        values = np.ascontiguousarray(values / unit, np.float32)
        by_median = problem.data.objective.uses_medians
        levels, value_codes = _binned(values) if by_median else _binned(values[:0, :0])
        self.centers = np.zeros((self._n_labels, values.shape[1]), np.float32)
        if not moves_centers:
            self.centers = ((problem.centers - origin) / unit).astype(np.float32)
        share = 0.0  # of the total weight, that each leaf must have
        if problem.min_samples_leaf > 1:
            share = problem.min_fixed_point_weight / problem.total_fixed_point_weight
        max_leaves = min(problem.max_leaves, len(rows))
        self.search_problem = SearchProblem(
            codes=codes,
            values=values,
            weights=(weights / weights.sum() * len(rows)).astype(np.float32),
            value_codes=value_codes,
            levels=levels,
            max_leaves=max_leaves,
            max_depth=min(problem.max_depth or max_leaves, max_leaves),
            min_leaf_weight=share * len(rows) * (1 - FLOAT32_SLACK),
            condition_cost=float(condition_cost / unit / (1 if by_median else unit)),
            moves_centers=moves_centers,
            shares_labels=problem.max_leaves > len(problem.centers) or not moves_centers,
        )

    def to_table(self, tree: TreeBuilder) -> np.ndarray:
        """Convert a tree to the search's table, with each threshold moved to a bin's edge."""
        nodes = np.zeros(
            (max(2 * self.search_problem.max_leaves - 1, len(tree.feature)), END + 1), np.int32
        )
        nodes[:, FEATURE], count = FREE, len(tree.feature)
        nodes[:count, LEFT], nodes[:count, RIGHT] = tree.left, tree.right
        nodes[:count, FEATURE] = LEAF
        leaves = np.flatnonzero(np.array(tree.feature) < 0)
        labels = np.array(tree.label)[leaves]
        nodes[leaves, LABEL] = (
            labels if self.search_problem.shares_labels else np.arange(len(leaves))
        )
        for node in np.flatnonzero(np.array(tree.feature) >= 0):
            slot = min(
                int(self._features.searchsorted(tree.feature[node])), len(self._features) - 1
            )
            code = self._edges[slot].searchsorted(tree.threshold[node], "right") - 1
            nodes[node, [FEATURE, BIN]] = slot, max(code, 0)
        return nodes

    def to_builder(self, nodes: np.ndarray) -> TreeBuilder:
        """Convert the search's table to a tree whose thresholds are the edges of its bins."""
        tree, waiting = TreeBuilder(), [(0, 0)]
        while waiting:
            node, copy = waiting.pop()
            slot, code, *children, tree.label[copy] = nodes[node, : LABEL + 1].tolist()
            if slot != LEAF:
                grown = tree.split(copy, self._features[slot], self._edges[slot, code])
                waiting += zip(children, grown, strict=True)
        return tree


def _representatives(
    parts: list[np.ndarray], weights: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Choose at most `size` rows to stand for all, and return their indices and weights.

    `parts` are matrices that together hold each row's values. The choice does not depend on the
    order of the rows, or on whether a weight is given as copies.
    """
    # Adding zero turns -0 into 0, so that equal rows have equal bits.
    points = (np.hstack(parts) if len(parts) > 1 else parts[0]) + 0.0
    weights = np.bincount(
        first_duplicate_index(points), weights / weights.max() * np.frexp(weights.max())[0]
    )
    rows, spans = np.flatnonzero(weights), np.ptp(points, axis=0).astype(np.float64)
    # Order the rows along a fixed direction, then pick at even steps of the cumulative weight.
    direction = np.cos(np.cumsum(spans > 0)) / np.where(spans > 0, spans, np.inf)
    rows = rows[np.einsum("ij,j->i", points, direction)[rows].argsort(kind="stable")]
    if len(rows) <= size:
        return rows, weights[rows]
    cumulative = weights[rows].cumsum()
    picks, counts = np.unique(
        cumulative.searchsorted((np.arange(size) + 0.5) * (cumulative[-1] / size)),
        return_counts=True,
    )
    return rows[picks], counts.astype(np.float64)


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bin each column. Return each bin's largest value, (n_columns, N_BINS), and the codes.

    Half the edges are quantiles. The others are evenly spaced, to find the gaps between clusters.
    """
    edges = np.empty((values.shape[1], N_BINS), values.dtype)
    codes = np.empty(values.shape, np.uint8)
    for index, column in enumerate(values.T):
        distinct = np.unique(column)
        if len(distinct) > N_BINS:
            grid = np.linspace(distinct[0], distinct[-1], N_BINS // 2)
            evenly = distinct.searchsorted(grid, "right") - 1
            by_rank = np.linspace(0, len(distinct) - 1, N_BINS // 2).astype(int)
            distinct = distinct[np.union1d(evenly, by_rank)]
        edges[index] = np.pad(distinct, (0, N_BINS - len(distinct)), "edge")
        codes[:, index] = distinct.searchsorted(column)
    return edges, codes
