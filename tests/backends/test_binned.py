"""The scans by bins, against the plain sorted scans of small input, which test_cuts.py checks."""

import warnings

import numpy as np
import pytest
from sklearn.cluster import KMeans

from gpuclust import ExplainableClustering
from gpuclust.backends import get_backend, sizes
from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.cpu.trees.cut_costs_ranked import RankedCostScan
from gpuclust.backends.layout import OpenNodes, SplitCriterion, Terms
from gpuclust.data import blobs


@pytest.mark.parametrize("criterion", SplitCriterion)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_split_is_that_of_the_sorted_scan(device, room, dtype, random, criterion, is_weighted):
    X = np.c_[random.normal(size=(1500, 4)), random.integers(3, size=1500)].astype(dtype)
    X[::2, 1] = 0
    values = X[:, 1:2].copy() if criterion == SplitCriterion.LEFT_SUM else np.sin(X)
    found = []
    for own in (device, SmallBackend()):
        whole = own.asarray(np.arange(1500) % 3 + 1) if is_weighted else own.equal_weights(2, 1500)
        limits = own.asarray([2.0**40]), own.asarray([2.0**61])
        terms = Terms(own.asarray(values), whole.astype(float), *limits)
        columns = own.index_columns(own.asarray(X), own.xp.empty((0, 5)))
        origin = own.xp.zeros(values.shape[1])
        found.append(
            np.concatenate(own.best_split(columns, terms, origin, whole, criterion, (9, 9)))
        )
    np.testing.assert_allclose(*found, rtol=1e-13)


@pytest.mark.parametrize("method", ["imm", "greedy", "shallow"])
@pytest.mark.parametrize(("n", "d", "k"), [(420, 3, 110), (150, 37, 45)])
def test_many_centres_give_the_tree_of_the_sorted_scan(
    backend, monkeypatch, random, method, n, d, k
):
    """These take the ranking, a child's sums by subtraction, and tables past shared memory."""
    X = np.round(random.normal(size=(n, d)), 2)
    model = ExplainableClustering(method=method, centers=X[:k] + 0.1, backend=backend)
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(X).tree_.to_json()
        monkeypatch.setattr(sizes, "SMALL_ROWS", n)
        assert found == model.set_params(backend="numpy").fit(X).tree_.to_json()


def test_a_childs_costs_come_from_its_parents(monkeypatch):
    X, differences = blobs(2400, 16, 150), []
    find = RankedCostScan._difference_from
    spy = lambda *given: differences.append(find(*given)) or differences[-1]  # noqa: E731
    monkeypatch.setattr(RankedCostScan, "_difference_from", spy)
    model = ExplainableClustering(
        method="greedy", centers=KMeans(150, random_state=0).fit(X), backend="numpy"
    )
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(X).tree_.to_json()
        monkeypatch.setattr("gpuclust.backends.cpu.trees.cut_costs.MOST_SWEPT", 150)
        assert found == model.fit(X).tree_.to_json()
    assert sum(each is not None for each in differences) > 10


def test_bins_past_shared_memory(cupy, random):
    X, device = random.normal(size=(300, 2)), get_backend("cuda")
    centers, labels = random.normal(size=(1300, 2)), np.arange(300, dtype=np.int32)
    root, found = OpenNodes(np.array([0, 1600]), np.array([1300]), np.array([400])), []
    for own in (device, SmallBackend()):
        columns = own.index_columns(own.asarray(X), own.asarray(centers))
        rows = own.asarray(labels), own.equal_weights(3, 300)
        balance = own.side_balance(columns, rows[0], *rows)
        found.append(np.concatenate(own.fewest_mistakes(columns, root, *rows, balance, False)))
    np.testing.assert_array_equal(*found)
