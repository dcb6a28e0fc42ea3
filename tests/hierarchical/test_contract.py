"""The numerical contract, over scales, far values, widths, dtypes and layouts."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage

from gpuclust import AgglomerativeClustering, linkage, metrics
from gpuclust.hierarchical.clusters import members
from tests import oracles
from tests.oracles import SCIPYS, SIGNED

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).maxexp <= 1024, reason="the oracle needs more range than float64's"
)
seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[:, ::2]]
FAR_VALUES = {"f4": [1e12, 9.96921e36, -3.4028235e38], "f8": [1e12, 9.96921e36, -1e200]}
KERNELS = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"]
ROUNDINGS = 16 * 2.0**-52


@st.composite
def tables(draw, far_values=FAR_VALUES):
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    dtype = draw(st.sampled_from(["f4", "f8"]))
    n, d = draw(st.sampled_from([(9, 2), (130, 1), (130, 3), (130, 13), (100, 70), (12, 20_000)]))
    kind = draw(st.sampled_from(["blobs", "bits", "near copies"]))
    if kind == "bits":
        X = random.integers(2, size=(n, d)) + (np.arange(d) == 0)
    else:
        X = random.normal(size=(4, d))[np.arange(n) % 4]
        X += random.normal(size=(n, d)) * (0.3 if kind == "blobs" else 1e-5)
    X = (X + draw(st.sampled_from([0, 0, 1e3]))) * 10.0 ** draw(st.sampled_from([0, -20, -3, 9]))
    for value in draw(st.lists(st.sampled_from(far_values[dtype]), max_size=2)):
        X[random.integers(n), random.integers(d)] = value
    X = draw(st.sampled_from(LAYOUTS))(X.astype(dtype))
    X.flags.writeable = draw(st.booleans())
    return X


def exact_distances(X, metric):
    """In extended precision; and for each row, a few float64 roundings at its own scale."""
    X = X.astype(np.longdouble)
    if metric == "cosine":
        X /= np.sqrt(2 * (X**2).sum(axis=1, keepdims=True))
    norm = {"cityblock": 1, "chebyshev": np.inf}.get(metric, 2)
    D = np.array([np.linalg.norm(X - row, norm, axis=1) for row in X])
    slack = ROUNDINGS * np.linalg.norm(X, norm, axis=1)
    return D**2 if metric in ("sqeuclidean", "cosine") else D, slack


def assert_keeps_contract(Z, X, method, metric):
    assert is_valid_linkage(Z, throw=True)
    (D, slack), n, rtol = exact_distances(X, metric), len(X), oracles.TOLERANCE[X.dtype]
    np.fill_diagonal(D, np.inf)
    sizes, row_of = np.ones(n), list(range(n))

    def allowed(a, b):
        rounding = (slack[a] + slack[b]) * (np.sqrt(n) if method == "ward" else 1)
        if metric in ("sqeuclidean", "cosine"):
            rounding *= 2 * np.sqrt(D[a, b]) + rounding
        return rtol * D[a, b] + rounding

    for first, second, height, _ in Z:
        a, b = row_of[int(first)], row_of[int(second)]
        closest = np.unravel_index(D.argmin(), D.shape)
        assert D[a, b] <= D[closest] + max(allowed(a, b), allowed(*closest))
        assert abs(height - D[a, b]) <= allowed(a, b)
        D[a] = D[:, a] = oracles.to_union(method, D[a], D[b], D[a, b], sizes[a], sizes[b], sizes)
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a], slack[a] = sizes[a] + sizes[b], max(slack[a], slack[b])
        row_of.append(a)


@seeded
@given(tables(), st.sampled_from(SCIPYS))
def test_euclidean_linkages(host_path, X, method):
    assert_keeps_contract(linkage(X, method), X, method, "euclidean")


@seeded
@given(
    tables(FAR_VALUES | {"f8": [1e12, -1e150]}),
    st.sampled_from(SIGNED),
    st.sampled_from(KERNELS),
    st.sampled_from([0, 50, np.inf]),
)
def test_every_metric_with_the_matrix_at_any_time(host_path, monkeypatch, X, method, metric, cost):
    monkeypatch.setattr(members, "MATRIX_ENTRY_COST", cost)
    assert_keeps_contract(linkage(X, method, metric), X, method, metric)


@seeded
@given(tables(), st.sampled_from(SCIPYS), st.sampled_from(LAYOUTS))
def test_distance_matrices(host_path, X, method, layout):
    D = layout(exact_distances(X, "euclidean")[0].astype(np.float64))
    assert_keeps_contract(linkage(D, method, "precomputed"), X, method, "euclidean")


@seeded
@given(tables(), st.sampled_from(["euclidean", "cityblock"]))
def test_predict(host_path, X, metric):
    (D, slack), half = exact_distances(X, metric), len(X) // 2
    model = AgglomerativeClustering(half, linkage="single", metric=metric).fit(X[:half])
    found = D[half:, :half][np.arange(len(X) - half), model.predict(X[half:])]
    assert (found <= D[half:, :half].min(axis=1) * (1 + 1e-9) + slack[half:]).all()


@seeded
@given(tables(), st.sampled_from(["euclidean", "cityblock"]))
def test_criteria_of_the_rows_beside_a_far_one(host_path, X, metric):
    D, slack = exact_distances(X, metric)
    is_far = slack > 1e6 * np.median(slack)
    labels = np.where(is_far, 3 + np.arange(len(X)), np.arange(len(X)) % 3)
    found, within = metrics.criteria(X, labels, metric), np.triu(labels == labels[:, None])
    assert found["max_diam"] == pytest.approx(float(D[within].max()), rel=1e-9, abs=0)
    assert found["sum_sq_pairwise"] == pytest.approx(float((D[within] ** 2).sum()), rel=1e-9, abs=0)
