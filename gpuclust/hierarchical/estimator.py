"""Agglomerative clustering as a scikit-learn estimator."""

import math
import numbers
import os
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from gpuclust.backends import (
    backend_holding,
    get_backend,
    is_sparse,
    on_device,
    placed_like,
    redone_after_a_fault,
    to_host,
)
from gpuclust.backends.memory import budget
from gpuclust.base import ClientMixin, MetricClusterer
from gpuclust.distances.condensed import count_points
from gpuclust.distances.input import Input, Route, check_input, check_metric_points, copied_bytes
from gpuclust.distances.metric import PRECOMPUTED, Metric, check_metric
from gpuclust.forests import top_nodes
from gpuclust.hierarchical.connectivity import check_connectivity
from gpuclust.hierarchical.dendrogram import cut
from gpuclust.hierarchical.linkage import build_linkage
from gpuclust.hierarchical.methods import Method, find_method
from gpuclust.hierarchical.nearest_rows import nearest_rows, takes_whole_matrix
from gpuclust.tables.preparation import TableOptions, prepare
from gpuclust.validation import check_count, check_weights


class AgglomerativeClustering(ClientMixin, MetricClusterer):
    """Exact agglomerative clustering, cut at a number of clusters or at a distance.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters. It must be None if there is a distance_threshold.
    linkage : str, ClusterDistance or callable, default="ward"
        Any `method` of gpuclust.linkage.
    metric : str or callable, default="euclidean"
        As in gpuclust.linkage. A function that can be called with one argument is given X and
        returns the square matrix, as in scikit-learn.
    p : float, default=None
        The power of metric="minkowski".
    metric_params : dict, default=None
        As in gpuclust.linkage.
    distance_threshold : float, default=None
        Keep the merges below this distance.
    memory : str or joblib.Memory, default=None
        Where to cache the tree, so that another n_clusters costs only a cut.
    connectivity : matrix of shape (n_samples, n_samples) or callable, default=None
        Merge only along the edges of this graph, as in gpuclust.linkage.
    compute_full_tree, compute_distances : bool
        Accepted as in scikit-learn. The whole tree and its distances are always computed.
    scale, missing, categorical, roles, column_weights
        As in ExplainableClustering. Unless one of them is given, a DataFrame of numbers alone is
        taken as an array, as in scikit-learn.
    backend : {"auto", "numpy", "cuda", "cuda:<device>"}, default="auto"
        Where to compute.
    memory_limit : float or str, default=None
        What the fit may hold besides X, as in gpuclust.linkage.
    checkpoint : str or path, default=None
        A file from which a fit that was cut off goes on, as in gpuclust.linkage.
    client : distributed.Client or str, default=None
        A Dask cluster that shares the work, as in gpuclust.linkage. A pickle leaves a Client out.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Each row's cluster, numbered from 0 in the order of the clusters' first rows. It is -1 for a
        row of a table that has no value or is dropped.
    schema_ : Schema or None
        For a table, each column's role, fill value and scale.
    n_clusters_, n_leaves_, n_connected_components_ : int
        As in scikit-learn.
    linkage_ : ndarray of shape (n_leaves_ - 1, 4)
        SciPy's linkage matrix.
    children_, distances_ : ndarray
        The first two columns of linkage_, and its third.
    prototypes_ : ndarray of shape (n_clusters_,), or None
        For minimax and medoid linkage, the row of X that stands for each cluster.
    backend_ : {"numpy", "cuda"}
        Where the fit ran.

    Examples
    --------
    >>> import gpuclust
    >>> model = gpuclust.AgglomerativeClustering(2, linkage="average").fit([[0], [1], [5], [7]])
    >>> model.labels_
    array([0, 0, 1, 1])
    >>> model.distances_
    array([1. , 2. , 5.5])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: Method = "ward",
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        distance_threshold: float | None = None,
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
        scale: str = "auto",
        missing: str = "auto",
        categorical: Any = None,
        roles: Any = None,
        column_weights: Any = None,
        backend: str = "auto",
        memory_limit: float | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        client: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances
        self.scale = scale
        self.missing = missing
        self.categorical = categorical
        self.roles = roles
        self.column_weights = column_weights
        self.backend = backend
        self.memory_limit = memory_limit
        self.checkpoint = checkpoint
        self.client = client

    @redone_after_a_fault
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, or the points of a square matrix with metric="precomputed".

        Parameters
        ----------
        X : array of shape (n_samples, n_features) or (n_samples, n_samples)
            The points, or their distances.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), default=None
            A whole weight equals that many copies of the row. A row of weight 0 is left out of the
            tree, and gets the label of the nearest row that is in it.

        Returns
        -------
        self : AgglomerativeClustering
            The fitted estimator.

        Examples
        --------
        >>> import gpuclust
        >>> model = gpuclust.AgglomerativeClustering(None, distance_threshold=1.5, linkage="single")
        >>> model.fit([[0], [1], [5], [7]]).n_clusters_
        3
        """
        self._check_options()
        metric = check_metric(self.metric, self.p, self.metric_params)
        threshold = self.distance_threshold
        # A cache would have to hash the points, and only the host can.
        stays_on_device = on_device(X) and metric.has_norm and self.memory is None
        table, options = None, TableOptions.of(self)
        if not metric.is_precomputed:
            table = prepare(X, options, metric, sample_weight, numbers_are_an_array=True)
        elif options.ask_for_a_table():
            raise ValueError("scale, missing and roles are for tables, not precomputed distances")
        if table:
            validate_data(self, table.template, skip_check_array=True)
            values = check_metric_points(table.points, metric)
        elif stays_on_device and not is_sparse(X):
            values = self._check_input(X, fitting=True)
        else:
            values = self._check_values(X, metric, fitting=True)
        n_rows = values.shape[0]
        weights = check_weights(sample_weight, n_rows)
        if table and table.kept is not None:
            weights = weights * ~table.is_left_out
        backend = get_backend(self.backend, X, n_rows, metric.job(values))
        kept, left_out = np.flatnonzero(weights), np.flatnonzero(weights == 0)
        if len(left_out):
            values = to_host(values)
        if threshold is None:
            count = check_count("n_clusters", self.n_clusters, len(kept))

        if len(left_out) and metric.is_precomputed:
            job = f"a copy of the distances among {len(kept):,} rows"
            budget(get_backend("numpy"), self.memory_limit, values.itemsize * len(kept) ** 2, job)
        with backend_holding(values).activate():
            data = _leaves(values, kept, metric, X)
        graph = check_connectivity(self.connectivity, values, n_rows, kept)
        ignored = ["backend", "checkpoint", "client"]
        Z, prototypes = check_memory(self.memory).cache(build_linkage, ignore=ignored)(
            backend,
            data,
            self.linkage,
            None if sample_weight is None else weights[kept],
            self.memory_limit,
            threshold if find_method(self.linkage).is_function else None,
            graph,
            checkpoint=self.checkpoint,
            client=self.client,
        )
        if threshold is not None and graph is not None:
            # Ward's heights may fall on a graph, and scikit-learn counts all the high ones.
            count = int(np.count_nonzero(Z[:, 2] >= threshold)) + 1
        elif threshold is not None:
            # A lower merge after the first high one is always above a high one in the tree.
            count = len(kept) - int(np.append(Z[:, 2] < threshold, False).argmin())
        self.linkage_ = Z
        self.children_ = Z[:, :2].astype(np.int64)
        self.distances_ = Z[:, 2].copy()
        self.n_clusters_, self.n_leaves_ = count, len(kept)
        self.n_connected_components_ = 1 if graph is None else graph.n_components
        self.backend_, self.schema_ = backend.name, table and table.schema
        self._metric, self._kept, self._leaf_labels = metric, kept, cut(Z, count)
        with backend_holding(values).activate():
            self._leaf_points = None
            if not metric.is_precomputed:
                self._leaf_points = values[kept] if len(left_out) else values.copy()
        self.prototypes_ = (
            None if prototypes is None else kept[self._prototypes_by_label(prototypes)]
        )

        labels = np.empty(n_rows, np.int64)
        labels[kept] = self._leaf_labels
        if len(left_out):
            labels[left_out] = self._nearest_labels(backend, values[left_out])[0]
        if table and table.kept is not None:
            labels[table.is_left_out] = -1
        self.labels_ = placed_like(labels, X)
        return self

    @redone_after_a_fault
    def predict(self, X: Any, max_distance: float | None = None) -> Any:
        """Give each new row the label of its nearest training row. The tree does not change.

        Parameters
        ----------
        X : array of shape (n_new, n_features) or (n_new, n_samples)
            The new points or, with metric="precomputed", their distances to the training points.
        max_distance : float, default=None
            A row that is farther than this from every training row joins no cluster, and gets -1.

        Returns
        -------
        labels : array of shape (n_new,)
            Where training rows tie, the label is that of the first of them.

        Examples
        --------
        >>> import gpuclust
        >>> model = gpuclust.AgglomerativeClustering(2).fit([[0], [1], [5], [7]])
        >>> model.predict([[2], [100]])
        array([0, 1])
        >>> model.predict([[2], [100]], max_distance=10)
        array([ 0, -1])
        """
        check_is_fitted(self)
        is_number = isinstance(max_distance, numbers.Real) and max_distance >= 0
        if max_distance is not None and not is_number:
            raise ValueError(f"max_distance must be a number from 0 up; got {max_distance!r}")
        if self.schema_:
            values = check_metric_points(self.schema_.points_of(X), self._metric)
        else:
            values = self._check_values(X, self._metric, fitting=False)
        n_rows, may_use_gpu = max(values.shape[0], self.n_leaves_), self.backend_ == "cuda"
        job = self._metric.job(self._leaf_points if is_sparse(self._leaf_points) else values)
        if on_device(X):
            backend = backend_holding(X, job)
        else:
            backend = get_backend("auto" if may_use_gpu else "numpy", None, n_rows, job)
        labels, distances = self._nearest_labels(backend, values)
        if max_distance is not None:
            labels[distances > max_distance] = -1
        return placed_like(labels, X)

    def _nearest_labels(self, backend: Any, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the label of each row's nearest leaf, and the distance to it."""
        if self._leaf_points is None:
            distances = values if len(self._kept) == values.shape[1] else values[:, self._kept]
            nearest = distances.argmin(axis=1)
            least = distances[np.arange(len(nearest)), nearest]
            if np.isnan(least).any():
                raise ValueError(f"X contains NaN in row {np.isnan(least).argmax()}")
        else:
            nearest, least = nearest_rows(backend, values, to_host(self._leaf_points), self._metric)
        return self._leaf_labels[nearest], least

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing not in ("auto", "error")
        tags.input_tags.sparse &= not TableOptions.of(self).are_given
        return tags

    def _prototypes_by_label(self, prototypes: np.ndarray) -> np.ndarray:
        """Pick the flat clusters' prototypes from those of all the merges."""
        by_node = np.concatenate([np.arange(self.n_leaves_), prototypes])
        leaves = by_node[top_nodes(self.children_, self.n_clusters_)]
        return leaves[np.argsort(self._leaf_labels[leaves])]

    def _check_options(self) -> None:
        if self.compute_full_tree not in ("auto", True, False):
            raise ValueError(
                f"compute_full_tree must be 'auto', True or False; got {self.compute_full_tree!r}"
            )
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise ValueError(
                "exactly one of n_clusters and distance_threshold must be set, and the other None"
            )
        method, metric = find_method(self.linkage), check_metric(self.metric, self.p)
        is_signed = method.is_function or (
            method.signed and (metric.is_function or metric.is_precomputed)
        )
        least, span = (-math.inf, "") if is_signed else (0, " from 0 up")
        is_valid = isinstance(threshold, numbers.Real) and threshold >= least
        if threshold is not None and not is_valid:
            raise ValueError(f"distance_threshold must be a number{span}; got {threshold!r}")


def _leaves(values: np.ndarray, kept: np.ndarray, metric: Metric, given: Any) -> Input:
    """Return the input with only the kept rows, which become the leaves of the tree."""
    # The input is checked whole, so that an error names the caller's row.
    if metric.is_precomputed:
        count_points(values)
    metric.check_rows(values)
    if len(kept) < values.shape[0]:
        values = values[np.ix_(kept, kept)] if metric.is_precomputed else values[kept]
    if callable(metric.name) and takes_whole_matrix(metric.name):
        square = np.asarray(metric.name(values, **(metric.params or {})))
        if square.shape != (len(values),) * 2:
            raise ValueError(f"metric(X) must return a square matrix; got shape {square.shape}")
        return check_input(square, PRECOMPUTED)
    if metric.is_precomputed:
        return Input(values, len(values), metric, Route.MATRIX, copied_bytes(values, given))
    return Input.of_points(values, metric, given)
