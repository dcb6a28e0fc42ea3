"""criteria and profile equal their definitions."""

import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.optimize import nnls
from scipy.spatial.distance import cdist, pdist

from gpuclust import cut, metrics
from gpuclust.data import blobs
from gpuclust.distances import pairs
from gpuclust.distances.ball_radius import radius_bound
from gpuclust.distances.enclosing_ball import smallest_ball
from tests import oracles

X = blobs(300, 3, 5)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pairs, "BLOCK_ENTRIES", 9000)


def pairwise_only(found):
    return {key: value for key, value in found.items() if not key.endswith("_cost")}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("k", [2, 9, 150])
@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine"]
)
def test_criteria(backend, random, k, metric):
    labels, power = random.integers(k, size=300), {"p": 3} if metric == "minkowski" else {}
    expected = oracles.criteria(cdist(X, X, metric, **power), labels)
    found = metrics.criteria(X, labels, metric, backend=backend, **power)
    assert pairwise_only(found) == pytest.approx(expected, rel=1e-9)


@pytest.mark.usefixtures("small_blocks")
def test_distances_and_scipys_metrics(random):
    labels, D = (
        random.integers(12, size=300),
        cdist(X, X, "mahalanobis", VI=np.linalg.inv(np.cov(X.T))),
    )
    expected = pytest.approx(oracles.criteria(D, labels), rel=1e-9)
    assert pairwise_only(metrics.criteria(X, labels, "mahalanobis")) == expected
    assert pairwise_only(metrics.criteria(pdist(X, "mahalanobis"), labels)) == expected
    found = metrics.criteria(D, labels, "precomputed")
    assert pairwise_only(found) == expected
    assert np.isnan(found["kmeans_cost"])


@pytest.mark.parametrize("on_a_grid", [False, True])
def test_costs(random, on_a_grid):
    points, labels = X[:120].round() if on_a_grid else X[:120], random.integers(9, size=120)
    groups = [points[labels == label] for label in range(9)]
    found = metrics.criteria(points, labels, "chebyshev")
    assert found["kmeans_cost"] == pytest.approx(sum(len(g) * g.var(0).sum() for g in groups))
    assert found["kmedians_cost"] == pytest.approx(
        sum(abs(g - np.median(g, 0)).sum() for g in groups)
    )
    assert found["kcenter_cost"] == pytest.approx(max(oracles.enclosing_ball(g)[1] for g in groups))


@pytest.mark.parametrize("kind", ["normal", "binary", "sphere", "flat"])
@pytest.mark.parametrize(("n", "d"), [(7, 30), (400, 2), (400, 12)])
def test_the_balls_centre_is_amid_the_points_that_touch_it(random, kind, n, d):
    for _ in range(10):
        points = random.normal(size=(n, d))
        points = {
            "normal": points,
            "binary": np.sign(points),
            "sphere": points / np.linalg.norm(points, axis=1, keepdims=True),
            "flat": points[:, :2] @ random.normal(size=(2, d)),
        }[kind]
        center, radius, _ = smallest_ball(points)
        lengths = np.linalg.norm(points - center, axis=1)
        assert lengths.max() == pytest.approx(radius, rel=1e-10)
        touching = (points - center)[lengths >= radius * (1 - 1e-9)]
        assert nnls(np.c_[touching, np.ones(len(touching))].T, np.eye(d + 1)[-1])[1] < 1e-8


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("method", ["single", "centroid"])
def test_a_profile_is_the_criteria_of_each_cut(backend, method):
    Z, ks = hierarchy.linkage(X, method), [40, 1, 2, 3, 300, 7, 41, 7]
    found = metrics.profile(X, Z, ks, backend=backend)
    assert list(found.index) == ks
    for k, row in found.iterrows():
        expected = metrics.criteria(X, cut(Z, k)) | {"silhouette": metrics.silhouette(X, cut(Z, k))}
        assert dict(row) == pytest.approx(expected, rel=1e-9, nan_ok=True)
    assert pairwise_only(found.loc[40].drop("silhouette")) == pytest.approx(
        oracles.criteria(cdist(X, X), cut(Z, 40))
    )


def test_the_default_levels():
    assert list(metrics.profile(X, hierarchy.linkage(X)).index) == list(range(2, 201))
    assert list(metrics.profile(X[:4], hierarchy.linkage(X[:4])).index) == [2, 3, 4]


def test_one_cluster_has_no_separation():
    found = metrics.criteria([[0], [3]], ["a", "a"])
    assert (found["max_diam"], found["kcenter_cost"]) == (3, 1.5)
    assert sum(np.isnan(list(found.values()))) == 8
    assert metrics.criteria([[0]], [0], "precomputed")["max_diam"] == 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales(scale):
    found = metrics.criteria(scale * np.array([[0], [1], [4]]), [0, 0, 1])
    assert [found[key] / scale for key in ("max_diam", "sep_av", "kmedians_cost")] == pytest.approx(
        [1, 3.5, 1]
    )


def test_a_large_offset_costs_no_digits(random):
    points, labels = (X * 2**20).round() / 2**20, random.integers(5, size=300)
    assert metrics.criteria(points + 2**30, labels) == pytest.approx(
        metrics.criteria(points, labels), rel=1e-12
    )


def test_no_matrix_of_the_clusters():
    points, labels = blobs(12_000, 2), np.arange(12_000) // 2
    metrics.criteria(X, labels[:300])
    tracemalloc.start()
    metrics.criteria(points, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.criteria(X, [0, 1]), r"shape \(300,\)"),
        (lambda: metrics.criteria(X[:3], [0, np.nan, 1]), "row 1 is missing"),
        (lambda: metrics.criteria([[1, 2], [1, 1]], [0, 1], "correlation"), "row 1 is constant"),
        (lambda: metrics.criteria([[0], [0]], [0, 1], lambda *_: np.nan), "rows 0 and 1 is nan"),
        (lambda: metrics.profile(X, hierarchy.linkage(X[:9])), "9 leaves"),
        (lambda: metrics.profile(X, hierarchy.linkage(X), [301]), "between 1 and 300"),
        (lambda: metrics.profile(X, hierarchy.linkage(X), []), "at least one"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("shape", [(60, 200), (200, 60), (150, 150)])
@pytest.mark.parametrize("kind", ["sphere", "normal", "flat", "one far"])
def test_the_smallest_ball_in_many_dimensions(random, shape, kind):
    """The active-set method is the oracle here, and is itself held to the definition."""
    X = random.normal(size=shape)
    if kind == "sphere":
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    if kind == "flat":
        X = X[:, :3] @ random.normal(size=(3, shape[1]))
    X[0] *= 1e4 if kind == "one far" else 1
    expected = smallest_ball(X).radius
    radius, is_exact = radius_bound(X + 5)
    assert is_exact
    assert radius == pytest.approx(expected, rel=1e-9)
    assert expected * (1 - 1e-12) <= radius_bound(X, enough=1.1 * expected)[0] < 1.1 * expected
    halves = np.arange(2 * len(X)) // len(X)
    found = metrics.criteria(np.r_[0.999 * X, X], halves)["kcenter_cost"]
    assert found == pytest.approx(expected, rel=1e-9)
