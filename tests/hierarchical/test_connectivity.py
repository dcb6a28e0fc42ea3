"""Linkages along a graph, against scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

from gpuclust import AgglomerativeClustering, MemoryLimitError, linkage
from gpuclust.backends.jit import by_size, compiled
from gpuclust.hierarchical.engines import graph_edges, graph_ward
from gpuclust.progress import Progress
from tests.oracles import assert_same_tree, partition
from tests.rows import distances, rows_of_kind

METHODS = ("ward", "single", "complete", "average")
pytestmark = pytest.mark.filterwarnings("ignore:.*connected components")


def assert_as_scikit_learn(X, backend="auto", **options):
    ours = AgglomerativeClustering(**options, backend=backend).fit(X)
    theirs = cluster.AgglomerativeClustering(**options, compute_distances=True).fit(X)
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_))
    np.testing.assert_allclose(ours.distances_, theirs.distances_, rtol=1e-9)
    assert partition(ours.labels_) == partition(theirs.labels_)
    assert ours.n_connected_components_ == theirs.n_connected_components_
    return ours


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_neighbors", [1, 4])
def test_its_trees(backend, random, method, n_neighbors):
    X = random.normal(size=(60, 3))
    model = assert_as_scikit_learn(
        X, backend, n_clusters=5, linkage=method, connectivity=kneighbors_graph(X, n_neighbors)
    )
    assert n_neighbors > 1 or model.n_connected_components_ > 5


@pytest.mark.parametrize("method", ["ward", "complete", "average"])
def test_an_image_in_many_calls(monkeypatch, random, method):
    engine, calls = graph_ward if method == "ward" else graph_edges, []
    monkeypatch.setattr(engine, "WORK_PER_CALL", 100)
    # A loop keeps the constants that it first ran with, so each is made anew.
    monkeypatch.setattr(engine, "by_size", lambda loop, n: by_size(compiled(loop.py_func), n))
    monkeypatch.setattr(Progress, "advance", lambda *given: calls.append(given))
    X = random.normal(size=(30 * 40, 1))
    assert_as_scikit_learn(X, linkage=method, connectivity=grid_to_graph(30, 40))
    assert len(calls) > 10


def test_a_hub_fills_the_pool_of_neighbours(host_path, random):
    star = np.zeros((150, 150))
    star[70] = 1
    assert_as_scikit_learn(random.normal(size=(150, 2)), connectivity=star)


def test_a_threshold_where_heights_fall(host_path, random):
    X, graph = random.normal(size=(80, 2)), grid_to_graph(80, 1)
    model = assert_as_scikit_learn(X, n_clusters=None, distance_threshold=2, connectivity=graph)
    assert (np.diff(model.distances_) < 0).any()


@pytest.mark.parametrize("metric", ["cosine", "manhattan", "precomputed"])
def test_a_function_and_other_metrics(host_path, random, metric):
    X = random.normal(size=(40, 3))
    options = {"linkage": "average", "connectivity": lambda _: kneighbors_graph(X, 2)}
    assert_as_scikit_learn(cdist(X, X) if metric == "precomputed" else X, metric=metric, **options)


@pytest.mark.parametrize("kind", ["haversine", "canberra", "sparse cosine"])
def test_metrics_that_it_lacks(backend, random, kind):
    X, metric = rows_of_kind(kind, random, 53)
    X = X[:50]
    D = distances(X, X, metric)
    graph = kneighbors_graph(D, 1, metric="precomputed")
    Z = linkage(X, "single", metric, connectivity=graph, backend=backend)
    np.testing.assert_allclose(Z[:, 2], linkage(D, "single", "precomputed")[:, 2], atol=1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_a_full_graph_with_weights_constrains_nothing(host_path, random, method):
    X, weights = random.normal(size=(40, 2)), random.uniform(1, 9, 40)
    Z = linkage(
        scipy.sparse.csr_array(X),
        method,
        connectivity=np.tri(40, dtype=bool),
        sample_weight=weights,
    )
    assert_same_tree(Z, linkage(X, method, sample_weight=weights))


@pytest.mark.parametrize("method", METHODS)
def test_flat_regions_merge_first_and_stay_connected(host_path, method):
    image = np.zeros((12, 12))
    image[:, 4:8] = 0.1
    model = AgglomerativeClustering(3, linkage=method, connectivity=grid_to_graph(12, 12))
    assert model.fit(image.reshape(-1, 1)).labels_.tolist() == np.repeat([0, 1, 2], 4).tolist() * 12
    assert is_valid_linkage(model.linkage_)
    assert not model.distances_[:-2].any()


def test_a_row_of_no_weight_leaves_the_graph():
    X, chain = [[0], [1], [9], [2], [8]], grid_to_graph(5, 1)
    with pytest.warns(UserWarning, match="2 connected components"):
        model = AgglomerativeClustering(connectivity=chain).fit(X, sample_weight=[1, 1, 0, 1, 1])
    assert model.labels_.tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connectivity": np.ones((2, 2))}, r"shape \(3, 3\)"),
        ({"connectivity": "grid"}, "matrix of numbers"),
        ({"connectivity": np.diag([1, np.nan, 1])}, "NaN in row 1"),
        ({"method": "centroid"}, "these do: single, complete, average, ward"),
        ({"method": "ward", "metric": "precomputed"}, "needs points"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        linkage(
            1 - np.eye(3) + np.eye(3) * ("metric" not in options),
            **{"connectivity": np.ones((3, 3))} | options,
        )


def test_too_many_components_are_refused_at_once():
    n = 300_000
    with pytest.raises(MemoryLimitError, match="each two of 300,000 components"):
        linkage(np.zeros((n, 1)), connectivity=scipy.sparse.csr_array((n, n)))
