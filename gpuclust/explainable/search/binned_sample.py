"""A task in small: a weighted sample of its rows, in bins, on the host."""

import numpy as np

from gpuclust.backends.layout import Norm
from gpuclust.distances.duplicates import first_duplicate_index
from gpuclust.explainable.builders.tree_builder import TreeBuilder
from gpuclust.explainable.problem import TreeProblem
from gpuclust.explainable.search.state import (
    CODE,
    END,
    FEATURE,
    FREE,
    LABEL,
    LEAF,
    LEFT,
    N_BINS,
    RIGHT,
    Problem,
)

ROWS_PER_LEAF = 600
ROWS = 6_000, 100_000  # the fewest and the most that a sample is cut down to
MOST_ENTRIES = 2**23


class BinnedSample:
    def __init__(self, task: TreeProblem, moves_centers: bool, per_condition: float) -> None:
        to_host = task.sample.backend.to_host
        X, self._labels = to_host(task.sample.X), min(len(task.centers), task.max_leaves)
        cut_rows = X if task.cut_rows is task.sample.X else to_host(task.cut_rows)
        size = min(np.clip(ROWS_PER_LEAF * task.max_leaves, *ROWS), MOST_ENTRIES // X.shape[1])
        parts = [X] if moves_centers else [cut_rows, X]
        rows, weights = _representatives(parts, task.sample.host_weights, max(size, 1000))
        values, cuttable = X[rows].astype(np.float64), cut_rows[rows].astype(np.float64)
        self._features = np.flatnonzero(np.ptp(cuttable, axis=0))
        self._edges, codes = _binned(cuttable[:, self._features])

        channels = np.ptp(values, axis=0) > 0 if moves_centers else slice(None)
        origin = np.median(values[:, channels], axis=0)
        values = values[:, channels] - origin
        unit = np.ldexp(1.0, np.frexp(np.abs(values).max(initial=0))[1])
        values = np.ascontiguousarray(values / unit, np.float32)
        by_median = task.sample.norm == Norm.CITYBLOCK
        levels, value_codes = _binned(values) if by_median else _binned(values[:0, :0])
        self.centers = np.zeros((self._labels, values.shape[1]), np.float32)
        if not moves_centers:
            self.centers = ((task.centers - origin) / unit).astype(np.float32)
        share = task.least_mass / task.total_mass if task.min_samples_leaf > 1 else 0.0
        max_leaves = min(task.max_leaves, len(rows))
        self.problem = Problem(
            codes,
            values,
            (weights / weights.sum() * len(rows)).astype(np.float32),
            value_codes,
            levels,
            max_leaves,
            min(task.max_depth or max_leaves, max_leaves),
            share * len(rows) * (1 - 1e-5),
            float(per_condition / unit / (1 if by_median else unit)),
            moves_centers,
            task.max_leaves > len(task.centers) or not moves_centers,
        )

    def table(self, tree: TreeBuilder) -> np.ndarray:
        """The tree as the search holds it, with each threshold moved to a bin's edge."""
        nodes = np.zeros(
            (max(2 * self.problem.max_leaves - 1, len(tree.feature)), END + 1), np.int32
        )
        nodes[:, FEATURE], count = FREE, len(tree.feature)
        nodes[:count, LEFT], nodes[:count, RIGHT], nodes[:count, FEATURE] = (
            tree.left,
            tree.right,
            LEAF,
        )
        leaves = np.flatnonzero(np.array(tree.feature) < 0)
        labels = np.array(tree.label)[leaves]
        nodes[leaves, LABEL] = labels if self.problem.shares_labels else np.arange(len(leaves))
        for node in np.flatnonzero(np.array(tree.feature) >= 0):
            slot = min(
                int(self._features.searchsorted(tree.feature[node])), len(self._features) - 1
            )
            code = self._edges[slot].searchsorted(tree.threshold[node], "right") - 1
            nodes[node, [FEATURE, CODE]] = slot, max(code, 0)
        return nodes

    def sapling(self, nodes: np.ndarray) -> TreeBuilder:
        tree, waiting = TreeBuilder(), [(0, 0)]
        while waiting:
            node, own = waiting.pop()
            slot, code, *children, tree.label[own] = nodes[node, : LABEL + 1].tolist()
            if slot != LEAF:
                grown = tree.split(own, self._features[slot], self._edges[slot, code])
                waiting += zip(children, grown, strict=True)
        return tree


def _representatives(
    parts: list[np.ndarray], weights: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` rows and their weights, the same for any order of the rows and any copies."""
    # Adding zero turns -0 into 0, so that equal rows have equal bits.
    points = (np.hstack(parts) if len(parts) > 1 else parts[0]) + 0.0
    weights = np.bincount(
        first_duplicate_index(points), weights / weights.max() * np.frexp(weights.max())[0]
    )
    rows, spans = np.flatnonzero(weights), np.ptp(points, axis=0).astype(np.float64)
    direction = np.cos(np.cumsum(spans > 0)) / np.where(spans > 0, spans, np.inf)
    rows = rows[np.einsum("ij,j->i", points, direction)[rows].argsort(kind="stable")]
    if len(rows) <= size:
        return rows, weights[rows]
    marks = weights[rows].cumsum()
    places, counts = np.unique(
        marks.searchsorted((np.arange(size) + 0.5) * (marks[-1] / size)), return_counts=True
    )
    return rows[places], counts.astype(np.float64)


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest value in each bin, by column; and each value's bin.

    Half the edges are quantiles. The others are evenly spaced, to find the gaps between clusters.
    """
    edges = np.empty((values.shape[1], N_BINS), values.dtype)
    codes = np.empty(values.shape, np.uint8)
    for place, column in enumerate(values.T):
        own = np.unique(column)
        if len(own) > N_BINS:
            evenly = own.searchsorted(np.linspace(own[0], own[-1], N_BINS // 2), "right") - 1
            by_rank = np.linspace(0, len(own) - 1, N_BINS // 2).astype(int)
            own = own[np.union1d(evenly, by_rank)]
        edges[place] = np.pad(own, (0, N_BINS - len(own)), "edge")
        codes[:, place] = own.searchsorted(column)
    return edges, codes
