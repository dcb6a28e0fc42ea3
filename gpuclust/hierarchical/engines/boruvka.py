"""Single linkage as a minimum spanning tree, by Boruvka's rounds.

Each point keeps lower bounds on its few nearest points in other components, and searches again only
when a point off that list could be its component's lightest way out.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import N_NEIGHBORS
from gpuclust.forests import find
from gpuclust.hierarchical.clusters.moments import MomentDistances
from gpuclust.hierarchical.merges import Merges, concatenate
from gpuclust.progress import Progress

_PROBE_STEP = 16
_REACH = 3  # times the lightest known edge; looking farther than needed serves later rounds too


class _Forest(NamedTuple):
    components: np.ndarray  # by point, int32: the point that names its component
    others: np.ndarray  # (n, N_NEIGHBORS) int32, or -1
    bounds: np.ndarray  # (n, N_NEIGHBORS), ascending; the last also bounds every point off the list
    heads: np.ndarray  # by point: the entries before this one lead into its own component
    lightest: Merges  # by component: the lightest known edge out


def spanning_tree(space: MomentDistances, progress: Progress) -> Merges:
    n = len(space.weights)
    points = names = np.arange(n, dtype=np.int32)
    forest = _Forest(
        points.copy(),
        np.full((n, N_NEIGHBORS), -1, np.int32),
        np.zeros((n, N_NEIGHBORS)),
        np.full(n, N_NEIGHBORS, np.int8),
        Merges(points.copy(), points.copy(), np.empty(n)),
    )
    done = []
    while len(names) > 1:
        forest.lightest.heights[names] = np.inf
        _weigh(space, forest, points)
        doubtful = _doubtful(forest, points)
        doubts = np.bincount(forest.components[doubtful], minlength=n)
        if 2 * np.count_nonzero(doubts) > len(names):
            # One component may sit a round out, so let that be the dearest.
            dearest = doubts.argmax()
            _search(space, forest, doubtful[forest.components[doubtful] != dearest], progress)
            certain = names[names != dearest]
        else:
            certain = names[doubts[names] == 0]
        done.append(_join(forest, certain))
        names = names[forest.components[names] == names]
        progress.advance(len(done[-1].a))
    return concatenate(done)


def _search(
    space: MomentDistances, forest: _Forest, queries: np.ndarray, progress: Progress
) -> None:
    points = np.arange(len(forest.components), dtype=np.int32)

    def attempt(queries: np.ndarray, level: int) -> np.ndarray:
        cutoffs = _REACH * forest.lightest.heights[forest.components]
        searched = 0
        for found in space.search(points, queries, level, forest.components, cutoffs):
            forest.others[found.slots], forest.bounds[found.slots] = found.others, found.values
            forest.heads[found.slots] = 0
            _weigh(space, forest, found.slots)
            searched += len(found.slots)
            progress.advance(0, f"searching {searched / len(queries):.0%}")
        return _doubtful(forest, queries)

    # A few points of a component that knows no way out give all the rest a cutoff.
    components = forest.components[queries]
    blind = queries[np.isinf(forest.lightest.heights[components]) & (components != queries)]
    space.resolve(blind[::_PROBE_STEP].copy(), attempt)
    space.resolve(_doubtful(forest, queries), attempt)


def _weigh(space: MomentDistances, forest: _Forest, points: np.ndarray) -> None:
    """Compute the listed edges of these points that may be their component's lightest."""
    for listing in (_lowest_edges, _rival_edges):
        a, b = listing(forest, points)
        if len(a):
            _keep_lightest(forest, a, b, space.between(a, b))


@compiled
def _lowest_edges(forest: _Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each component, the edge with the lowest bound, if that beats its lightest."""
    components, others, bounds, heads, lightest = forest
    a, b = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    lowest = np.empty(len(points))
    places = np.full(len(components), -1, np.int32)
    count = 0
    for point in points:
        component, head = components[point], heads[point]
        while head < N_NEIGHBORS and (
            others[point, head] < 0 or components[others[point, head]] == component
        ):
            head += 1
        heads[point] = head
        if head == N_NEIGHBORS or bounds[point, head] >= lightest.heights[component]:
            continue
        if places[component] < 0:
            places[component], lowest[count] = count, np.inf
            count += 1
        place = places[component]
        if bounds[point, head] < lowest[place]:
            a[place], b[place], lowest[place] = point, others[point, head], bounds[point, head]
    return a[:count], b[:count]


@compiled
def _rival_edges(forest: _Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every other edge whose bound beats its component's lightest."""
    components, others, bounds, heads, lightest = forest
    a, b = (
        np.empty(len(points) * N_NEIGHBORS, np.int32),
        np.empty(len(points) * N_NEIGHBORS, np.int32),
    )
    count = 0
    for point in points:
        component = components[point]
        for place in range(heads[point], N_NEIGHBORS):
            other = others[point, place]
            if other < 0 or bounds[point, place] >= lightest.heights[component]:
                break
            known = point == lightest.a[component] and other == lightest.b[component]
            if components[other] != component and not known:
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
def _doubtful(forest: _Forest, points: np.ndarray) -> np.ndarray:
    """The points that may have an unlisted edge lighter than their component's lightest."""
    doubtful = np.empty(len(points), np.int32)
    count = 0
    for point in points:
        # Tiles and pairs sum in different orders, so an exact tie may differ by a rounding.
        lightest = forest.lightest.heights[forest.components[point]] * (1 - 1e-12)
        doubtful[count] = point
        count += forest.bounds[point, N_NEIGHBORS - 1] < lightest
    return doubtful[:count]


@compiled
def _join(forest: _Forest, names: np.ndarray) -> Merges:
    """Add these components' lightest edges. A cycle of them is all one length, so any may go."""
    components, lightest = forest.components, forest.lightest
    edges = Merges(np.empty_like(names), np.empty_like(names), np.empty(len(names)))
    count = 0
    for name in names:
        a, b = find(components, lightest.a[name]), find(components, lightest.b[name])
        if a != b:
            components[max(a, b)] = min(a, b)
            edges.a[count], edges.b[count] = lightest.a[name], lightest.b[name]
            edges.heights[count] = lightest.heights[name]
            count += 1
    # Parents come before their children, so one pass reaches every root.
    for point in range(len(components)):
        components[point] = components[components[point]]
    return Merges(edges.a[:count].copy(), edges.b[:count].copy(), edges.heights[:count].copy())
