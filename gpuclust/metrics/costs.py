"""The k-means, k-medians and k-center costs, and means and medians by cluster."""

import math
from functools import cached_property

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array, Measure, Norm

NORMS = {
    "kmeans": Norm.SQUARES,
    "kmedians": Norm.CITYBLOCK,
    "kcenter": Norm.SQUARES,
    "spacing": Norm.SQUARES,
}
LARGEST_VALUE = 1e140  # sums of squares then stay within float64, and so do their small terms
_LIGHTEST = 1e-300  # so that no weight is scaled to zero


class Sample:
    """Rows of positive weight on a device, under an objective. Centres are host arrays.

    The weights are scaled so that the heaviest is from 1 to 2, where no product with a cost leaves
    the range. Costs are in those units, until `unscaled` takes them back.
    """

    def __init__(self, backend: Backend, X: Array, weights: np.ndarray, objective: str) -> None:
        self.backend = backend
        self.X = X
        self.weight_exponent = math.frexp(weights.max())[1] - 1
        if self.weight_exponent:
            weights = np.maximum(np.ldexp(weights, -self.weight_exponent), _LIGHTEST)
        self.host_weights = weights
        self.weights = backend.asarray(weights)
        self.objective = objective
        self.norm = NORMS[objective]

    @cached_property
    def mass_exponent(self) -> int:
        return 60 - math.frexp(self.host_weights.sum())[1]

    @cached_property
    def masses(self) -> Array:
        """The weights in fixed point: exact if they are whole, and else to 2^-60 of the sum."""
        masses = np.maximum(np.rint(np.ldexp(self.host_weights, self.mass_exponent)), 1)
        return self.backend.asarray(masses, np.int64)

    def nearest(self, centers: np.ndarray, dtype: type = np.float64) -> tuple[Array, Array]:
        """Each row's nearest centre, and its cost there."""
        return self.backend.nearest_centers(self.X, self.backend.asarray(centers, dtype), self.norm)

    def total(self, costs: Array) -> float:
        if self.objective == "kcenter":
            return math.sqrt(float(costs.max()))
        return float((costs * self.weights).sum())

    def unscaled(self, cost: float) -> float:
        """A cost at the weights as they were given. Distances do not depend on them."""
        if self.objective in ("kcenter", "spacing"):
            return cost
        with np.errstate(over="ignore"):
            return float(np.ldexp(cost, self.weight_exponent))

    def cost(self, labels: Array, centers: np.ndarray) -> float:
        """Of every row at the centre of its label."""
        backend = self.backend
        rows = backend.xp.arange(len(self.X), dtype=np.int32)
        targets = backend.asarray(centers)
        return self.total(backend.pair_distances(self.X, rows, targets, labels, Measure(self.norm)))

    def recenter(self, labels: Array, centers: np.ndarray) -> np.ndarray:
        """Each label's mean or median, or NaN without rows. Near `centers` a mean is more exact."""
        backend = self.backend
        if self.objective == "kmedians":
            return backend.to_host(
                backend.cluster_medians(self.X, labels, self.masses, len(centers))
            )
        sums = backend.cluster_sums(self.X, labels, self.weights, backend.asarray(centers))
        sums = backend.to_host(sums)
        with np.errstate(invalid="ignore"):
            return centers + sums[:, :-1] / sums[:, -1:]

    def best_centers(self, labels: Array, k: int) -> np.ndarray:
        """As recenter. A cluster of equal rows gets exactly that row, and so costs exactly 0."""
        centers = self.recenter(labels, np.zeros((k, self.X.shape[1])))
        return centers if self.objective == "kmedians" else self.recenter(labels, centers)

    def rows(self, indices: np.ndarray) -> np.ndarray:
        """A float64 copy of some rows, on the host."""
        return self.backend.to_host(self.X[self.backend.asarray(indices)]).astype(np.float64)


def positive_rows(backend: Backend, points: Array, weights: np.ndarray, objective: str) -> Sample:
    """Keep the rows whose weight is above 0."""
    if not weights.all():
        points, weights = points[backend.asarray(np.flatnonzero(weights))], weights[weights > 0]
    return Sample(backend, points, weights, objective)


def distinct_centers(centers: np.ndarray) -> np.ndarray:
    """In their own order, which settles the ties between nearest centres."""
    return centers[np.sort(np.unique(centers, axis=0, return_index=True)[1])]


def check_range(*matrices: Array) -> None:
    largest = max(max(float(values.max()), -float(values.min())) for values in matrices)
    if largest and not 1 / LARGEST_VALUE <= largest <= LARGEST_VALUE:
        raise ValueError(
            f"the largest value is {largest:.3g}, but costs can be computed only if it is in the "
            f"range {1 / LARGEST_VALUE:g} to {LARGEST_VALUE:g}; rescale the data"
        )


def cost_ratio(cost: float, reference: float) -> float:
    if cost == reference:
        return 1.0
    return cost / reference if reference else math.inf
