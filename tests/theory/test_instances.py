"""Each hard instance gives the ratio that was verified with SciPy."""

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist

from gpuclust import ExplainableClustering, theory

RATIOS = [
    *((theory.single_diameter, k, k) for k in (3, 5, 10)),
    *((theory.single_average_diameter, k, k * (k - 2)) for k in (4, 6, 10)),
    *((theory.complete_diameter, k, k) for k in range(2, 8)),
    (theory.average_separation, 6, 14.02 / 5.99),
    *((theory.average_diameter, k, top / (k + 1)) for k, top in enumerate([7, 11, 16, 22], 3)),
    *((theory.shared_separation, k, ratio) for k, ratio in [(5, 1.14), (11, 1.84), (21, 3.06)]),
    (theory.single_separation, 30, 15.5 / 1.52),
    *((theory.complete_separation, m, good / 2) for m, good in enumerate([2.85, 4.8, 8.77], 2)),
    (theory.complete_separation, 6, (0.999 * 64 / 2 + 0.75) / 2),
]


@pytest.mark.parametrize(("make", "size", "ratio"), RATIOS)
def test_the_ratio(make, size, ratio):
    instance = make(size)
    assert instance.ratio() == pytest.approx(ratio, rel=4e-3)
    if instance.metric == "precomputed":
        np.testing.assert_allclose(shortest_path(instance.data), instance.data, rtol=1e-12)


@pytest.mark.parametrize("method", ["single", "complete"])
def test_all_three_linkages_lose_separation(method):
    assert theory.shared_separation(11).ratio(method) == pytest.approx(1.84, abs=0.005)


@pytest.mark.parametrize(("m", "ratio"), [(2, 2.25), (3, 5.25), (4, 11.26)])
def test_the_clique_beside_the_tails(m, ratio):
    instance = theory.complete_separation(m, with_clique=True)
    assert instance.k == 3
    assert instance.found()["cs_ratio_av"] == pytest.approx(ratio, abs=0.01)
    assert instance.good()["cs_ratio_av"] == pytest.approx(1)
    np.testing.assert_allclose(shortest_path(instance.data + 1e-7), instance.data, atol=1e-6)


def test_the_other_figures():
    found = theory.average_separation(6).found()
    assert (found["max_diam"], found["sep_min"]) == pytest.approx((10, 5.99), abs=0.005)
    assert theory.single_diameter(5).found()["cs_ratio_av"] == pytest.approx(495 / 3, rel=0.01)


def test_the_hypercube():
    X, centers, labels = theory.hypercube(5, seed=1)
    assert X.shape == (625, 125)
    assert pdist(centers, "cityblock").min() >= 125 / 4
    np.testing.assert_array_equal(cdist(X, centers).argmin(axis=1), labels)
    model = ExplainableClustering(objective="kmedians", method="imm", centers=centers).fit(X)
    assert model.reference_cost_ == 125 * 5
    assert model.price_ > 1.5


@pytest.mark.parametrize(
    ("make", "size", "message"),
    [
        (theory.hypercube, 40, "smaller d"),
        (theory.average_separation, 20, "from 3 to 9"),
        (theory.shared_separation, 6, "odd"),
        (theory.single_diameter, 2.5, "whole number"),
    ],
)
def test_bad_sizes(make, size, message):
    with pytest.raises(ValueError, match=message):
        make(size)
