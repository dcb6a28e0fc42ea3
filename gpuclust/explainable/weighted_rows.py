"""The rows that a tree is fitted to, with their weights, and their costs and centres by cluster."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuclust.backends import TreeBackend
from gpuclust.backends.cpu.duplicates import first_sparse_copies
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.layout import Array, Compressed, Measure
from gpuclust.distributed.chunked.on_host import combined
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.spanning_tree import SpanningTree
from gpuclust.validation import check_weights

# Between this value and its reciprocal, squares and their sums neither overflow nor underflow.
LARGEST_VALUE = 1e140
_LIGHTEST = 1e-300  # the least scaled weight, so that scaling never makes a weight zero
_FIXED_POINT_BITS = 60  # the fixed-point weights sum to less than 2 to this power


class WeightedRows:
    """Rows of positive weight on a backend's device, measured under one objective.

    `X` is (n_rows, n_features). `weights` is (n_rows,), or what Backend.equal_weights gives if the
    rows were given none. Either form multiplies a vector of costs. Centres are always host arrays.

    The weights are scaled by a power of two that puts the heaviest between 1 and 2, so that no
    product of a weight and a cost overflows. Costs are in those scaled weights until `unscaled`
    converts them back.
    """

    recomputes = False  # An array by row may have to be computed again each time that it is read.

    def __init__(
        self, backend: TreeBackend, X: Array, weights: Array | None, objective: Objective
    ) -> None:
        self.backend, self.X, self.objective, self.norm = backend, X, objective, objective.norm
        self.is_weighted = weights is not None
        if weights is None:
            self.weight_exponent, self.heaviest, self.total_weight = 0, 1.0, float(len(X))
            self.host_weights = np.broadcast_to(1.0, len(X))
            self.weights = self._equal_weights(1.0, X)
            return
        self.weight_exponent = math.frexp(weights.max())[1] - 1
        if self.weight_exponent:
            weights = np.maximum(np.ldexp(weights, -self.weight_exponent), _LIGHTEST)
        self.heaviest, self.total_weight = float(weights.max()), float(weights.sum())
        self.host_weights, self.weights = weights, backend.asarray(weights)

    @cached_property
    def fixed_point_exponent(self) -> int:
        """The exponent of the power of two that turns a scaled weight into a fixed-point weight."""
        return _FIXED_POINT_BITS - math.frexp(self.total_weight)[1]

    @cached_property
    def fixed_point_weights(self) -> Array:
        """The weights as int64, whose sums are the same in any order.

        Whole weights stay exact. Others are rounded to about 2^-60 of the total weight.
        """
        if not self.is_weighted:
            return self._equal_weights(np.int64(2**self.fixed_point_exponent), self.X)
        rounded = np.rint(np.ldexp(self.host_weights, self.fixed_point_exponent))
        return self.backend.asarray(np.maximum(rounded, 1), np.int64)

    def weights_of(self, rows: Array) -> Array:
        """Return the scaled weights of these rows, in the same form as `weights`."""
        if self.is_weighted:
            return self.weights.take(rows)
        return self._equal_weights(1.0, rows)

    def _equal_weights(self, weight: Any, like: Array) -> Array:
        return self.backend.equal_weights(weight, len(like))

    def fixed_point_total(self) -> int:
        if self.is_weighted:
            return int(self.fixed_point_weights.sum())
        return 2**self.fixed_point_exponent * len(self.X)

    def weight_by_label(self, labels: Array, n_labels: int) -> np.ndarray:
        return combined(np.add, partial(np.bincount, minlength=n_labels), labels, self.host_weights)

    def distinct_rows(self, points: Array) -> tuple[Array, np.ndarray] | None:
        """Find the first of each set of equal rows of `points`, which has one for each of ours.

        Returns their indices and each set's total weight, or None if no two rows are equal.
        """
        backend, xp = self.backend, self.backend.xp
        if isinstance(points, SparsePoints):
            firsts = first_sparse_copies(Compressed.of(points.matrix))
        else:
            # This copy has no negative zero, so equal rows have equal bits.
            points = backend.move_points(points, np.zeros(points.shape[1]), 0, points.dtype)
            firsts = backend.first_duplicate_index(points)
        is_first = firsts == backend.row_numbers(firsts)
        if is_first.all():
            return None
        weights = np.bincount(backend.to_host(firsts), self.host_weights)
        return xp.flatnonzero(is_first), weights[weights > 0]

    @cached_property
    def spanning_tree(self) -> SpanningTree:
        """The rows' minimum spanning tree, which only the spacing objective needs."""
        return SpanningTree(self.backend, self.X)

    def nearest(self, centers: np.ndarray, dtype: type = np.float64) -> tuple[Array, Array]:
        """Return each row's nearest centre and its unweighted cost there, both (n_rows,)."""
        return self.backend.nearest_centers(self.X, self.backend.asarray(centers, dtype), self.norm)

    def total(self, costs: Array) -> float:
        """Combine the rows' unweighted costs, (n_rows,), into the cost of the clustering."""
        if self.objective.is_radius:
            return math.sqrt(float(costs.max()))
        return float((costs * self.weights).sum())

    def capped(self, costs: Array, limits: Array) -> Array:
        """Lower each row's costs, (n_centers, n_rows), to its limit. They may be overwritten."""
        return self.backend.xp.minimum(costs, limits, out=costs)

    def unscaled(self, cost: float) -> float:
        """Convert a cost back to the user's weights. A radius or a spacing needs no change."""
        if not self.objective.is_sum:
            return cost
        with np.errstate(over="ignore"):
            return float(np.ldexp(cost, self.weight_exponent))

    def cost(self, labels: Array, centers: np.ndarray) -> float:
        """Return the cost of the clustering in which each row has the centre of its label."""
        backend = self.backend
        rows, targets = backend.row_numbers(self.X), backend.asarray(centers)
        return self.total(backend.pair_distances(self.X, rows, targets, labels, Measure(self.norm)))

    def objective_value(self, labels: Array, centers: np.ndarray) -> float:
        """Return the cost of a clustering, or its spacing if that is the objective."""
        if self.objective.is_spacing:
            return self.spanning_tree.spacing(labels)
        return self.cost(labels, centers)

    def recenter(self, labels: Array, centers: np.ndarray) -> np.ndarray:
        """Return each label's mean or median, (k, n_features), or NaN where it has no rows.

        A mean is summed as offsets from `centers`, so it is most accurate when they are near it.
        """
        backend = self.backend
        if self.objective.uses_medians:
            return backend.to_host(
                backend.cluster_medians(self.X, labels, self.fixed_point_weights, len(centers))
            )
        sums = backend.cluster_sums(self.X, labels, self.weights, backend.asarray(centers))
        sums = backend.to_host(sums)
        with np.errstate(invalid="ignore"):
            return centers + sums[:, :-1] / sums[:, -1:]

    def best_centers(self, labels: Array, k: int) -> np.ndarray:
        """Return each label's mean or median, without needing centres to start from.

        A second pass corrects the means, so a cluster of equal rows costs exactly 0.
        """
        centers = self.recenter(labels, np.zeros((k, self.X.shape[1])))
        return centers if self.objective.uses_medians else self.recenter(labels, centers)

    def rows(self, indices: np.ndarray) -> np.ndarray:
        """Copy the rows with these indices to the host, as float64."""
        return self.entries(self.X, indices).astype(np.float64)

    def entries(self, by_row: Array, indices: np.ndarray) -> np.ndarray:
        """Copy these rows' entries of any array to the host."""
        return self.backend.to_host(by_row[self.backend.asarray(indices)])

    def first_of(self, rows: Array) -> np.ndarray:
        """Copy the first of these rows to the host."""
        return self.rows(self.backend.to_host(rows[:1]))[0]

    def draw(self, chances: Array, uniforms: np.ndarray) -> np.ndarray:
        """Draw a row for each uniform number, with probabilities in proportion to `chances`."""
        return self.rows(drawn_indices(self.backend, chances, uniforms))

    def costliest(self, costs: Array, count: int) -> np.ndarray:
        """Copy the rows of highest cost to the host. On a tie the later row comes first."""
        return self.rows(np.argsort(self.backend.to_host(costs), kind="stable")[::-1][:count])

    def columns(self, features: np.ndarray) -> Array:
        """Select these distinct, ascending columns of X. Selecting all of them copies nothing."""
        if len(features) == self.X.shape[1]:
            return self.X
        return self.backend.asarray(self.X[:, self.backend.asarray(features)])


