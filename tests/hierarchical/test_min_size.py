"""MinSizeSpacing keeps its guarantees."""

import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpuclust import MinSizeSpacing, data
from tests import oracles


def best_spacings(D, k, size):
    """Over all partitions, for k of 2 or 3."""
    labels = np.array([(0, *rest) for rest in itertools.product(range(k), repeat=len(D) - 1)])
    members = labels[:, :, None] == np.arange(k)
    members = members[(members.sum(axis=1) >= size).all(axis=1)]
    gaps = np.sort(
        [
            np.where(members[:, :, None, a] & members[:, None, :, b], D, np.inf).min(axis=(1, 2))
            for a, b in itertools.combinations(range(k), 2)
        ],
        axis=0,
    )
    return gaps[0].max(), gaps[: k - 1].sum(axis=0).max()


@pytest.mark.parametrize("seed", range(40))
def test_against_exhaustive_search(seed):
    random = np.random.default_rng(seed)
    k = 2 + seed % 2
    n = random.integers(8, 13 if k == 2 else 11)
    size = random.integers(1, n // k + 1)
    X = random.normal(size=(n, 2)) ** 3 if seed % 4 else random.integers(4, size=(n, 2))
    D = cdist(X, X)
    best_min, best_mst = best_spacings(D, k, size)
    rho = min(n / (k * size), 2)
    promises = {
        "min": (np.ceil(3 * size / 4), best_min, 1),
        "mst": (max(1, np.floor(rho * 3 * size / 8 + 1e-9)), best_mst, [1, 1.5][k - 2]),
    }
    for objective, (least, best, factor) in promises.items():
        model = MinSizeSpacing(k, size, objective=objective).fit(X)
        sizes, found = np.bincount(model.labels_), oracles.criteria(D, model.labels_)
        assert len(sizes) == k
        assert sizes.min() >= model.guaranteed_size_ == least
        assert list(model.labels_) == oracles.partition(model.labels_)
        assert model.min_spacing_ == pytest.approx(found["min_spacing"])
        assert model.mst_spacing_ == pytest.approx(found["mst_spacing"])
        assert found[f"{objective}_spacing"] >= best / factor - 1e-9
        assert model.upper_bound_ >= best - 1e-9


def test_the_largest_cluster_is_placed_first():
    X = np.array([0, 0.1, 20, 20.1, 30, 30.1, 30.2, 30.3])[:, None]
    assert MinSizeSpacing(2, 4).fit(X).min_spacing_ == pytest.approx(9.9)


def test_at_least_the_authors_figures_on_the_digits():
    X = data.digits()
    assert MinSizeSpacing(10, 129).fit(X).min_spacing_ >= 19.416
    assert MinSizeSpacing(10, 129, objective="mst").fit(X).mst_spacing_ >= 175.005


@pytest.mark.parametrize("metric", ["cosine", "canberra", "precomputed"])
def test_with_no_least_size_it_is_single_linkage(backend, metric):
    X, name = data.blobs(150, 3), metric.replace("precomputed", "euclidean")
    given = cdist(X, X) if metric == "precomputed" else X
    labels = MinSizeSpacing(5, 1, metric=metric, backend=backend).fit_predict(given)
    expected = hierarchy.cut_tree(hierarchy.linkage(X, "single", name), 5)[:, 0]
    assert list(labels) == oracles.partition(expected)


def test_sizes_that_cannot_fit():
    with pytest.raises(ValueError, match="at most 3"):
        MinSizeSpacing(3, 4).fit(np.eye(11))


@parametrize_with_checks([MinSizeSpacing(), MinSizeSpacing(objective="mst")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
