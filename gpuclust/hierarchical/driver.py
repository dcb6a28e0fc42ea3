"""The linkage function."""

import math
import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterWarning, optimal_leaf_ordering

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.memory import budget
from gpuclust.hierarchical.dendrogram import linkage_matrix, linkage_matrix_in_order
from gpuclust.hierarchical.distances import link_distances
from gpuclust.hierarchical.matrix_linkages import link_on_host
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.hierarchical.misfit import link_by_misfit
from gpuclust.hierarchical.options import BY_PROTOTYPES, RULES, Method, check_method
from gpuclust.hierarchical.points import link_points
from gpuclust.metrics.distance import check_metric
from gpuclust.metrics.matrices import Input, check_input
from gpuclust.validation import check_weights

WIDEST_WEIGHT_RATIO = 1e100


class Hierarchy(NamedTuple):
    Z: np.ndarray
    prototypes: np.ndarray | None = None  # a row of the input for each row of Z


def linkage(
    y: Any,
    method: Method = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    p: float | None = None,
    sample_weight: Any = None,
    return_prototypes: bool = False,
    stop_at: float | None = None,
    backend: str = "auto",
    memory_limit: float | str | None = None,
) -> Any:
    """Exact agglomerative clustering, returned as SciPy's linkage matrix.

    Parameters
    ----------
    y : array of shape (n, n_features), (n * (n - 1) / 2,) or (n, n)
        Points, a condensed distance matrix, or a square one with metric="precomputed".
    method : str or function
        SciPy's "single", "complete", "average", "weighted", "ward", "centroid" and "median";
        "minimax", "medoid", "geometric_median" and "enclosing_ball"; or misfit(rows), which scores
        the union of two clusters, such as GaussianMisfit().
    metric : str or function
        "euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski" and "cosine" have kernels.
        Anything else that SciPy's pdist takes goes through it, and needs all the distances.
    optimal_ordering : bool
        Order the leaves with SciPy's optimal_leaf_ordering, which needs all the distances.
    p : float, at least 1
        The power of "minkowski"; 2 by default.
    sample_weight : array of shape (n,), positive
        A whole weight equals that many copies of the row.
    return_prototypes : bool
        For "minimax" and "medoid": also return the row that stands for each cluster of Z.
    stop_at : float
        For a function: once no union scores below this, join the rest at an infinite height.
    backend : "auto", "numpy", "cuda" or "cuda:<device>"
    memory_limit : bytes, or text such as "2GB"
        What the run may hold besides y. By default, 60% of the device's or the job's memory.

    Returns
    -------
    Z : NumPy array of shape (n - 1, 4)
        Row i forms cluster n + i: its two parts, their distance, and its number of rows.
    prototypes : NumPy array of shape (n - 1,), if asked for
    """
    chosen, data = get_backend(backend, y), check_input(y, check_metric(metric, p))
    if return_prototypes and method not in BY_PROTOTYPES:
        raise ValueError(f"only minimax and medoid linkage have prototypes, not {method!r}")
    if stop_at is not None and not callable(method):
        raise ValueError("stop_at is for a function as the method; otherwise use cut(Z, height=h)")
    if stop_at is not None and not (isinstance(stop_at, numbers.Real) and stop_at == stop_at):
        raise ValueError(f"stop_at must be a number; got {stop_at!r}")
    if optimal_ordering:
        job = f"optimal_ordering of {data.n:,} points"
        budget(get_backend("numpy"), memory_limit, 32 * data.n**2, job)
    Z, prototypes = build_linkage(chosen, data, method, sample_weight, memory_limit, stop_at)
    if optimal_ordering:
        # The order does not depend on the heights, and SciPy would refuse a negative misfit.
        levelled = np.column_stack([Z[:, :2], np.zeros(len(Z)), Z[:, 3]])
        Z[:, :2] = optimal_leaf_ordering(levelled, data.condensed())[:, :2]
    return (Z, prototypes) if return_prototypes else Z


def build_linkage(
    backend: Backend,
    data: Input,
    method: Method,
    sample_weight: Any,
    memory_limit: float | str | None,
    stop_at: float | None = None,
) -> Hierarchy:
    check_method(method, data)
    if data.n < 2:
        raise ValueError(f"linkage needs at least 2 points; got {data.n} sample")
    if data.are_points:
        _warn_if_distances(data.values)
    weights = _check_linkage_weights(sample_weight, data.n)
    if callable(method):
        given = None if sample_weight is None else weights
        merges = link_by_misfit(data.values, given, method, stop_at, memory_limit)
        return Hierarchy(linkage_matrix_in_order(merges))

    # Near 1, by an even power of two, whose root Ward's heights take back exactly.
    weight_exponent = math.frexp(weights.max())[1] // 2 * 2
    weights, prototypes = np.ldexp(weights, -weight_exponent), None
    if method in BY_PROTOTYPES or not (method in RULES or data.metric.has_kernel):
        merges, prototypes = link_on_host(backend, data, weights, method, memory_limit)
    else:
        merges = _link_on_backend(backend, data, weights, method, memory_limit)
    if method in RULES:
        Z = linkage_matrix(merges, nested=method != "single")
    else:
        Z = linkage_matrix_in_order(merges)
    if method == "ward":
        with np.errstate(over="ignore"):
            Z[:, 2] = np.ldexp(Z[:, 2], weight_exponent // 2)
    check_range(Z[:, 2])
    return Hierarchy(Z, prototypes)


def spanning_edges(backend: Backend, data: Input, memory_limit: float | str | None) -> Merges:
    """The edges of a minimum spanning tree, lightest first."""
    if data.n < 2:
        return concatenate([])
    edges = _link_on_backend(backend, data, np.ones(data.n), "single", memory_limit)
    order = np.argsort(edges.heights, kind="stable")
    return Merges(*(field[order] for field in edges))


def _link_on_backend(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> Merges:
    link = link_points if data.metric.has_kernel else link_distances
    with backend.activate():
        return link(backend, data, weights, method, memory_limit)


def check_range(heights: np.ndarray) -> None:
    if np.isinf(heights).any():
        raise ValueError(
            "the distances exceed float64's range (about 1.8e308); scale the data down"
        )


def _warn_if_distances(X: np.ndarray) -> None:
    is_hollow = X.shape[0] == X.shape[1] and not X.diagonal().any()
    if is_hollow and X.any() and X.min() >= 0 and np.allclose(X, X.T):
        warnings.warn(
            "these points look like a distance matrix; if they are, pass metric='precomputed'",
            ClusterWarning,
            stacklevel=4,
        )


def _check_linkage_weights(sample_weight: Any, n: int) -> np.ndarray:
    weights = check_weights(sample_weight, n)
    if not weights.all():
        raise ValueError(
            f"sample_weight must be positive for linkage; row {weights.argmin()} has weight zero"
        )
    if weights.min() < weights.max() / WIDEST_WEIGHT_RATIO:
        raise ValueError(f"sample_weight must span a ratio of at most {WIDEST_WEIGHT_RATIO:g}")
    return weights