def drawn_indices(backend: TreeBackend, chances: Array, uniforms: np.ndarray) -> np.ndarray:
    """The running sum is in integers, so a GPU's order of addition cannot change the draw."""
    cumulative = backend.xp.cumsum((chances / chances.sum() * 2.0**52).astype(np.int64))
    targets = backend.asarray(uniforms * int(cumulative[-1]), np.int64)
    return backend.to_host(backend.xp.searchsorted(cumulative, targets, side="right"))


def given_weights(sample_weight: Any, n_rows: int) -> tuple[np.ndarray | None, int]:
    """Check the user's weights, which may be None. Also count the rows whose weight is above 0."""
    if sample_weight is None:
        return None, n_rows
    weights = check_weights(sample_weight, n_rows)
    return weights, int(np.count_nonzero(weights))


def positive_rows(
    backend: TreeBackend, points: Array, weights: np.ndarray | None, objective: Objective
) -> WeightedRows:
    """Keep the rows whose weight is above 0."""
    if weights is not None and not weights.all():
        points, weights = points[backend.asarray(np.flatnonzero(weights))], weights[weights > 0]
    return WeightedRows(backend, points, weights, objective)


def distinct_centers(centers: np.ndarray) -> np.ndarray:
    """Drop repeated centres. The rest keep their order, which breaks ties for the nearest."""
    return centers[np.sort(np.unique(centers, axis=0, return_index=True)[1])]


def check_value_range(*matrices: Array) -> None:
    """Refuse values so large, or all so small, that float64 could not hold their squares."""
    largest = max(max(float(values.max()), -float(values.min())) for values in matrices)
    if largest and not 1 / LARGEST_VALUE <= largest <= LARGEST_VALUE:
        raise ValueError(
            f"the largest value is {largest:.3g}, but costs can be computed only if it is in the "
            f"range {1 / LARGEST_VALUE:g} to {LARGEST_VALUE:g}; rescale the data"
        )


def cost_ratio(cost: float, reference: float) -> float:
    """Divide two costs, taking 0 / 0 as 1 and any other division by 0 as infinity."""
    if cost == reference:
        return 1.0
    return cost / reference if reference else math.inf
