"""The loops of Boruvka's algorithm over its forest."""

import numpy as np

from gpuclust.backends.cpu.union_find import find
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Forest, Merges


def open_edges(
    forest: Forest, points: np.ndarray, lowest_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    return (_edges_with_lowest_bounds if lowest_only else _rival_edges)(forest, points)


@compiled
def _edges_with_lowest_bounds(forest: Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's edge with the lowest bound, if that beats its lightest."""
    components, neighbors, bounds, first_outside, lightest = forest
    length = bounds.shape[1]
    a, b = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    lowest = np.empty(len(points))
    edge_of = np.full(len(components), -1, np.int32)
    count = 0
    for point in points:
        component, rank = components[point], first_outside[point]
        while rank < length and (
            neighbors[point, rank] < 0 or components[neighbors[point, rank]] == component
        ):
            rank += 1
        first_outside[point] = rank
        if rank == length or bounds[point, rank] >= lightest.heights[component]:
            continue
        if edge_of[component] < 0:
            edge_of[component], lowest[count] = count, np.inf
            count += 1
        edge = edge_of[component]
        if bounds[point, rank] < lowest[edge]:
            a[edge], b[edge], lowest[edge] = point, neighbors[point, rank], bounds[point, rank]
    return a[:count], b[:count]


@compiled
def _rival_edges(forest: Forest, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every other listed edge whose bound beats its component's lightest."""
    components, neighbors, bounds, first_outside, lightest = forest
    length = bounds.shape[1]
    a, b = (
        np.empty(len(points) * length, np.int32),
        np.empty(len(points) * length, np.int32),
    )
    count = 0
    for point in points:
        component = components[point]
        for rank in range(first_outside[point], length):
            other = neighbors[point, rank]
            if other < 0 or bounds[point, rank] >= lightest.heights[component]:
                break
            is_known = point == lightest.a[component] and other == lightest.b[component]
            if components[other] != component and not is_known:
                a[count], b[count] = point, other
                count += 1
    return a[:count], b[:count]


@compiled
def keep_lightest(forest: Forest, a: np.ndarray, b: np.ndarray, lengths: np.ndarray) -> None:
    lightest = forest.lightest
    for edge in range(len(a)):
        component = forest.components[a[edge]]
        if lengths[edge] < lightest.heights[component]:
            lightest.a[component], lightest.b[component] = a[edge], b[edge]
            lightest.heights[component] = lengths[edge]


@compiled
def unsure_points(forest: Forest, points: np.ndarray, share: float) -> np.ndarray:
    unsure = np.empty(len(points), np.int32)
    count = 0
    for point in points:
        lightest = forest.lightest.heights[forest.components[point]] * share
        unsure[count] = point
        count += forest.bounds[point, -1] < lightest
    return unsure[:count]


@compiled
def join_components(forest: Forest, roots: np.ndarray) -> Merges:
    """Each root stays the lowest point of its component."""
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
