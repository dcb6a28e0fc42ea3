"""The matrix of all the clusters' distances, and how exact it is in float32."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import Link, Measure, Members, Norm
from gpuclust.backends.tiled.layout import TILE
from tests.backends.linkage.groups import METRICS, Groups
from tests.backends.linkage.rounds import up

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX])
@pytest.mark.parametrize("norm", METRICS)
def test_cluster_matrix(device, dtype, random, norm, link):
    groups = Groups(random, dtype)
    order = np.argsort([-len(own) for own in groups.rows]).astype(np.int32)
    given = device.asarray(groups.X), up(device, groups.members), device.asarray(order)
    found = device.to_host(device.cluster_matrix(*given, Measure(norm, 3, link), dtype))
    expected = groups.distances(norm, link)[np.ix_(order, order)]
    for square in (found, expected):
        np.fill_diagonal(square, np.inf)
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(found, expected, rtol=200 * np.finfo(dtype).eps)


def float32_matrix(X, sizes, measure):
    device, offsets = get_backend("cuda"), np.int32([0, *np.cumsum(sizes)])
    members = Members(np.arange(len(X), dtype=np.int32), offsets, 1 / np.repeat(sizes, sizes))
    order = np.argsort(np.negative(sizes)).astype(np.int32)
    given = device.asarray(X), Members(*map(device.asarray, members)), device.asarray(order)
    matrix = device.to_host(device.cluster_matrix(*given, measure, np.float32))
    return matrix[np.ix_(order.argsort(), order.argsort())]


@pytest.mark.parametrize(
    ("norm", "metric"),
    [
        (Norm.SQUARES, {"metric": "sqeuclidean"}),
        (Norm.CITYBLOCK, {"metric": "cityblock"}),
        (Norm.MINKOWSKI, {"metric": "minkowski", "p": 1.5}),
    ],
)
def test_the_matrix_of_wide_rows_with_equal_terms(cupy, random, norm, metric):
    X = np.repeat(random.uniform(1, 2, (TILE, 1)), 4096, axis=1).astype(np.float32)
    X[:, 0] = random.uniform(0, 3, TILE)  # or all of Minkowski's ratios would be 1
    found = float32_matrix(X, np.ones(TILE, int), Measure(norm, 1.5, Link.MAX))
    np.fill_diagonal(found, 0)
    np.testing.assert_allclose(found, cdist(X, X, **metric), rtol=7e-6)


def test_the_matrix_of_large_clusters_with_equal_terms(cupy, random):
    sizes = np.r_[np.full(14, TILE), 3, 61, 200]
    values = random.uniform(1, 2, (len(sizes), 1)).astype(np.float32)
    measure = Measure(Norm.CITYBLOCK, link=Link.MEAN)
    found = float32_matrix(np.repeat(values / 3, sizes, axis=0), sizes, measure)
    np.fill_diagonal(found, 0)
    np.testing.assert_allclose(found, cdist(values / 3, values / 3), rtol=5e-7)


def test_a_sum_that_overflows_is_infinite(cupy):
    X = np.float32([[0], [1e19]]).repeat(100, axis=1)
    assert float32_matrix(X, [1, 1], Measure(Norm.SQUARES, link=Link.MAX))[0, 1] == np.inf
