"""The rows that a user gives a tree, where they fit the memory of one device."""

from typing import Any

from gpuclust.backends import Job, on_device, placed_like
from gpuclust.backends.layout import Array
from gpuclust.explainable.fitting import FittedTree
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.points import check_tree_points, tree_backend
from gpuclust.explainable.problem import check_memory
from gpuclust.explainable.weighted_rows import WeightedRows, given_weights, positive_rows
from gpuclust.tables import frames
from gpuclust.tables.preparation import (
    TableOptions,
    prepare,
)


class HeldSource:
    """An array, a DataFrame or a sparse matrix, on the host or on a GPU.

    `how` tells a table's features, and is None for plain numbers. `load` checks the memory and
    returns the rows whose weight is above 0. `points` then has all the rows, on the backend.
    """

    def __init__(
        self, backend: str, job: Job, X: Any, sample_weight: Any, options: TableOptions
    ) -> None:
        self._X, self.table = X, prepare(X, *options, sample_weight)
        self.how = None if self.table is None else self.table.how
        self.points = check_tree_points(X) if self.table is None else self.table.points
        self.backend = tree_backend(backend, X, self.points, job)
        self._weights, self.n_counted = given_weights(sample_weight, len(self.points))
        # From this, scikit-learn learns the number of the columns and their names.
        self.template = self.points if on_device(X) else X
        if self.table is not None and not frames.is_frame(X):
            self.template = self.table.values

    def load(self, objective: Objective, n_center_costs: int, n_centers: int) -> WeightedRows:
        check_memory(self.backend, self.points, n_center_costs, n_centers)
        self.points = self.backend.asarray(self.points)
        return positive_rows(self.backend, self.points, self._weights, objective)

    def labels(self, fitted: FittedTree) -> Array:
        return placed_like(fitted.labels, self._X)
