"""The primitives that keep the books of a linkage's rounds."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import (
    N_NEIGHBORS,
    UNKNOWN,
    Forest,
    Link,
    Merges,
    NeighborCache,
    Refinement,
    Successors,
    Unions,
)

pytestmark = pytest.mark.engines
N = 300
EVERYONE = np.arange(N, dtype=np.int32)


def up(device, record):
    return type(record)(*(device.asarray(field.copy()) for field in record))


def down(device, arrays):
    return [device.to_host(array) for array in arrays]


@pytest.fixture
def distances(random):
    X = random.normal(size=(N, 3))
    return cdist(X, X) + np.diag(np.full(N, np.inf))


@pytest.fixture
def cache(distances, random):
    """True lists, in which most distances have been lowered to bounds."""
    neighbors = distances.argsort()[:, :N_NEIGHBORS].astype(np.int32)
    values, exact = np.sort(distances)[:, :N_NEIGHBORS], random.random(neighbors.shape) < 0.3
    values *= np.where(exact, 1, random.uniform(0.6, 1, values.shape))
    radius = np.sort(distances)[:, N_NEIGHBORS] * random.uniform(0.3, 1, N)
    return NeighborCache(neighbors, values, exact.astype(np.int8), radius, EVERYONE, np.zeros(N))


@pytest.mark.parametrize("refinement", Refinement)
def test_bounds_to_refine(device, cache, refinement):
    expected = []
    for cluster in EVERYONE[::2]:
        values, radius = cache.values[cluster], cache.radius[cluster]
        best = values[cache.exact[cluster] > 0].min(initial=np.inf)
        ranks = np.flatnonzero((values < best) & (values <= radius))
        if refinement == Refinement.LOWEST:
            ranks = ranks[values[ranks].argsort()[:1]]
        if refinement != Refinement.IF_DECISIVE or best <= radius:
            expected += list(cluster * N_NEIGHBORS + ranks)
    found = device.bounds_to_refine(
        up(device, cache), device.asarray(EVERYONE[::2]), int(refinement)
    )
    assert list(device.to_host(found)) == expected


def test_certify_nearest(device, cache, distances):
    values = np.take_along_axis(distances, cache.neighbors, 1)
    held = up(device, cache._replace(values=values, exact=np.ones_like(cache.exact)))
    device.certify_nearest(held, device.asarray(EVERYONE))
    nearest, bounds = down(device, held[-2:])
    is_sure = values[:, 0] <= cache.radius
    assert 0 < is_sure.mean() < 1
    np.testing.assert_array_equal(nearest, np.where(is_sure, distances.argmin(axis=1), UNKNOWN))
    np.testing.assert_array_equal(bounds, np.minimum(values[:, 0], cache.radius))


def test_merged_lists_bound_the_mean_distances(device, cache, distances, random):
    sizes = np.r_[random.integers(2, 5, 40), 9]
    parts = random.permutation(EVERYONE)[: sizes.sum()]
    offsets, union_of_part = np.int32([0, *sizes.cumsum()]), np.arange(len(sizes)).repeat(sizes)
    shares = np.concatenate([random.dirichlet(np.ones(size)) for size in sizes])
    after = Successors(EVERYONE.copy(), np.ones(N), np.full(N, -1, np.int32))
    after.clusters[parts], after.shares[parts] = parts[offsets[union_of_part]], shares
    after.unions[parts] = union_of_part
    active, held = EVERYONE[after.clusters == EVERYONE], up(device, cache)
    given = device.asarray(active), up(device, Unions(parts, offsets, shares)), up(device, after)
    changed = device.to_host(device.merge_lists(held, *given))

    is_touched = (after.unions >= 0) | (after.unions[cache.neighbors] >= 0).any(axis=1)
    np.testing.assert_array_equal(changed, active[is_touched[active]])
    weights = (after.clusters == EVERYONE[:, None]) * after.shares
    means = weights @ np.where(np.eye(N), 0, distances) @ weights.T
    neighbors, values, exact, radius = down(device, held[:4])
    tightness = []
    for cluster in active:
        is_used = neighbors[cluster] >= 0
        listed, own = neighbors[cluster, is_used], values[cluster, is_used]
        assert set(listed) <= set(active) - {cluster}
        assert (own <= means[cluster, listed] * (1 + 1e-14)).all()
        tightness += list(own / means[cluster, listed])
        is_exact = exact[cluster, is_used] > 0
        np.testing.assert_array_equal(own[is_exact], distances[cluster, listed[is_exact]])
        assert radius[cluster] <= means[cluster, np.setdiff1d(active, [cluster, *listed])].min()
    assert np.median(tightness) > 0.3  # Bounds of zero would pass all the rest.


def test_sort_by_cluster(device, random):
    cluster_of = random.choice(np.int32([0, 5, 6, N - 1, N]), N)
    rows, offsets = down(device, device.sort_by_cluster(device.asarray(cluster_of)))
    np.testing.assert_array_equal(rows, cluster_of.argsort(kind="stable"))
    assert list(offsets) == [np.count_nonzero(cluster_of < each) for each in range(N + 1)]


@pytest.mark.parametrize(
    ("method", "link"),
    [("average", Link.MEAN), ("weighted", Link.MEAN), ("complete", Link.MAX), ("ward", Link.WARD)],
)
def test_nn_chain(device, random, method, link):
    X, power = random.normal(size=(150, 3)), 2 if method == "ward" else 1
    given = device.asarray(cdist(X, X) ** power), device.xp.ones(150)
    merges = device.nn_chain(*given, int(link), method == "weighted")
    np.testing.assert_allclose(np.sort(merges.heights), linkage(X, method)[:, 2] ** power, 1e-12)
    assert sorted(merges.b) == list(range(1, 150))


def test_a_round_of_boruvka(device, cache, distances):
    components, order = EVERYONE // 3 * 3, cache.values.argsort()
    neighbors, bounds = (np.take_along_axis(field, order, 1) for field in cache[:2])
    lightest = up(device, Merges(EVERYONE, EVERYONE, np.full(N, np.inf)))
    own = map(device.asarray, (components.copy(), neighbors, bounds, np.zeros(N, np.int8)))
    forest, points, counts = Forest(*own, lightest), device.asarray(EVERYONE), []
    for lowest_only in (True, False):
        edges = device.open_edges(forest, points, lowest_only)
        device.keep_lightest(forest, *edges, device.asarray(distances[*down(device, edges)]))
        counts.append(len(edges[0]))
    assert counts[0] == N // 3 < N * N_NEIGHBORS / 10 > counts[1]

    distances[components == components[:, None]] = np.inf
    a, b, heights = (field[::3] for field in down(device, lightest))
    np.testing.assert_array_equal(heights, distances.reshape(N // 3, -1).min(axis=1))
    np.testing.assert_array_equal(heights, distances[a, b])
    unsure = device.to_host(device.unsure_points(forest, points, 3.0))
    np.testing.assert_array_equal(unsure, EVERYONE[bounds[:, -1] < 3 * heights.repeat(3)])

    added = down(device, device.join_components(forest, device.asarray(EVERYONE[::3])))
    graph = coo_array((heights, (a // 3, b // 3)), shape=(N // 3, N // 3))
    n_unions, unions = connected_components(graph, directed=False)
    assert len(added[0]) == N // 3 - n_unions
    np.testing.assert_array_equal(np.sort(added[2]), np.unique(heights))
    found, unions = device.to_host(forest.components), unions.repeat(3)
    np.testing.assert_array_equal(found == found[:, None], unions == unions[:, None])
    np.testing.assert_array_equal(found[found], found)


def test_tied_edges_that_close_a_long_cycle(device):
    lightest = up(device, Merges(EVERYONE, np.roll(EVERYONE, 7), np.ones(N)))
    lists = np.zeros((N, N_NEIGHBORS), np.int32), np.zeros((N, N_NEIGHBORS)), np.zeros(N, np.int8)
    forest = Forest(*map(device.asarray, (EVERYONE.copy(), *lists)), lightest)
    assert len(device.join_components(forest, device.asarray(EVERYONE)).a) == N - 1
    assert len(set(device.to_host(forest.components))) == 1
