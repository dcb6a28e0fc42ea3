"""Agglomerative clustering as a scikit-learn estimator."""

import math
import numbers
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_memory

from gpuclust.backends import get_backend, on_device
from gpuclust.backends.memory import budget
from gpuclust.base import MetricClusterer, placed_like
from gpuclust.distances.condensed import count_points
from gpuclust.distances.input import Input, check_input, copied_bytes
from gpuclust.distances.metric import Metric, check_metric
from gpuclust.forests import top_nodes
from gpuclust.hierarchical.dendrogram import cut
from gpuclust.hierarchical.linkage import build_linkage
from gpuclust.hierarchical.methods import SIGNED, Method
from gpuclust.hierarchical.nearest_rows import nearest_rows, takes_whole_matrix
from gpuclust.validation import check_count, check_weights


class AgglomerativeClustering(MetricClusterer):
    """Exact agglomerative clustering, cut at a number of clusters or at a distance.

    Parameters
    ----------
    n_clusters : int, or None with a distance_threshold
    distance_threshold : float
        Keep the merges below this distance.
    linkage, metric, p, backend, memory_limit
        As `method` and the same names in gpuclust.linkage. A metric that can be called with one
        argument is given X and returns the square matrix, as in scikit-learn.
    memory : str or joblib.Memory
        Where to cache the tree, so that another n_clusters costs only a cut.
    compute_full_tree, compute_distances
        Accepted as in scikit-learn. The whole tree and its distances are always computed.
    connectivity : None
        Connectivity constraints are not supported.

    Attributes
    ----------
    labels_ : array of shape (n_samples,), numbered from 0 in the order of the first rows
    n_clusters_, n_leaves_, n_connected_components_ : int
    linkage_ : array of shape (n_leaves_ - 1, 4), SciPy's linkage matrix
    children_, distances_ : its first two columns, and its third
    prototypes_ : array of shape (n_clusters_,), or None
        For minimax and medoid linkage, the row of X that stands for each cluster.
    backend_ : "numpy" or "cuda"
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: Method = "ward",
        metric: Any = "euclidean",
        p: float | None = None,
        distance_threshold: float | None = None,
        memory: Any = None,
        connectivity: None = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
        backend: str = "auto",
        memory_limit: float | str | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.p = p
        self.distance_threshold = distance_threshold
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances
        self.backend = backend
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, or the points of a square matrix with metric="precomputed".

        Rows of weight 0 are no leaves of the tree. Each gets the label of the nearest row that is.
        """
        self._check_options()
        metric, threshold = check_metric(self.metric, self.p), self.distance_threshold
        values = self._check_values(X, metric, fitting=True)
        backend = get_backend(self.backend, X, len(values))
        weights = check_weights(sample_weight, len(values))
        kept, left_out = np.flatnonzero(weights), np.flatnonzero(weights == 0)
        if threshold is None:
            count = check_count("n_clusters", self.n_clusters, len(kept))

        if len(left_out) and metric.name == "precomputed":
            job = f"a copy of the distances among {len(kept):,} rows"
            budget(get_backend("numpy"), self.memory_limit, values.itemsize * len(kept) ** 2, job)
        data = _leaves(values, kept, metric, X)
        Z, prototypes = check_memory(self.memory).cache(build_linkage, ignore=["backend"])(
            backend,
            data,
            self.linkage,
            None if sample_weight is None else weights[kept],
            self.memory_limit,
            threshold if callable(self.linkage) else None,
        )
        if threshold is not None:
            # A lower merge after the first high one is always above a high one in the tree.
            count = len(kept) - int(np.append(Z[:, 2] < threshold, False).argmin())
        self.linkage_ = Z
        self.children_ = Z[:, :2].astype(np.int64)
        self.distances_ = Z[:, 2].copy()
        self.n_clusters_, self.n_leaves_, self.n_connected_components_ = count, len(kept), 1
        self.backend_ = backend.name
        self._metric, self._kept, self._leaf_labels = metric, kept, cut(Z, count)
        self._leaf_points = None if metric.name == "precomputed" else values[kept]
        self.prototypes_ = None if prototypes is None else kept[self._top(prototypes)]

        labels = np.empty(len(values), np.int64)
        labels[kept] = self._leaf_labels
        if len(left_out):
            labels[left_out] = self._label(backend, values[left_out])
        self.labels_ = placed_like(labels, X)
        return self

    def predict(self, X: Any) -> Any:
        """The label of the nearest training row, the lowest on ties. The tree does not change.

        With metric="precomputed", X holds the distances of the new points to the training points.
        """
        check_is_fitted(self)
        values = self._check_values(X, self._metric, fitting=False)
        n_rows, may_use_gpu = max(len(values), self.n_leaves_), self.backend_ == "cuda"
        name = "cuda" if on_device(X) else "auto" if may_use_gpu else "numpy"
        backend = get_backend(name, X, n_rows)
        return placed_like(self._label(backend, values), X)

    def _label(self, backend: Any, values: np.ndarray) -> np.ndarray:
        if self._leaf_points is None:
            distances = values if len(self._kept) == values.shape[1] else values[:, self._kept]
            nearest = distances.argmin(axis=1)
            if (is_undefined := np.isnan(distances[np.arange(len(nearest)), nearest])).any():
                raise ValueError(f"X contains NaN in row {is_undefined.argmax()}")
            return self._leaf_labels[nearest]
        return self._leaf_labels[nearest_rows(backend, values, self._leaf_points, self._metric)]

    def _top(self, prototypes: np.ndarray) -> np.ndarray:
        """Each cluster's prototype, by label."""
        by_node = np.concatenate([np.arange(self.n_leaves_), prototypes])
        leaves = by_node[top_nodes(self.children_, self.n_clusters_)]
        return leaves[np.argsort(self._leaf_labels[leaves])]

    def _check_options(self) -> None:
        if self.connectivity is not None:
            raise ValueError(
                "connectivity is not supported: any two clusters may merge. Leave it out, or use "
                "scikit-learn's AgglomerativeClustering"
            )
        if self.compute_full_tree not in ("auto", True, False):
            raise ValueError(
                f"compute_full_tree must be 'auto', True or False; got {self.compute_full_tree!r}"
            )
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError(
                "exactly one of n_clusters and distance_threshold must be set, and the other None"
            )
        is_signed = callable(self.linkage) or (
            self.linkage in SIGNED and (callable(self.metric) or self.metric == "precomputed")
        )
        least, span = (-math.inf, "") if is_signed else (0, " from 0 up")
        is_valid = isinstance(threshold, numbers.Real) and threshold >= least
        if threshold is not None and not is_valid:
            raise ValueError(f"distance_threshold must be a number{span}; got {threshold!r}")


def _leaves(values: np.ndarray, kept: np.ndarray, metric: Metric, given: Any) -> Input:
    """The input with only the kept rows."""
    # Checked whole, so that an error names the caller's row.
    if metric.name == "precomputed":
        count_points(values)
    metric.check_rows(values)
    if len(kept) < len(values):
        values = values[np.ix_(kept, kept)] if metric.name == "precomputed" else values[kept]
    if callable(metric.name) and takes_whole_matrix(metric.name):
        square = np.asarray(metric.name(values))
        if square.shape != (len(values),) * 2:
            raise ValueError(f"metric(X) must return a square matrix; got shape {square.shape}")
        return check_input(square, Metric("precomputed"))
    return Input(values, len(values), metric, copied_bytes(values, given))
