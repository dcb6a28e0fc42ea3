"""The probes of the primitives that prepare points, and that keep the books of the rounds."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gpuclust.app.doctor.probes.case import Case, probe
from gpuclust.backends import layout
from gpuclust.backends.layout import N_NEIGHBORS, Link, Refinement
from gpuclust.backends.tiled.layout import TILE


@probe
def column_extremes(case: Case) -> Any:
    return case.device.column_extremes(case.points)


@probe
def move_points(case: Case) -> Any:
    """These come out subnormal in float32, and a GPU must not flush them to zero."""
    return case.device.move_points(case.points, case.centers[0], -140, case.dtype)


@probe
def unit_rows(case: Case) -> Any:
    return case.device.unit_rows(case.points)


@probe
def first_duplicate_index(case: Case) -> Any:
    return case.device.first_duplicate_index(case.up(case.X[:, :2], case.dtype))


@probe
def kd_order(case: Case) -> Any:
    """With one feature, every k-d tree has the same leaves."""
    values = case.random.permutation(case.n)
    order = case.device.to_host(case.device.kd_order(case.up(values[:, None], case.dtype), None))
    return values[order] // TILE


def _lists(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's neighbours and their values, which ascend and never tie."""
    steps = np.cumsum(case.random.integers(1, 9, (case.n, N_NEIGHBORS)), axis=1)
    values = np.sort(case.random.permutation(steps.size).reshape(steps.shape)) / 8
    return ((case.rows[:, None] + steps) % case.n).astype(np.int32), values


def _cache(case: Case) -> layout.NeighborCache:
    neighbors, values = _lists(case)
    exact, radius = (case.random.random(values.shape) < 0.2).astype(np.int8), values[:, -3].copy()
    nearest = np.zeros(case.n, np.int32), np.zeros(case.n)
    return layout.NeighborCache(*case.all_up(neighbors, values, exact, radius, *nearest))


@probe
def bounds_to_refine(case: Case) -> Any:
    cache, clusters = _cache(case), case.up(case.rows)
    return [
        case.device.bounds_to_refine(cache, clusters, int(refinement)) for refinement in Refinement
    ]


@probe
def certify_nearest(case: Case) -> Any:
    cache = _cache(case)
    case.device.certify_nearest(cache, case.up(case.rows))
    return cache.nearest, cache.nearest_bound


@probe
def merge_lists(case: Case) -> Any:
    parts, _, shares = map(case.device.to_host, case.unions)
    after = layout.Successors(case.rows.copy(), np.ones(case.n), np.full(case.n, -1, np.int32))
    after.clusters[parts], after.shares[parts] = parts[::2].repeat(2), shares
    after.unions[parts] = np.arange(len(parts)) // 2
    cache, active = _cache(case), case.up(case.rows[after.clusters == case.rows])
    after = layout.Successors(*case.all_up(*after))
    changed = case.device.merge_lists(cache, active, case.unions, after)
    return changed, np.sort(case.device.to_host(cache.values[active])), cache.radius[active]


@probe
def sort_by_cluster(case: Case) -> Any:
    return case.device.sort_by_cluster(case.up(case.labels))


@probe
def nn_chain(case: Case) -> Any:
    points, weights = case.random.normal(size=(150, 3)), case.whole_weights[:150].astype(float)
    return [
        case.device.nn_chain(*case.all_up(cdist(points, points), weights.copy()), int(link), False)
        for link in (Link.MEAN, Link.MAX, Link.WARD)
    ]


def _forest(case: Case) -> layout.Forest:
    """Each component has three rows in a run, and knows an edge to some later row."""
    neighbors, bounds = _lists(case)
    lightest = layout.Merges(*case.all_up(case.rows.copy(), neighbors[:, 3], bounds[:, 3]))
    components, first_outside = case.up(case.rows // 3 * 3), case.up(np.zeros(case.n, np.int8))
    return layout.Forest(components, case.up(neighbors), case.up(bounds), first_outside, lightest)


@probe
def open_edges(case: Case) -> Any:
    forest, points = _forest(case), case.up(case.rows)
    return [case.device.open_edges(forest, points, lowest_only) for lowest_only in (True, False)]


@probe
def keep_lightest(case: Case) -> Any:
    forest, (neighbors, lengths) = _forest(case), _lists(case)
    case.device.keep_lightest(forest, *case.all_up(case.rows, neighbors[:, 0], lengths[:, 4]))
    return forest.lightest


@probe
def unsure_points(case: Case) -> Any:
    return case.device.unsure_points(_forest(case), case.up(case.rows), 1.5)


@probe
def join_components(case: Case) -> Any:
    """Each backend names a union by a root of its own choice, so this gives its first row."""
    forest = _forest(case)
    edges = case.device.join_components(forest, case.up(case.rows[:-TILE:6]))
    components = case.device.to_host(forest.components)
    _, first_rows, unions = np.unique(components, return_index=True, return_inverse=True)
    return edges, first_rows[unions]
