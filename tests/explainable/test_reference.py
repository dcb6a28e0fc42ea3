"""Where the reference centres come from."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.cluster import KMeans

from gpuclust import BackendUnavailableError, ExplainableClustering, data
from tests.explainable.oracles import center_costs


def test_builtin_kmeans_is_as_good_as_scikit_learns():
    X = data.digits().to_numpy()
    ours = [ExplainableClustering(10, method="imm", random_state=seed).fit(X) for seed in range(10)]
    theirs = [KMeans(10, random_state=seed).fit(X).inertia_ for seed in range(10)]
    assert np.mean([model.reference_cost_ for model in ours]) < 1.005 * np.mean(theirs)


@pytest.mark.parametrize(("objective", "middle"), [("kmeans", np.mean), ("kmedians", np.median)])
def test_one_seed_gives_the_same_fixed_point_on_each_backend(
    backend, monkeypatch, dtype, objective, middle
):
    X, options = data.blobs(301, 5, 4).astype(dtype), {"objective": objective, "random_state": 3}
    centers = ExplainableClustering(4, backend=backend, **options).fit(X).reference_centers_
    nearest = center_costs(X, centers, objective).argmin(axis=1)
    middles = [middle(X[nearest == label].astype(float), axis=0) for label in range(4)]
    np.testing.assert_allclose(centers, middles, atol=1e-12)
    monkeypatch.setattr("gpuclust.backends.sizes.SMALL_ROWS", len(X))
    on_host = ExplainableClustering(4, **options).fit(X)
    np.testing.assert_allclose(centers, on_host.reference_centers_, atol=1e-12)


def test_more_starts_give_a_lower_cost():
    X = data.blobs(500, 2, 30)
    one, many = (
        ExplainableClustering(30, method="imm", n_init=n, random_state=0).fit(X) for n in (1, 10)
    )
    assert many.reference_cost_ < one.reference_cost_


def test_scikit_learns_centres(backend):
    X = data.iris()
    kmeans = KMeans(3, n_init=1, random_state=1).fit(X)
    for options in ({"reference": "sklearn", "random_state": 1}, {"centers": kmeans}):
        model = ExplainableClustering(3, backend=backend, **options).fit(X)
        np.testing.assert_allclose(model.reference_centers_, kmeans.cluster_centers_)
        assert model.reference_cost_ == pytest.approx(kmeans.inertia_)


def test_cuml_is_called_by_keyword_and_named_when_missing(monkeypatch):
    X = data.iris()

    def keyword_only(*, n_clusters, n_init, random_state, output_type):
        assert (output_type, type(random_state)) == ("numpy", int)
        return KMeans(n_clusters, n_init=n_init, random_state=random_state)

    model = ExplainableClustering(3, reference="cuml", n_init=5, random_state=0)
    monkeypatch.setitem(sys.modules, "cuml.cluster", SimpleNamespace(KMeans=keyword_only))
    assert model.fit(X).reference_cost_ == pytest.approx(78.85, abs=0.01)
    monkeypatch.setitem(sys.modules, "cuml.cluster", None)
    with pytest.raises(BackendUnavailableError, match="cuml extra"):
        model.fit(X)


@pytest.mark.gpu
def test_cumls_centres():
    pytest.importorskip("cuml")
    model = ExplainableClustering(3, reference="cuml", n_init=5, random_state=0, backend="cuda")
    assert model.fit(data.iris()).reference_cost_ == pytest.approx(78.85, abs=0.01)
