"""The blocked pairwise distances."""

import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import N_NEIGHBORS, Link, Measure, Members, Norm
from gpuclust.backends.tiled.layout import TILE, Search
from gpuclust.backends.tiled.packing import Packer

pytestmark = pytest.mark.engines
METRICS = {
    Norm.SQUARES: {"metric": "sqeuclidean"},
    Norm.CITYBLOCK: {"metric": "cityblock"},
    Norm.CHEBYSHEV: {"metric": "chebyshev"},
    Norm.MINKOWSKI: {"metric": "minkowski", "p": 3},
}


def packer(device, dtype, n_features):
    return Packer(device, device.asarray(np.zeros(n_features)), dtype)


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


class Groups:
    """Clusters that share a panel, fill one exactly, and need several."""

    def __init__(self, random, dtype):
        sizes = np.r_[random.integers(1, 9, 40), 64, 65, 1, 150, random.integers(1, 30, 7)]
        self.slots = np.arange(len(sizes), dtype=np.int32)
        owners = random.permutation(np.repeat(self.slots, sizes))
        self.X = (random.normal(size=(len(owners), 19)) + owners[:, None] / 9).astype(dtype)
        shares = random.uniform(1, 2, len(owners))
        shares /= np.bincount(owners, shares)[owners]
        rows, offsets = np.argsort(owners).astype(np.int32), np.int32([0, *sizes.cumsum()])
        self.members = Members(rows, offsets, shares)
        self.rows = np.split(rows, offsets[1:-1])
        self.means = np.array([shares[own] @ self.X[own] for own in self.rows])

    def blocks(self, device, slots):
        points, means, slots = map(device.asarray, (self.X, self.means, slots))
        members = Members(*map(device.asarray, self.members))
        return packer(device, self.X.dtype.type, 19).groups(points, means, members, slots)

    def distances(self, norm, link):
        pairs, shares = cdist(self.X, self.X, **METRICS[norm]), self.members.shares
        if link == Link.MAX:
            return np.array([[pairs[np.ix_(a, b)].max() for b in self.rows] for a in self.rows])
        pairs = (np.sqrt(pairs) if norm == Norm.SQUARES else pairs) * np.outer(shares, shares)
        return np.array([[pairs[np.ix_(a, b)].sum() for b in self.rows] for a in self.rows])


def test_pack(device, dtype, random):
    X, origin = random.normal(size=(90, 70)), random.normal(size=70)
    rows = random.integers(90, size=3 * TILE, dtype=np.int32)
    panels = device.to_host(device.pack(*map(device.asarray, (X, rows, origin)), dtype))
    expected = (X[rows] - origin).astype(dtype).reshape(3, TILE, 70).transpose(0, 2, 1)
    np.testing.assert_array_equal(panels[:, :-1], expected)
    lengths = (expected.astype(float) ** 2).sum(axis=1)
    assert (panels[:, -1] < lengths).all()
    np.testing.assert_allclose(panels[:, -1], lengths, rtol=100 * np.finfo(dtype).eps)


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
def test_distances_of_groups(device, dtype, random, norm, link):
    groups, measure = Groups(random, dtype), Measure(norm, 3, link)
    expected, slots = groups.distances(norm, link), groups.slots
    targets = groups.blocks(device, slots)

    a, b = np.int32([[0, 41, 43, 40, 7], [1, 43, 42, 43, 50]])
    members = Members(*map(device.asarray, groups.members))
    listed = device.group_distances(
        device.asarray(groups.X), members, device.asarray(a), device.asarray(b), measure
    )
    np.testing.assert_allclose(device.to_host(listed), expected[a, b], rtol=1e-13)

    order = np.argsort([-len(own) for own in groups.rows]).astype(np.int32)
    given = device.asarray(groups.X), members, device.asarray(order), measure, dtype
    matrix = device.to_host(device.cluster_matrix(*given))[np.ix_(*[order.argsort()] * 2)]
    for square in (matrix, expected):
        np.fill_diagonal(square, np.inf)
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_allclose(matrix, expected, rtol=200 * np.finfo(dtype).eps)

    queries = slots[1::2].copy()
    search = searching(device, dtype, queries, targets, np.zeros(len(slots)), slots)
    found = device.nearest_clusters(groups.blocks(device, queries), targets, search, measure)
    assert_neighbor_lists(*map(device.to_host, found[:2]), expected[queries], dtype)


def test_a_pair_of_groups_with_more_work_than_its_warps(cupy, monkeypatch, random):
    device, groups = get_backend("cuda"), Groups(random, np.float64)
    monkeypatch.setattr(sys.modules[device.group_distances.__module__], "MOST_WARPS_PER_PAIR", 2)
    a, b = np.int32([[41, 0, 43], [43, 1, 40]])
    given = device.asarray(groups.X), Members(*map(device.asarray, groups.members))
    measure = Measure(Norm.SQUARES, link=Link.MEAN)
    found = device.group_distances(*given, device.asarray(a), device.asarray(b), measure)
    expected = groups.distances(Norm.SQUARES, Link.MEAN)[a, b]
    np.testing.assert_allclose(device.to_host(found), expected, rtol=1e-13)
