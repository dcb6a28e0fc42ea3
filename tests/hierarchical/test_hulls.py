"""Complete linkage drops the points inside a cluster's hull, and gives the same tree."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import linkage
from gpuclust.data import blobs
from gpuclust.hierarchical.clusters import convex_hulls as hulls
from gpuclust.hierarchical.clusters import members
from tests.oracles import assert_closest_pairs_merge, assert_same_tree

pytestmark = pytest.mark.engines


@pytest.fixture
def dropped(monkeypatch):
    """Takes hulls of small clusters, and lists the points that they drop."""
    points, inner_points = [], hulls.Hulls.inner_points

    def recording(*arguments):
        inner = inner_points(*arguments)
        points.extend(inner)
        return inner

    monkeypatch.setattr(hulls.Hulls, "inner_points", recording)
    monkeypatch.setattr(hulls, "LEAST_POINTS", dict.fromkeys(hulls.LEAST_POINTS, 4))
    monkeypatch.setattr(members, "MATRIX_ENTRY_COST", np.inf)
    return points


@pytest.mark.parametrize(
    ("d", "metric"), [(1, "euclidean"), (2, "cityblock"), (3, "euclidean"), (4, "chebyshev")]
)
def test_the_tree_is_scipys(dropped, d, metric):
    X = blobs(1500, d, 3)
    Z = linkage(X, "complete", metric)
    assert_same_tree(Z, hierarchy.linkage(X, "complete", metric))
    assert dropped


@pytest.mark.parametrize(
    "shape",
    [
        lambda u, v: np.c_[u, v, 2 * u - v],
        lambda u, v: np.c_[u, v, 2 * u - v + 1e-13 * np.sin(99 * u)],
        lambda u, v: np.c_[u, v, 0 * u],
        lambda u, v: np.c_[u, 1e-12 * v],
        lambda u, v: np.c_[np.cos(u), np.sin(u)],
        lambda u, v: np.rint(9 * np.c_[u, v]),
    ],
    ids=["plane", "nearly a plane", "constant feature", "thin", "circle", "grid"],
)
def test_degenerate_clusters(dropped, random, dtype, shape):
    X = shape(*random.normal(size=(2, 800))).astype(dtype)
    assert_closest_pairs_merge(linkage(X, "complete"), X, "complete", atol=1e-15)
