"""Each method against its definition, and against its authors' own tools."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist
from sklearn.tree import DecisionTreeRegressor

from gpuclust import ExplainableClustering, data, metrics
from tests.explainable import oracles
from tests.oracles import partition

pytestmark = pytest.mark.filterwarnings("ignore:found")

# Centres from scikit-learn, and the trees that the ExKMC and ShallowTree packages build for them.
AUTHORS = json.loads((Path(__file__).parents[1] / "fixtures" / "authors_trees.json").read_text())
DEFINITIONS = {
    "imm": oracles.imm_labels,
    "emn": lambda *given: oracles.imm_labels(*given, per_center=True),
    "greedy": oracles.greedy_labels,
    "shallow": lambda *given: oracles.greedy_labels(*given, depth_factor=0.03),
    "exkmc": lambda X, centers, objective: oracles.exkmc_labels(
        X, centers, len(centers), objective
    ),
}


def assert_authors_tree(backend, run, method):
    X, expected = getattr(data, run["data"])().to_numpy(), run[method]
    model = ExplainableClustering(method=method, centers=run["centers"], backend=backend).fit(X)
    assert partition(model.labels_) == partition(oracles.nested_tree_labels(expected["tree"], X))
    assert model.price_ == pytest.approx(expected["ratio"])
    assert metrics.wad(model.tree_, X) == pytest.approx(expected["wad"])
    waes = expected["waes"]
    if run["data"] == "iris" and expected["tree"][:2] == [3, 0.6]:
        # Rounding led the authors' tool to the later of two features that part the rows alike.
        np.testing.assert_array_equal(X[:, 3] <= 0.6, X[:, 2] <= 1.9)
        assert run["imm"]["tree"] == [2, 1.9, *expected["tree"][2:]]
        waes = run["imm"]["waes"]
    assert metrics.waes(model.tree_, X) == pytest.approx(waes)


@pytest.mark.parametrize("method", ["imm", "greedy", "shallow", "exkmc", "bisect"])
class TestTheAuthorsTrees:
    def test_iris(self, backend, method):
        assert_authors_tree(backend, AUTHORS[0], method)

    @pytest.mark.parametrize("run", AUTHORS[1:], ids=lambda run: run["seed"])
    def test_digits(self, fast_backend, run, method):
        assert_authors_tree(fast_backend, run, method)


def test_the_authors_prices_past_k_leaves(fast_backend):
    X, options = data.digits(), {"centers": AUTHORS[1]["centers"], "backend": fast_backend}
    models = [
        ExplainableClustering(method="exkmc", max_leaves=count, **options).fit(X)
        for count in (20, 40)
    ]
    assert [model.price_ for model in models] == pytest.approx([1.145, 1.077], abs=6e-4)
    assert [(m.method_, m.tree_.n_leaves, m.n_clusters_) for m in models] == [
        ("exkmc", 20, 10),
        ("exkmc", 40, 10),
    ]


def rounded_blobs(random, n, d, k, step, dtype=np.float64):
    X = (np.rint(data.blobs(n, d, k) / step) * step).astype(dtype)
    return X, X[:k] + random.normal(size=(k, d)) / 9


@pytest.mark.parametrize("method", DEFINITIONS)
@pytest.mark.parametrize(("objective", "dtype"), [("kmeans", "f8"), ("kmedians", "f4")])
@pytest.mark.parametrize(("n", "d", "k", "step"), [(301, 2, 9, 0.5), (70, 5, 7, 1), (9, 1, 4, 1)])
def test_the_definition(backend, dtype, random, method, objective, n, d, k, step):
    X, centers = rounded_blobs(random, n, d, k, step, dtype)
    options = {"objective": objective, "method": method, "centers": centers, "backend": backend}
    model = ExplainableClustering(k, **options).fit(X)
    assert partition(model.labels_) == partition(DEFINITIONS[method](X, centers, objective))
    assert model.cost_ == pytest.approx(oracles.clustering_cost(X, model.labels_, objective))
    nearest = oracles.center_costs(X, centers, objective).min(axis=1).sum()
    assert model.reference_cost_ == pytest.approx(nearest)
    assert model.price_ == pytest.approx(model.cost_ / nearest)
    assert model.score(X) == pytest.approx(-model.cost_)
    assert (model.method_, model.backend_) == (method, backend)


@pytest.mark.parametrize("method", DEFINITIONS)
def test_a_far_centre_costs_no_precision(backend, random, method):
    X, centers = rounded_blobs(random, 120, 3, 5, 0.01)
    X[-1] = centers[0] = 1e10
    model = ExplainableClustering(method=method, centers=centers, backend=backend).fit(X)
    assert partition(model.labels_) == partition(DEFINITIONS[method](X, centers, "kmeans"))


def test_exkmc_goes_on_from_imm(backend, random):
    X, centers = rounded_blobs(random, 150, 3, 4, 0.01)
    model = ExplainableClustering(method="exkmc", centers=centers, max_leaves=8, backend=backend)
    expected = oracles.exkmc_labels(X, centers, 8, start=oracles.imm_labels(X, centers))
    np.testing.assert_array_equal(model.fit(X).labels_, expected)


def test_bisect_is_a_regression_tree_of_x_on_itself(backend, dtype, random):
    X, weights = data.blobs(1301, 4, 9, "float32").astype(dtype), random.uniform(0.1, 3, 1301)
    model = ExplainableClustering(method="bisect", centers=X[:9], backend=backend)
    model.fit(X, sample_weight=weights)
    expected = DecisionTreeRegressor(max_leaf_nodes=9).fit(X, X, sample_weight=weights)
    assert partition(model.labels_) == partition(expected.apply(X))
    np.testing.assert_allclose(model.feature_importances_, expected.feature_importances_)


def test_kcenter(backend):
    X = data.blobs(90, 3, 5)
    model = ExplainableClustering(5, objective="kcenter", random_state=0, backend=backend).fit(X)
    centers = model.reference_centers_
    for count in range(1, 5):
        farthest = cdist(X, centers[:count]).min(axis=1).argmax()
        np.testing.assert_array_equal(centers[count], X[farthest])
    np.testing.assert_array_equal(model.labels_, oracles.greedy_labels(X, centers, "kcenter"))
    assert model.reference_cost_ == pytest.approx(cdist(X, centers).min(axis=1).max())
    assert model.cost_ == pytest.approx(np.linalg.norm(X - centers[model.labels_], axis=1).max())
    assert model.score(X) == pytest.approx(-model.cost_)


@pytest.mark.parametrize("seed", range(8))
def test_spacing_is_optimal(backend, seed):
    random, k = np.random.default_rng(seed), 2 + seed % 4
    X = random.normal(size=(11, 3)) if seed % 2 else random.integers(6, size=(12, 2)) * 1.0
    model = ExplainableClustering(k, objective="spacing", backend=backend).fit(X)
    assert model.n_clusters_ == k
    assert model.cost_ == pytest.approx(oracles.spacing(X, model.labels_))
    assert model.cost_ == pytest.approx(oracles.best_tree_spacing(X, k))
    assert model.price_ == pytest.approx(linkage(pdist(X))[1 - k, 2] / model.cost_)
    assert model.score(X) == pytest.approx(model.cost_)


def test_a_tree_deeper_than_the_recursion_limit():
    X = np.arange(1100.0)[:, None]
    model = ExplainableClustering(method="imm", centers=X).fit(X)
    assert model.tree_.depth == 1099
    assert list(model.predict(X)) == list(range(1100))
    assert len(model.rules()) == 1100
