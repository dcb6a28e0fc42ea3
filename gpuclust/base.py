"""Base classes of the estimators, which check input and make fitted models safe to pickle."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_array, validate_data

from gpuclust.backends import is_sparse, on_device, to_host
from gpuclust.backends.layout import Array
from gpuclust.distances.input import check_metric_points
from gpuclust.distances.metric import Metric
from gpuclust.distances.row_sets import check_sparse_rows, takes_sparse_rows
from gpuclust.distributed.pieces import is_lazy
from gpuclust.migrations import estimator_state
from gpuclust.tables.frames import named
from gpuclust.validation import check_points


class Clusterer(ClusterMixin, BaseEstimator):
    """A scikit-learn clusterer that takes points on the host or on a GPU."""

    def _check_input(self, X: Any, *, fitting: bool) -> Array:
        """Return X as a checked matrix of floats.

        When `fitting`, record its columns. Otherwise require the columns that were recorded.
        """
        points = self._check_points(X)
        columns = points if on_device(X) else named(X)
        validate_data(self, columns, reset=fitting, skip_check_array=True)
        return points

    def _check_points(self, X: Any) -> Array:
        return check_points(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(estimator_state(self, state))

    def __getstate__(self) -> dict[str, Any]:
        # A model fitted on a GPU must load without one, and lazy labels would need the whole of X.
        state = super().__getstate__()
        return {name: to_host(value) for name, value in state.items() if not is_lazy(value)}


class ClientMixin(BaseEstimator):
    """For an estimator with a `client`. That is a live connection, which cannot be copied."""

    client: Any

    def __getstate__(self) -> dict[str, Any]:
        address = self.client if isinstance(self.client, str) else None
        return super().__getstate__() | {"client": address}

    def __sklearn_clone__(self) -> Self:
        without = copy.copy(self)
        without.client = None
        twin = super(ClientMixin, without).__sklearn_clone__()
        twin.client = self.client
        return twin


class MetricClusterer(Clusterer):
    """A clusterer that takes either points and a metric, or a matrix of their distances."""

    metric: Any

    def _check_values(self, X: Any, metric: Metric, *, fitting: bool) -> np.ndarray:
        """Return the points or the precomputed distances as a host array, and check the columns.

        The distances themselves are checked later, since a copy of them may not fit in memory.
        """
        if metric.is_precomputed and not is_sparse(X):
            values = check_array(to_host(X), ensure_all_finite=False)
        else:
            values = check_metric_points(X, metric)
        if is_sparse(values):
            check_sparse_rows(values, metric)
        columns = values if on_device(X) else named(X)
        validate_data(self, columns, reset=fitting, skip_check_array=True)
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = takes_sparse_rows(self.metric)
        return tags
