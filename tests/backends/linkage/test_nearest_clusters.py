"""The search for each cluster's nearest, by blocked pairwise distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import N_NEIGHBORS, Link, Measure, Norm
from gpuclust.backends.tiled.layout import TILE, Search
from tests.backends.linkage.groups import METRICS, Groups, packer

pytestmark = pytest.mark.engines


def searching(device, dtype, queries, targets, scalars, tags, cutoff=np.inf):
    first_cluster = device.to_host(targets.first_cluster)
    return Search(
        device.asarray(queries),
        device.asarray(np.searchsorted(first_cluster, queries, side="right") - 1, np.int32),
        device.asarray(np.full(len(queries), cutoff), dtype),
        device.asarray(np.r_[scalars, np.ones(TILE)], dtype),
        device.asarray(np.r_[tags, np.zeros(TILE)], np.int32),
    )


def search_points(device, dtype, X, queries, measure, scalars, tags, cutoff=np.inf):
    pack, points = packer(device, dtype, X.shape[1]), device.asarray(X)
    targets = pack.single_points(points, device.xp.arange(len(X), dtype=np.int32))
    search = searching(device, dtype, queries, targets, scalars, tags, cutoff)
    blocks = pack.single_points(points, device.asarray(queries))
    values, indices, pairs = device.nearest_clusters(blocks, targets, search, measure)
    return device.to_host(values), device.to_host(indices), pairs


def assert_neighbor_lists(values, indices, distances, dtype):
    rtol = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(values, np.sort(distances)[:, :N_NEIGHBORS], rtol=rtol)
    np.testing.assert_allclose(values, np.take_along_axis(distances, indices, 1), rtol=rtol)
    assert (np.diff(np.sort(indices)) > 0).all()


@pytest.mark.parametrize(
    ("norm", "link"), [*((norm, Link.ADDITIVE) for norm in METRICS), (Norm.SQUARES, Link.WARD)]
)
def test_nearest_points(device, dtype, random, norm, link):
    X, scalars = random.normal(size=(333, 19)).astype(dtype), random.uniform(0.5, 1, 333)
    queries, tags = np.flatnonzero(random.random(333) < 0.5).astype(np.int32), np.arange(333) // 70
    found = search_points(device, dtype, X, queries, Measure(norm, 3, link), scalars, tags)
    combine = np.divide if link == Link.WARD else np.add
    distances = combine(cdist(X, X, **METRICS[norm]), np.add.outer(scalars, scalars))
    distances[np.equal.outer(tags, tags)] = np.inf
    assert_neighbor_lists(*found[:2], distances[queries], dtype)


@pytest.mark.parametrize(("n_queries", "n"), [(9, 9001), (2300, 2300)])
def test_pruning_skips_most_pairs_and_no_neighbour(device, random, n_queries, n):
    X = np.c_[np.sort(random.uniform(0, 500, n)), random.normal(size=n)]
    queries = np.arange(n - n_queries, n, dtype=np.int32)
    measure = Measure(Norm.SQUARES)
    *found, pairs = search_points(device, np.float64, X, queries, measure, np.zeros(n), range(n))
    distances = cdist(X[queries], X, "sqeuclidean")
    distances[np.arange(n_queries), queries] = np.inf
    assert_neighbor_lists(*found, distances, np.float64)
    assert 0 < pairs < n * max(n_queries, TILE) / 3


def test_ties_go_to_the_least_xor_and_the_cutoff_fills_the_rest(device, random):
    X, queries = random.integers(30, size=(2200, 2)).astype(float), np.arange(70, dtype=np.int32)
    values, indices, _ = search_points(
        device, np.float64, X, queries, Measure(Norm.CITYBLOCK), np.zeros(2200), range(2200), 1.5
    )
    for query, distances in enumerate(cdist(X[queries], X, "cityblock")):
        near = [other for other in np.flatnonzero(distances < 1.5) if other != query]
        near = sorted(near, key=lambda other: (distances[other], other ^ query))[:N_NEIGHBORS]
        assert list(indices[query]) == near + [-1] * (N_NEIGHBORS - len(near))
        assert list(values[query]) == [*distances[near]] + [1.5] * (N_NEIGHBORS - len(near))


@pytest.mark.parametrize("offset", [0, 300])
def test_the_norm_expansion_is_a_lower_bound(device, random, offset):
    X = (random.normal(size=(333, 40)) + offset).astype(np.float32)
    queries, measure = np.arange(333, dtype=np.int32), Measure(Norm.EXPANDED)
    values, *_ = search_points(device, np.float32, X, queries, measure, np.zeros(333), queries)
    nearest = np.sort(cdist(X, X, "sqeuclidean"))[:, 1 : N_NEIGHBORS + 1]
    assert (values <= nearest).all()
    np.testing.assert_allclose(values, nearest, atol=1e-3 * (1 + offset**2))


@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX])
@pytest.mark.parametrize("norm", METRICS)
def test_nearest_groups(device, dtype, random, norm, link):
    groups, measure = Groups(random, dtype), Measure(norm, 3, link)
    expected, slots = groups.distances(norm, link), groups.slots
    targets = groups.blocks(device, slots)

    np.fill_diagonal(expected, np.inf)
    queries = slots[1::2].copy()
    search = searching(device, dtype, queries, targets, np.zeros(len(slots)), slots)
    found = device.nearest_clusters(groups.blocks(device, queries), targets, search, measure)
    assert_neighbor_lists(*map(device.to_host, found[:2]), expected[queries], dtype)
