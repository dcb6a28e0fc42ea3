"""The linkage function."""

import math
import numbers
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterWarning, optimal_leaf_ordering
from scipy.spatial.distance import squareform

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.jit.second_core import compiling_ahead
from gpuclust.backends.memory import budget
from gpuclust.distances.condensed import looks_like_distances
from gpuclust.distances.input import Input, check_input
from gpuclust.distances.metric import check_metric
from gpuclust.distances.scaling import unscale
from gpuclust.hierarchical import small
from gpuclust.hierarchical.dendrogram import linkage_matrix, linkage_matrix_in_order
from gpuclust.hierarchical.distances import check_memory, link_distances
from gpuclust.hierarchical.engines.nn_chain import prim_mst
from gpuclust.hierarchical.lance_williams import link_condensed
from gpuclust.hierarchical.linkages.custom import link_by_misfit
from gpuclust.hierarchical.matrix_linkages import link_by_prototypes
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.hierarchical.methods import (
    BY_PROTOTYPES,
    RULES,
    SCIPYS,
    SIGNED,
    Method,
    check_method,
)
from gpuclust.hierarchical.points import link_points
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
    data = check_input(y, check_metric(metric, p))
    chosen = get_backend(backend, y, data.n)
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
        Z[:, :2] = optimal_leaf_ordering(levelled, data.condensed(signed=True))[:, :2]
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
    if data.are_points and looks_like_distances(data.values):
        warnings.warn(
            "these points look like a distance matrix; if they are, pass metric='precomputed'",
            ClusterWarning,
            stacklevel=3,
        )
    weights = _check_linkage_weights(sample_weight, data.n)
    if callable(method):
        given = None if sample_weight is None else weights
        merges = link_by_misfit(data.values, given, method, stop_at, memory_limit)
        return Hierarchy(linkage_matrix_in_order(merges))

    # Near 1, by an even power of two, whose root Ward's heights take back exactly.
    weight_exponent = math.frexp(weights.max())[1] // 2 * 2
    found = _link(backend, data, np.ldexp(weights, -weight_exponent), method, memory_limit)
    heights = found.Z[:, 2]
    if method == "ward":
        heights[:] = unscale(heights, -weight_exponent // 2)
    # Under the signed methods, an infinite height comes from a given distance, not from overflow.
    if data.metric.has_kernel or method not in SIGNED:
        check_range(heights)
    return found


def _link(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> Hierarchy:
    if method in BY_PROTOTYPES:
        merges, prototypes = link_by_prototypes(backend, data, weights, method, memory_limit)
        return Hierarchy(linkage_matrix_in_order(merges), prototypes)
    if method in SCIPYS and small.suits(backend, data, memory_limit):
        condensed, exponent = small.all_distances(data, signed=method in SIGNED)
        Z = link_condensed(condensed, weights, method)
        Z[:, 2] = unscale(Z[:, 2], exponent)
        return Hierarchy(Z)
    if not data.metric.has_kernel:
        return Hierarchy(link_distances(backend, data, weights, method, memory_limit))
    arguments = method, str(data.metric.name), data.values.dtype.name
    in_rounds = method in RULES and method != "single"
    ahead = compiling_ahead("gpuclust.hierarchical.rehearsal", *arguments)
    with backend.activate(), ahead if in_rounds else nullcontext():
        merges = link_points(backend, data, weights, method, memory_limit)
    if method in RULES:
        return Hierarchy(linkage_matrix(merges, nested=method != "single"))
    return Hierarchy(linkage_matrix_in_order(merges))


def spanning_edges(backend: Backend, data: Input, memory_limit: float | str | None) -> Merges:
    """The edges of a minimum spanning tree, lightest first."""
    if data.n < 2:
        return concatenate([])
    if small.suits(backend, data, memory_limit):
        condensed, exponent = small.all_distances(data)
        edges = small.spanning_tree_of(squareform(condensed))
        edges = edges._replace(heights=unscale(edges.heights, exponent))
    elif data.metric.has_kernel:
        with backend.activate():
            edges = link_points(backend, data, np.ones(data.n), "single", memory_limit)
    else:
        check_memory(backend, data, "single", memory_limit)
        edges = prim_mst(data.condensed(), data.n)
    order = np.argsort(edges.heights, kind="stable")
    return Merges(*(field[order] for field in edges))


def check_range(heights: np.ndarray) -> None:
    if np.isinf(heights).any():
        raise ValueError(
            "the distances exceed float64's range (about 1.8e308); scale the data down"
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
