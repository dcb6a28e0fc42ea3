"""The rows that a user gives a tree, where they fit the memory of one device."""

from typing import Any

from gpuclust.backends import Job, on_device, placed_like, to_host
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.on_host import rows_where
from gpuclust.explainable.fitting import FittedTree
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.points import check_tree_points, tree_backend
from gpuclust.explainable.problem import check_memory
from gpuclust.explainable.weighted_rows import WeightedRows, given_weights, positive_rows
from gpuclust.tables.frames import named
from gpuclust.tables.preparation import Table


class HeldSource:
    """An array, a DataFrame or a sparse matrix, on the host or on a GPU.

    `load` checks the memory and returns the rows whose weight is above 0. `counted` then has their
    numbers, or is None for all, and `points` has all the rows, on the backend. For a table, `table`
    and these leave out the rows that get no cluster.
    """

    def __init__(self, backend: str, job: Job, X: Any, table: Table | None, weights: Any) -> None:
        self._X, self._whole, self.table = X, table, table and table.take(table.kept)
        self.points = check_tree_points(X) if self.table is None else self.table.points
        self.backend = tree_backend(backend, X, self.points, job)
        self._weights, self.n_counted = given_weights(weights, len(self.points))
        is_all = self.n_counted == len(self.points)
        self.counted = None if is_all else rows_where(self._weights)
        # From this, scikit-learn learns the number of the columns and their names.
        self.template = table.template if table else self.points if on_device(X) else named(X)

    def load(self, objective: Objective, n_center_costs: int, n_centers: int) -> WeightedRows:
        check_memory(self.backend, self.points, n_center_costs, n_centers)
        self.points = self.backend.asarray(self.points)
        return positive_rows(self.backend, self.points, self._weights, objective)

    def labels(self, fitted: FittedTree) -> Array:
        if self._whole and self._whole.kept is not None:
            return placed_like(self._whole.for_all_rows(to_host(fitted.labels)), self._X)
        return placed_like(fitted.labels, self._X)
