"""Inputs that break other tools."""

import numpy as np
import pytest
import scipy.sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from gpuclust import cut, linkage
from tests.hierarchical.test_linkage import METHODS


def column(*values, dtype=float):
    return np.array(values, dtype)[:, None]


@pytest.mark.parametrize("method", METHODS)
def test_duplicates_share_a_cluster(backend, method):
    Z = linkage([[0, 0, 0], [0, 0, 0], [2, 2, 2]], method, backend=backend)
    assert list(cut(Z, 2)) == [0, 0, 1]


@pytest.mark.parametrize(
    ("X", "heights"),
    [
        (column(10000, 10001, 10003, dtype=np.float32), [1, 2]),
        (column(0, 1e200, 3e200), [1e200, 2e200]),
        (column(0, 1e-200, 3e-200), [1e-200, 2e-200]),
        (column(0, 1e30, 3e30, dtype=np.float32), [1e30, 2e30]),
    ],
)
def test_extreme_scales(backend, X, heights):
    np.testing.assert_allclose(linkage(X, backend=backend)[:, 2], heights, rtol=1e-6)


def test_a_far_point_does_not_hide_the_gap_between_blobs(backend, random):
    tight = 0.01 * random.normal(size=(100, 2)) + np.repeat([[0, 0], [1, 0]], 50, axis=0)
    Z = linkage(np.r_[tight, [[0.5, 3]]], backend=backend)
    np.testing.assert_allclose(Z[-2:, 2], [0.96, 3.0], atol=0.03)


@pytest.mark.parametrize("n", [46_342, 65_537])
def test_single_linkage_past_32_bit_pairs(fast_backend, random, n):
    X = random.random((n, 2))
    starts, neighbours = Delaunay(X).vertex_neighbor_vertices
    lengths = np.linalg.norm(X[np.repeat(np.arange(n), np.diff(starts))] - X[neighbours], axis=1)
    spanning = minimum_spanning_tree(scipy.sparse.csr_array((lengths, neighbours, starts)))
    Z = linkage(X, memory_limit="200MB", backend=fast_backend)
    assert hierarchy.is_valid_linkage(Z)
    np.testing.assert_allclose(Z[:, 2], np.sort(spanning.data), rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_long_chain(fast_backend, method):
    X = np.arange(3000.0)[:, None] ** 2
    Z = linkage(X, method, backend=fast_backend)
    assert hierarchy.is_valid_linkage(Z)
    assert (np.diff(cut(Z, 7)) >= 0).all()
    assert len(hierarchy.dendrogram(Z, 30, "lastp", no_plot=True)["leaves"]) == 30


def test_weights_as_repeated_rows(backend):
    Z = linkage(column(0, 1, 2.2), "ward", sample_weight=[3, 1, 1], backend=backend)
    np.testing.assert_allclose(Z[:, 2], [1.2, 2.478709], rtol=1e-6)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([[1, 2], [0, 0], [3, 1]], {"metric": "cosine"}, "row 1 is all zeros"),
        ([[1, 2], [3, np.nan], [0, 1]], {}, "NaN in row 1, column 1"),
        ([[1, 2], [0, 1], [-np.inf, 1]], {}, "infinity in row 2, column 0"),
        (column(-1.7e308, 1.7e308), {}, "range"),
        ([[1, 2]], {}, "at least 2 points"),
        ([1, 2, 3, 4], {}, "reshape"),
        ([1, -2, 3], {"method": "ward"}, "row 0, column 2"),
        ([1, 2, np.nan], {}, "row 1, column 2"),
        ([[0, 1], [2, 0]], {"metric": "precomputed"}, "symmetric"),
        ([[1, 0.5], [0.5, 1]], {"metric": "precomputed"}, "zero diagonal"),
        (np.ones((2, 3)), {"metric": "precomputed"}, "square"),
        (np.eye(3), {"method": "wards"}, "one of single"),
        (np.eye(3), {"metric": "crow"}, "one of euclidean"),
        (np.eye(3), {"method": "ward", "metric": "cosine"}, "needs the euclidean"),
        (np.eye(3), {"metric": "minkowski", "p": 0.5}, "at least 1"),
        (np.eye(3), {"p": 3}, "minkowski"),
        (np.eye(3), {"sample_weight": [1, 0, 1]}, "row 1"),
        (np.eye(3), {"sample_weight": [1, 1, -1]}, "row 2"),
        (np.eye(3), {"sample_weight": [1, 1]}, "shape"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        linkage(y, **options)


def test_a_distance_matrix_given_as_points():
    with pytest.warns(hierarchy.ClusterWarning, match="precomputed"):
        linkage(1 - np.eye(3))
