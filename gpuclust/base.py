"""What the estimators share."""

from typing import Any

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from gpuclust.backends import backend_holding, on_device, to_host
from gpuclust.backends.layout import Array
from gpuclust.validation import check_points


class Clusterer(ClusterMixin, BaseEstimator):
    def _check_input(self, X: Any, *, fitting: bool) -> Array:
        """Check X, and record its columns or hold it to those recorded."""
        points = check_points(X)
        validate_data(self, points if on_device(X) else X, reset=fitting, skip_check_array=True)
        return points

    def __getstate__(self) -> dict[str, Any]:
        # A model fitted on a GPU must load without one.
        return {name: to_host(value) for name, value in super().__getstate__().items()}


class MetricClusterer(Clusterer):
    """One that takes points and a metric, or their distances."""

    metric: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def placed_like(result: Array, X: Any) -> Array:
    """The result on X's device if X is a device array, and otherwise on the host."""
    backend = backend_holding(X)
    with backend.activate():
        return backend.asarray(result)
