"""The minimum spanning tree of some points, by Boruvka's algorithm.

In each round, every component of the forest adds its lightest edge to another. Each point keeps
lower bounds on the distances to its few nearest points in other components. It searches again only
when a point off that list could give its component's lightest edge.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import N_NEIGHBORS
from gpuclust.forests import find
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.progress import Progress

SCOUT_STEP = 16  # in a component that knows no edge out, one point in this many searches first
# A search looks this many times as far as the lightest known edge, which serves later rounds too.
CUTOFF_FACTOR = 3
# A search and an exact distance add up in different orders, so a tie may differ by this share.
TIE_ROUNDING = 1e-12


class _Forest(NamedTuple):
    """The components so far. A component's index is that of its lowest point, its root."""

    components: np.ndarray  # (n,) int32: each point's component
    neighbors: np.ndarray  # (n, N_NEIGHBORS) int32, -1 where unused
    bounds: np.ndarray  # (n, N_NEIGHBORS), ascending; the last also bounds every unlisted point
    first_outside: np.ndarray  # (n,): a point's earlier neighbours are all in its own component
    lightest: Merges  # by component: the lightest edge out that is known


def boruvka_mst(distances: MomentDistances, progress: Progress) -> Merges:
    """Return the tree's edges, in no particular order."""
    n = len(distances.weights)
    points = roots = np.arange(n, dtype=np.int32)
    forest = _Forest(
        points.copy(),
        np.full((n, N_NEIGHBORS), -1, np.int32),
        np.zeros((n, N_NEIGHBORS)),
        np.full(n, N_NEIGHBORS, np.int8),
        Merges(points.copy(), points.copy(), np.empty(n)),
    )
    rounds = []
    while len(roots) > 1:
        forest.lightest.heights[roots] = np.inf
        _measure_listed_edges(distances, forest, points)
        unsure = _unsure_points(forest, points)
        n_unsure = np.bincount(forest.components[unsure], minlength=n)
        if 2 * np.count_nonzero(n_unsure) > len(roots):
            # One component may sit a round out, so that is the one with the most to search.
            idle = n_unsure.argmax()
            _search(distances, forest, unsure[forest.components[unsure] != idle], progress)
            certain = roots[roots != idle]
        else:
            # At least half the components know their edge, which is enough without a search.
            certain = roots[n_unsure[roots] == 0]
        rounds.append(_add_lightest_edges(forest, certain))
        roots = roots[forest.components[roots] == roots]
        progress.advance(len(rounds[-1].a))
    return concatenate(rounds)


def _search(
    distances: MomentDistances, forest: _Forest, queries: np.ndarray, progress: Progress
) -> None:
    """Refill the queries' lists, until none of them can hide its component's lightest edge."""
    points = np.arange(len(forest.components), dtype=np.int32)

    def attempt(queries: np.ndarray, precision: int) -> np.ndarray:
        cutoffs = CUTOFF_FACTOR * forest.lightest.heights[forest.components]
        searched = 0
        for found in distances.search(points, queries, precision, forest.components, cutoffs):
            forest.neighbors[found.queries] = found.neighbors
            forest.bounds[found.queries] = found.values
            forest.first_outside[found.queries] = 0
            _measure_listed_edges(distances, forest, found.queries)
            searched += len(found.queries)
            progress.advance(0, f"searching {searched / len(queries):.0%}")
        return _unsure_points(forest, queries)

    # Where a component knows no edge out, a few of its points find one, which cuts off the rest.
    components = forest.components[queries]
    no_cutoff = queries[np.isinf(forest.lightest.heights[components]) & (components != queries)]
    distances.at_rising_precision(no_cutoff[::SCOUT_STEP].copy(), attempt)
    distances.at_rising_precision(_unsure_points(forest, queries), attempt)


