"""choose_k, on data with a planted k and with none."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from gpuclust import AgglomerativeClustering, ExplainableClustering, choose_k
from gpuclust.choosing import trials
from gpuclust.data import blobs
from tests.tables.customers import customers

ESTIMATORS = [ExplainableClustering(method="imm"), AgglomerativeClustering(), KMeans()]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("k", [2, 5, 14])
def test_the_planted_k(random, estimator, k):
    X = 12 * np.eye(16)[random.integers(k, size=300)] + random.normal(size=(300, 16))
    choice = choose_k(estimator, X)
    assert (choice.best, choice.is_clear) == (k, True)
    assert f"k = {k} has the highest silhouette" in choice.reason
    assert choice.table.at[k, "stability"] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("estimator", ESTIMATORS[:2], ids=repr)
@pytest.mark.parametrize("shape", [(300, 1), (300, 2), (300, 10)])
@pytest.mark.parametrize("kind", ["normal", "uniform"])
def test_no_clear_k(random, estimator, shape, kind):
    choice = choose_k(estimator, getattr(random, kind)(size=shape), range(2, 7))
    assert not choice.is_clear
    assert choice.reason.startswith("The data show no clear k")


def test_the_figures_are_scikit_learns(random):
    X, model = blobs(120, 2, 4), AgglomerativeClustering(linkage="average", metric="cityblock")
    table = choose_k(model, X, [3, 6]).table
    for k in (3, 6):
        labels = model.set_params(n_clusters=k).fit_predict(X)
        assert table.at[k, "silhouette"] == pytest.approx(silhouette_score(X, labels, metric="l1"))
    given = choose_k(model.set_params(metric="precomputed"), cdist(X, X, "cityblock"), [3, 6])
    np.testing.assert_allclose(given.table, table)


def test_samples_tables_sparse_rows_and_weights(monkeypatch, random):
    monkeypatch.setattr(trials, "SAMPLE_ROWS", 150)
    X = 12 * np.eye(6)[np.arange(600) % 4] + random.normal(size=(600, 6))
    assert choose_k(AgglomerativeClustering(), scipy.sparse.csr_array(X), range(2, 6)).best == 4
    weights = (np.arange(600) % 4 > 0) * random.uniform(1, 2, 600)
    assert choose_k(ESTIMATORS[0], X, range(2, 6), sample_weight=weights).best == 3
    table, segments = customers(random, 600, gaps=True)
    table["age"], table["income"] = 50 * (segments > 0), 50 * (segments > 1)
    assert choose_k(ExplainableClustering(missing="mean"), table, range(2, 6)).best == 3
    assert choose_k(AgglomerativeClustering(), table.dropna(), range(2, 6)).best == 3


def test_auto_in_the_estimator(random):
    model = ExplainableClustering("auto", method="imm", random_state=0)
    assert model.fit(blobs(200, centers=4)).n_clusters_ == model.choice_.best == 4
    with pytest.warns(UserWarning, match="no clear k"):
        assert model.fit(np.ones((9, 2))).n_clusters_ == 1


def test_refusals():
    X = blobs(20)
    for estimator, ks, message in [
        (AgglomerativeClustering(), [1, 2], "none below 2"),
        (AgglomerativeClustering(), [20], "between 1 and 19"),
        (AgglomerativeClustering(connectivity=np.eye(20)), None, "must be a function"),
        (object(), None, "has n_clusters"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            choose_k(estimator, X, ks)
