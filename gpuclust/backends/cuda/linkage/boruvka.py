"""The steps of Boruvka's algorithm, as array operations."""

import cupy
import numpy as np

from gpuclust.backends.layout import N_NEIGHBORS, Array, Forest, Merges


def _first_least(groups: Array, values: Array) -> Array:
    """Return the index of the first least value in each group that occurs."""
    order = cupy.argsort(values, kind="stable")
    order = order[cupy.argsort(groups[order], kind="stable")]
    is_first, groups = cupy.ones(len(order), bool), groups[order]
    is_first[1:] = groups[1:] != groups[:-1]
    return order[is_first]


def open_edges(forest: Forest, points: Array, lowest_only: bool) -> tuple[Array, Array]:
    components, lightest = forest.components, forest.lightest
    own, neighbors, bounds = components[points], forest.neighbors[points], forest.bounds[points]
    is_open = (neighbors >= 0) & (bounds < lightest.heights[own][:, None])
    is_open &= components[neighbors] != own[:, None]
    if lowest_only:
        # The bounds ascend, so a point's first open entry is its lowest.
        rows = cupy.flatnonzero(is_open.any(axis=1))
        entries = rows * N_NEIGHBORS + is_open.argmax(axis=1)[rows]
        entries = entries[_first_least(own[rows], bounds.ravel()[entries])]
    else:
        is_open &= (lightest.a[own] != points)[:, None] | (neighbors != lightest.b[own][:, None])
        entries = cupy.flatnonzero(is_open.ravel())
    return points[entries // N_NEIGHBORS], neighbors.ravel()[entries]


def keep_lightest(forest: Forest, a: Array, b: Array, lengths: Array) -> None:
    best = _first_least(forest.components[a], lengths)
    components = forest.components[a[best]]
    is_lighter = lengths[best] < forest.lightest.heights[components]
    for kept, new in zip(forest.lightest, (a, b, lengths), strict=True):
        kept[components] = cupy.where(is_lighter, new[best], kept[components])


def unsure_points(forest: Forest, points: Array, share: float) -> Array:
    lightest = forest.lightest.heights[forest.components[points]]
    return points[forest.bounds[:, -1][points] < lightest * share]


def join_components(forest: Forest, roots: Array) -> Merges:
    """Each component points along its edge, and the pointers are doubled until all reach a cycle.

    The lowest root on a cycle names the union, and leaves its own edge out.
    """
    components, lightest = forest.components, forest.lightest
    lowest = cupy.arange(len(components), dtype=np.int32)
    ahead = lowest.copy()
    ahead[roots] = components[lightest.b[roots]]
    for _ in range(len(roots).bit_length()):
        lowest, ahead = cupy.minimum(lowest, lowest[ahead]), ahead[ahead]
    unions = lowest[ahead]
    components[:] = unions[components]
    joined = roots[unions[roots] != roots]
    return Merges(*(field[joined] for field in lightest))