def _measure_listed_edges(distances: MomentDistances, forest: _Forest, points: np.ndarray) -> None:
    """Compute exactly those listed edges of the points that may be their component's lightest."""
    # The edge with the lowest bound is usually the lightest, and then rules out most others.
    for select in (_edges_with_lowest_bounds, _rival_edges):
        a, b = select(forest, points)
        if len(a):
            _keep_lightest(forest, a, b, distances.between(a, b))


@compiled
def _edges_with_lowest_bounds(forest: _Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's edge with the lowest bound, if that beats its lightest."""
    components, neighbors, bounds, first_outside, lightest = forest
    a, b = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    lowest = np.empty(len(points))
    edge_of = np.full(len(components), -1, np.int32)
    count = 0
    for point in points:
        component, rank = components[point], first_outside[point]
        while rank < N_NEIGHBORS and (
            neighbors[point, rank] < 0 or components[neighbors[point, rank]] == component
        ):
            rank += 1
        first_outside[point] = rank
        if rank == N_NEIGHBORS or bounds[point, rank] >= lightest.heights[component]:
            continue
        if edge_of[component] < 0:
            edge_of[component], lowest[count] = count, np.inf
            count += 1
        edge = edge_of[component]
        if bounds[point, rank] < lowest[edge]:
            a[edge], b[edge], lowest[edge] = point, neighbors[point, rank], bounds[point, rank]
    return a[:count], b[:count]


@compiled
def _rival_edges(forest: _Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every other listed edge whose bound beats its component's lightest."""
    components, neighbors, bounds, first_outside, lightest = forest
    a, b = (
        np.empty(len(points) * N_NEIGHBORS, np.int32),
        np.empty(len(points) * N_NEIGHBORS, np.int32),
    )
    count = 0
    for point in points:
        component = components[point]
        for rank in range(first_outside[point], N_NEIGHBORS):
            other = neighbors[point, rank]
            if other < 0 or bounds[point, rank] >= lightest.heights[component]:
                break
            is_known = point == lightest.a[component] and other == lightest.b[component]
            if components[other] != component and not is_known:
                a[count], b[count] = point, other
                count += 1
    return a[:count], b[:count]


@compiled
def _keep_lightest(forest: _Forest, a: np.ndarray, b: np.ndarray, lengths: np.ndarray) -> None:
    lightest = forest.lightest
    for edge in range(len(a)):
        component = forest.components[a[edge]]
        if lengths[edge] < lightest.heights[component]:
            lightest.a[component], lightest.b[component] = a[edge], b[edge]
            lightest.heights[component] = lengths[edge]


@compiled
def _unsure_points(forest: _Forest, points: np.ndarray) -> np.ndarray:
    """Return the points that may have an unlisted edge lighter than their component's lightest."""
    unsure = np.empty(len(points), np.int32)
    count = 0
    for point in points:
        lightest = forest.lightest.heights[forest.components[point]] * (1 - TIE_ROUNDING)
        unsure[count] = point
        count += forest.bounds[point, N_NEIGHBORS - 1] < lightest
    return unsure[:count]


@compiled
def _add_lightest_edges(forest: _Forest, roots: np.ndarray) -> Merges:
    """Join these components along their lightest edges, and return the edges that were added.

    Edges that close a cycle all have one length, so any one of them may be left out.
    """
    components, lightest = forest.components, forest.lightest
    edges = Merges(np.empty_like(roots), np.empty_like(roots), np.empty(len(roots)))
    count = 0
    for root in roots:
        a, b = find(components, lightest.a[root]), find(components, lightest.b[root])
        if a != b:
            components[max(a, b)] = min(a, b)
            edges.a[count], edges.b[count] = lightest.a[root], lightest.b[root]
            edges.heights[count] = lightest.heights[root]
            count += 1
    # Parents come before their children, so one pass takes every point to its root.
    for point in range(len(components)):
        components[point] = components[components[point]]
    return Merges(edges.a[:count].copy(), edges.b[:count].copy(), edges.heights[:count].copy())
