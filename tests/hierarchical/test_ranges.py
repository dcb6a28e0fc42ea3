"""Far values, and rows so wide that float32 sums would drift."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from gpuclust import cut, linkage
from gpuclust.data import blobs
from gpuclust.distances.enclosing_ball import smallest_ball
from tests import oracles
from tests.oracles import assert_closest_pairs_merge, assert_same_tree, partition

LINE = np.array([0, 1, 3, 10, 11.5, 14])[:, None]


@pytest.mark.parametrize("mark", [9.96921e36, -3.4028235e38])
@pytest.mark.parametrize("method", ["average", "complete", "weighted"])
def test_a_no_data_mark_in_float32(backend, mark, method):
    X = blobs(300, 8, 6, "float32")
    X[17, 3] = mark
    Z, expected = linkage(X, method, backend=backend), hierarchy.linkage(X, method)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-5)
    assert partition(cut(Z, 7)) == partition(cut(expected, 7))


@pytest.mark.parametrize(
    ("shape", "top", "method", "metric"),
    [
        ((150, 20_000), 2, "complete", "cosine"),
        ((100, 4096), 2, "complete", "cosine"),
        ((40, 150_528), 256, "average", "cityblock"),
    ],
)
def test_wide_float32_rows(fast_backend, random, shape, top, method, metric):
    X = (random.integers(top, size=shape) / (top - 1)).astype(np.float32)
    Z = linkage(X, method, metric, backend=fast_backend)
    assert_closest_pairs_merge(Z, X, method, metric)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_a_far_entry_of_a_distance_matrix(backend, method):
    distances = pdist(LINE)
    distances[4] = 1e20
    expected = hierarchy.linkage(distances, method)[:4]
    distances[4] = 1e200
    assert_same_tree(linkage(distances, method, backend=backend)[:4], expected)
    distances[4] = 1.79e308
    with pytest.raises(ValueError, match=r"range of the distances .* from 1 to 1.79e\+308"):
        linkage(distances, method, backend=backend)


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid", "minimax"])
def test_a_far_point_in_float64(backend, method):
    X, expected = blobs(150, 8, 4), linkage(blobs(150, 8, 4), method)[:, 2]
    found = linkage(np.r_[X, np.full((1, 8), 1e200)], method, backend=backend)
    np.testing.assert_allclose(found[:-1, 2], expected, rtol=1e-9)
    with pytest.raises(ValueError, match=r"range of the values .* row 150, column 0 has -1e\+308"):
        linkage(np.r_[X, np.eye(1, 8) * -1e308], method, backend=backend)


def test_a_norm_without_squares_takes_the_whole_range(backend):
    Z = linkage(np.r_[LINE, [[1.7e308]]], "average", "cityblock", backend=backend)
    np.testing.assert_allclose(Z[:-1, 2], hierarchy.linkage(LINE, "average")[:, 2])


def test_a_high_power_does_not_overflow(backend):
    X = blobs(60, 3, 4)
    expected = hierarchy.linkage(pdist(X, "minkowski", p=60), "average")
    assert_same_tree(linkage(X, "average", "minkowski", p=60, backend=backend), expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("step", [1e4, 1e7, 1e9, 1e13])
def test_enclosing_balls_beside_a_column_of_large_steps(seed, step):
    random = np.random.default_rng(seed)
    X = np.c_[random.integers(4, size=80) * step, random.normal(size=(80, 6))]
    Z = linkage(X, "enclosing_ball")
    assert partition(cut(Z, 4)) == partition(X[:, 0])
    ball = smallest_ball(X[:9, :3])
    assert ball.radius == pytest.approx(oracles.enclosing_ball(X[:9, :3])[1], rel=1e-9)
