"""CuPy's own kernels take a subnormal float32 for zero. No result may show that."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.special import softmax

import gpuclust
from gpuclust.backends import get_backend
from tests.oracles import assert_same_tree

TINY = np.float32([1e-40, -3e-45, 2e-38])


def probabilities(random, n=300):
    """A confident classifier's. All but one of each row are about 1e-46, give or take 1e5 times."""
    X = softmax(4 * random.normal(size=(n, 5)) + 106 * np.eye(5)[np.arange(n) % 5], axis=1)
    return X.astype(np.float32)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (lambda xp, a: -a, [0, 0, -TINY[2]]),
        (lambda xp, a: a > 0, [False, False, True]),
        (lambda xp, a: a / 4, [0, 0, 0]),
        (lambda xp, a: a.astype(np.float64), [0, 0, TINY[2]]),
        (lambda xp, a: a * xp.ones(3), [0, 0, TINY[2]]),
        (lambda xp, a: a[:2].max(), 0),
        (lambda xp, a: xp.concatenate([a[:2], xp.zeros(1)]), [0, 0, 0]),
        (lambda xp, a: xp.concatenate([a[:2], a[2:]]), TINY),
        (lambda xp, a: a[xp.arange(3)].copy(), TINY),
        (lambda xp, a: xp.sort(a), np.sort(TINY)),
    ],
)
def test_the_stand_in_flushes_where_cupy_does(cupy, operation, expected):
    np.testing.assert_array_equal(cupy.asnumpy(operation(cupy, cupy.asarray(TINY))), expected)


def test_widening_keeps_them(device):
    X = device.asarray(TINY)
    np.testing.assert_array_equal(device.to_host(device.asarray(X, np.float64)), TINY)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("k", [5, 8])
@pytest.mark.parametrize(
    ("method", "objective"),
    [("search", "kmeans"), ("search", "kmedians"), ("random", "kmeans"), ("greedy", "kcenter")],
)
def test_a_tree_is_the_cpus(cupy, random, method, objective, k):
    X, options = probabilities(random), {"method": method, "objective": objective, "effort": 0}
    ours, cpus = (
        gpuclust.ExplainableClustering(k, **options, backend=name, random_state=0).fit(X)
        for name in ("cuda", "numpy")
    )
    assert ours.cost_ == pytest.approx(cpus.cost_, rel=1e-9, abs=0)
    assert ours.tree_.to_json() == cpus.tree_.to_json()
    assert ours.reference_cost_ < 1e-30


@pytest.mark.filterwarnings("error")
def test_float32_costs_that_underflow_lose_no_cluster(host_path, random):
    model = gpuclust.ExplainableClustering(8, method="imm", random_state=0)
    assert len(model.compute_reference(probabilities(random))) == 8


def test_rules_for_labels_are_the_cpus(cupy, random):
    X = (random.normal(size=(200, 3)) * 1e-41).astype(np.float32)
    labels = (X[:, 0] > 0) * 1 + (X[:, 1] + X[:, 2] > 0)
    ours, cpus = (
        gpuclust.explain_labels(X, labels, 6, effort=0, backend=name) for name in ("cuda", "numpy")
    )
    assert ours.tree.to_json() == cpus.tree.to_json()
    assert ours.fidelity > 0.7


def test_a_tree_in_chunks_is_the_cpus(cupy, random):
    dask = pytest.importorskip("dask.array")
    X = (random.normal(size=(120, 3)) * 1e-41).astype(np.float32)
    options = {"method": "greedy", "objective": "kcenter", "centers": X[:4]}
    ours = gpuclust.ExplainableClustering(**options, backend="cuda").fit(dask.from_array(X, 60))
    assert ours.tree_.to_json() == gpuclust.ExplainableClustering(**options).fit(X).tree_.to_json()


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_a_linkage_of_a_device_array_is_scipys(cupy, random, method):
    X = (random.normal(size=(200, 9)) * 1e-39).astype(np.float32)
    X[0] = 1
    Z = gpuclust.linkage(get_backend("cuda").asarray(X), method, backend="cuda")
    assert_same_tree(Z, hierarchy.linkage(X.astype(float), method), rtol=1e-5)
