"""Complete and average linkage along the edges of a graph, one merge at a time.

As in scikit-learn, only the edges count. Where both parts of a union have an edge to a cluster, the
two become one, with the larger length or the mean by weight. Any other edge keeps its length. So a
merge need only move the edges of the part that has fewer, and a giant cluster grows cheaply.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import by_size, compiled, inlined, subroutine
from gpuclust.backends.layout import Merges
from gpuclust.hierarchical.engines.merge_queue import WORK_PER_CALL, MergeQueue, pop, push
from gpuclust.progress import Progress

BYTES_PER_EDGE, BYTES_PER_ROW = 176, 120
EDGES_PER_SMALL_ROW = 4  # With more than this for each row of small input, compiling is quicker.
_MULTIPLIER = 2654435761  # a prime that spreads the pairs over the buckets
_NONE = -1


class _Graph(NamedTuple):
    """Edge e has the two ends 2e and 2e + 1. Each cluster has a linked list of its ends."""

    owners: np.ndarray  # by end: its cluster, or _NONE once the edge has gone
    next_end: np.ndarray
    first_end: np.ndarray  # by cluster
    n_ends: np.ndarray  # by cluster: the length of its list
    weights: np.ndarray  # by cluster
    lengths: np.ndarray  # by edge; a queued key may be lower
    # A hash table, by chaining, finds the edge between two clusters.
    buckets: np.ndarray
    next_edge: np.ndarray


def merge_by_edges(
    edges: Merges, weights: np.ndarray, takes_largest: bool, progress: Progress
) -> Merges:
    """Return the merges of a connected graph in order. The edges' heights are their lengths."""
    n, count = len(weights), len(edges.a)
    owners = np.column_stack([edges.a, edges.b]).astype(np.int64).ravel()
    lists = np.empty(2 * count, np.int64), np.full(n, _NONE), np.zeros(n, np.int64)
    table = np.full(2 * count + 1, _NONE), np.empty(count, np.int64)
    graph = _Graph(owners, *lists, weights.copy(), edges.heights.copy(), *table)
    by_size(_link_all, count // EDGES_PER_SMALL_ROW)(graph)
    queue, merge_some = (
        MergeQueue.of(edges.heights),
        by_size(_merge_some, count // EDGES_PER_SMALL_ROW),
    )
    merges, done = Merges(np.empty(n - 1, np.int32), np.empty(n - 1, np.int32), np.empty(n - 1)), 0
    while done < n - 1:
        before, done = done, merge_some(graph, queue, takes_largest, merges, done)
        progress.advance(done - before)
    return merges


@inlined
def _bucket(graph: _Graph, a: int, b: int) -> int:
    return (min(a, b) * _MULTIPLIER + max(a, b)) % len(graph.buckets)


@subroutine
def _find_edge(graph: _Graph, a: int, b: int) -> int:
    edge = graph.buckets[_bucket(graph, a, b)]
    while edge != _NONE:
        x, y = graph.owners[2 * edge], graph.owners[2 * edge + 1]
        if (x == a and y == b) or (x == b and y == a):
            break
        edge = graph.next_edge[edge]
    return edge


@subroutine
def _index(graph: _Graph, edge: int) -> None:
    bucket = _bucket(graph, graph.owners[2 * edge], graph.owners[2 * edge + 1])
    graph.next_edge[edge], graph.buckets[bucket] = graph.buckets[bucket], edge


@subroutine
def _remove(graph: _Graph, edge: int) -> None:
    """Take an edge out of the table. Its ends stay in their lists, marked as gone."""
    bucket = _bucket(graph, graph.owners[2 * edge], graph.owners[2 * edge + 1])
    graph.owners[2 * edge] = graph.owners[2 * edge + 1] = _NONE
    before = graph.buckets[bucket]
    if before == edge:
        graph.buckets[bucket] = graph.next_edge[edge]
        return
    while graph.next_edge[before] != edge:
        before = graph.next_edge[before]
    graph.next_edge[before] = graph.next_edge[edge]


@inlined
def _attach(graph: _Graph, end: int, cluster: int) -> None:
    graph.owners[end], graph.next_end[end] = cluster, graph.first_end[cluster]
    graph.first_end[cluster] = end
    graph.n_ends[cluster] += 1


@compiled
def _link_all(graph: _Graph) -> None:
    for end in range(len(graph.owners)):
        _attach(graph, end, graph.owners[end])
    for edge in range(len(graph.lengths)):
        _index(graph, edge)


@subroutine
def _move_end(graph: _Graph, end: int, union: int, share: float, takes_largest: bool) -> None:
    """Hand an end to the union. `share` is the part of the union that the end's cluster makes."""
    edge, other, lengths = end // 2, graph.owners[end ^ 1], graph.lengths
    twin = _find_edge(graph, union, other)
    _remove(graph, edge)
    if twin != _NONE:
        own, twins = lengths[edge], lengths[twin]
        length = max(own, twins)
        if not takes_largest and own != twins and length < np.inf:
            length = max(share * own + (1 - share) * twins, min(own, twins))
        # The shorter edge is the one to keep, since its key is still a lower bound.
        if twins <= own:
            lengths[twin] = length
            return
        _remove(graph, twin)
        lengths[edge] = length
    graph.owners[end ^ 1] = other
    _attach(graph, end, union)
    _index(graph, edge)


@compiled
def _merge_some(
    graph: _Graph, queue: MergeQueue, takes_largest: bool, merges: Merges, done: int
) -> int:
    """Go on merging, and return the number of merges so far."""
    work = 0
    while done < len(merges.a) and work < WORK_PER_CALL:
        key, edge = pop(queue)
        a, b, work = graph.owners[2 * edge], graph.owners[2 * edge + 1], work + 8
        if a == _NONE:
            continue
        if key < graph.lengths[edge]:
            push(queue, graph.lengths[edge], edge)
            continue
        if graph.n_ends[a] < graph.n_ends[b]:
            a, b = b, a
        merges.a[done], merges.b[done], merges.heights[done], done = a, b, key, done + 1
        _remove(graph, edge)
        graph.weights[a] += graph.weights[b]
        share, following = graph.weights[b] / graph.weights[a], graph.first_end[b]
        while following != _NONE:
            end, following, work = following, graph.next_end[following], work + 8
            if graph.owners[end] != _NONE:
                _move_end(graph, end, a, share, takes_largest)
    return done
