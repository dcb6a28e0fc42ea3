"""The input of a linkage or a measure: points with their metric, or a matrix of distances."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.spatial.distance import pdist

from gpuclust.backends import on_device, to_host
from gpuclust.backends.layout import Array
from gpuclust.distances.condensed import (
    check_distances,
    count_points,
    float_type,
    is_usable_in_place,
)
from gpuclust.distances.metric import PRECOMPUTED, Metric
from gpuclust.validation import check_points


class Input(NamedTuple):
    """Checked input: points and their metric, or distances and PRECOMPUTED.

    It is on the host, unless it was checked with `may_stay_on_device`.
    """

    values: Array
    n: int
    metric: Metric
    copied_bytes: int = 0  # the size of `values`, if they are a copy of the caller's

    @property
    def are_points(self) -> bool:
        return not self.metric.is_precomputed

    @property
    def condensed_bytes(self) -> int:
        """The bytes that are held besides the caller's input, once condensed() has run."""
        n_pairs = self.n * (self.n - 1) // 2
        if self.are_points:
            # SciPy takes a float64 copy of the points.
            return self.copied_bytes + 8 * n_pairs + 8 * self.values.size
        entry_bytes = 0 if is_usable_in_place(self.values) else float_type(self.values).itemsize
        return self.copied_bytes + entry_bytes * n_pairs

    def on_host(self) -> "Input":
        return self._replace(values=to_host(self.values)) if on_device(self.values) else self

    def condensed(self, *, signed: bool = False) -> np.ndarray:
        """Return all the distances, checked. With `signed`, they may be negative or infinite."""
        distances = self.values
        if self.are_points:
            distances = pdist(self.values, **self.metric.scipy_arguments(self.values))
        return check_distances(distances, self.n, signed=signed)


def check_input(y: Any, metric: Metric, *, may_stay_on_device: bool = False) -> Input:
    """Check points or distances. As in SciPy, a 1-D array is always a condensed matrix."""
    if (
        may_stay_on_device
        and metric.has_kernel
        and on_device(y)
        and len(getattr(y, "shape", ())) == 2
    ):
        points = check_points(y)
        return Input(points, len(points), metric)
    y = to_host(y)
    dimensions = y.ndim if hasattr(y, "ndim") else np.asarray(y).ndim
    if scipy.sparse.issparse(y) or (not metric.is_precomputed and dimensions != 1):
        points = check_points(y, finite=not metric.is_function)
        return Input(points, len(points), metric, copied_bytes(points, y))
    distances = np.asarray(y)
    return Input(distances, count_points(distances), PRECOMPUTED)


def copied_bytes(values: np.ndarray, given: Any) -> int:
    """Return the size of `values` if checking copied them from the given array, or else 0."""
    is_copy = isinstance(given, np.ndarray) and not np.may_share_memory(values, given)
    return values.nbytes if is_copy else 0
