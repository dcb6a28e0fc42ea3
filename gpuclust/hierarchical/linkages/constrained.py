"""Linkages that merge only along the edges of a graph. The merges run on the host."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from gpuclust.backends import get_backend, is_sparse
from gpuclust.backends.layout import Link, Merges
from gpuclust.backends.memory import budget
from gpuclust.distances.input import Route
from gpuclust.distances.pairs import Pairs
from gpuclust.distances.row_sets import compressed, row_set_bytes
from gpuclust.distances.scaling import scale_for_metric, unscale
from gpuclust.hierarchical.connectivity import Graph, joined_edges
from gpuclust.hierarchical.dendrogram import linkage_matrix_in_order, stable_order
from gpuclust.hierarchical.engines import graph_edges, graph_ward
from gpuclust.hierarchical.problem import Hierarchy, LinkageProblem
from gpuclust.hierarchical.update_rules import SINGLE, UpdateRule
from gpuclust.progress import Progress

PAIRS_BYTES_PER_VALUE = 24  # the transformed points, the scaled ones, and those by component


def link_by_ward(problem: LinkageProblem, graph: Graph) -> Hierarchy:
    data, X = problem.data, problem.data.values
    X = compressed(X) if is_sparse(X) else X
    needed = graph_ward.BYTES_PER_EDGE * graph.n_joined_edges + graph_ward.BYTES_PER_ROW * data.n
    # Every cluster has a dense mean.
    _check_memory(problem, graph, needed + 8 * (1 + is_sparse(X)) * data.n * X.shape[1])
    a, b = graph.a, graph.b
    if graph.n_components > 1:
        with problem.backend.activate():
            a, b = joined_edges(graph, Pairs.of(problem.backend, data))
    X = X.toarray() if is_sparse(X) else X
    points, exponent, _ = scale_for_metric(data.metric, X, np.float64)
    with Progress(problem.title, data.n - 1, "merges") as progress:
        merges = graph_ward.merge_by_ward(points, problem.weights, a, b, progress)
    return _hierarchy(merges._replace(heights=np.sqrt(merges.heights)), exponent)


def link_by_edges(rule: UpdateRule, problem: LinkageProblem, graph: Graph) -> Hierarchy:
    """Run single, complete or average linkage, which read only the lengths of the edges."""
    backend, n = problem.backend, problem.data.n
    needed = graph_edges.BYTES_PER_EDGE * graph.n_joined_edges + graph_edges.BYTES_PER_ROW * n
    _check_memory(problem, graph, needed)
    with backend.activate():
        pairs = Pairs.of(backend, problem.data, signed=True)
        a, b = joined_edges(graph, pairs) if graph.n_components > 1 else (graph.a, graph.b)
        edges = Merges(a, b, pairs.listed(a, b))
    if rule is SINGLE:
        return _hierarchy(_spanning_tree(edges, n), pairs.exponent)
    with Progress(problem.title, n - 1, "merges") as progress:
        merges = graph_edges.merge_by_edges(edges, problem.weights, rule.link == Link.MAX, progress)
    return _hierarchy(merges, pairs.exponent)


def _spanning_tree(edges: Merges, n: int) -> Merges:
    """Return the tree's edges, lightest first."""
    # SciPy is given ranks from 1, since it takes a length of 0 for no edge.
    order = stable_order(edges.heights)
    ends = edges.a[order].astype(np.int32), edges.b[order].astype(np.int32)
    ranks = scipy.sparse.csr_array((np.arange(1.0, len(order) + 1), ends), (n, n))
    chosen = np.sort(minimum_spanning_tree(ranks, overwrite=True).data).astype(np.int64) - 1
    return Merges(ends[0][chosen], ends[1][chosen], edges.heights[order[chosen]])


def _hierarchy(merges: Merges, exponent: int) -> Hierarchy:
    merges = merges._replace(heights=unscale(merges.heights, exponent))
    return Hierarchy(linkage_matrix_in_order(merges))


def _check_memory(problem: LinkageProblem, graph: Graph, needed: int) -> None:
    data = problem.data
    if data.route == Route.BLOCKS:
        needed += row_set_bytes(data.values, data.metric)
    else:
        needed += (
            PAIRS_BYTES_PER_VALUE * data.values.size if data.are_points else data.condensed_bytes
        )
    job = f"{problem.title} of {data.n:,} points along {graph.n_joined_edges:,} edges"
    if graph.n_components > 1:
        job += f", with one for each two of {graph.n_components:,} components,"
    budget(get_backend("numpy"), problem.memory_limit, needed + data.copied_bytes, job)
