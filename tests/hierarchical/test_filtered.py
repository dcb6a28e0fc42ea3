"""Linkages with enough features for the integer filter, and input on which it steps aside."""

import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import linkage
from gpuclust.backends import get_backend
from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.backend import NumpyBackend
from gpuclust.backends.cpu.linkage import quantize
from gpuclust.backends.layout import Measure, Norm
from gpuclust.backends.tiled import neighbor_search
from gpuclust.hierarchical.clusters import members
from scripts.bench.products import embedding_like
from tests.backends.linkage.hostile import HOSTILE
from tests.oracles import assert_same_tree
from tests.test_first_call import run_python

pytestmark = pytest.mark.engines
CASES = [
    ("single", "euclidean"),
    ("ward", "euclidean"),
    ("average", "cosine"),
    ("average", "euclidean"),
    ("complete", "euclidean"),
]


@pytest.fixture
def filtered(backend, monkeypatch):
    """Lists the number of queries in each call of the filter."""
    device = get_backend(backend)
    counts, original = [], device.filter_neighbors

    def counting(codes, members, queries, *rest):
        counts.append(len(queries.clusters))
        return original(codes, members, queries, *rest)

    monkeypatch.setattr(type(device), "filter_neighbors", staticmethod(counting))
    # Without this, a processor that lacks AVX2 would not run the filter at all.
    monkeypatch.setattr(NumpyBackend, "filter_speedup", staticmethod(lambda _: quantize.SPEEDUP))
    return counts


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_embeddings(backend, filtered, monkeypatch, method, metric):
    monkeypatch.setattr(members, "MATRIX_ENTRY_COST", np.inf)
    X = embedding_like(500, 40).astype(float)
    Z = linkage(X, method, metric, backend=backend)
    assert_same_tree(Z, hierarchy.linkage(X, method, metric))
    assert len(filtered) > 1


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_long_lists_and_the_expanded_matrix(monkeypatch, method, metric):
    monkeypatch.setattr(quantize, "LONG_LISTS_FROM_VALUES", 0)
    X = embedding_like(1500, 200).astype(float)
    if metric == "euclidean":
        X[::50] = X[1::50] + 1e-7 * X[2::50]  # too close for the expansion
    assert_same_tree(linkage(X, method, metric), hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("method", ["single", "ward", "average", "complete"])
@pytest.mark.parametrize("kind", sorted(set(HOSTILE) - {"all rounded one way"}))
def test_hostile_input(monkeypatch, random, method, kind):
    monkeypatch.setattr(neighbor_search, "TRIAL_FROM_WORK", 0)
    X = HOSTILE[kind](random, random.normal(size=(700, 24)))
    expected = hierarchy.linkage(X, method)[:, 2]
    np.testing.assert_allclose(linkage(X, method)[:, 2], expected, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("method", ["single", "ward", "complete"])
def test_a_filter_that_cannot_decide_gets_only_a_sample(
    backend, filtered, monkeypatch, random, method
):
    monkeypatch.setattr(neighbor_search, "TRIAL_FROM_WORK", 0)
    X = random.normal(size=(600, 12)) + 1e5 * random.normal(size=(6, 12)).repeat(100, axis=0)
    assert_same_tree(linkage(X, method, backend=backend), hierarchy.linkage(X, method))
    assert set(filtered) == {neighbor_search.TRIAL_QUERIES}


@pytest.mark.parametrize("is_clustered", [True, False])
def test_light_work_under_the_boxes_needs_no_filter(backend, monkeypatch, random, is_clustered):
    monkeypatch.setattr(neighbor_search, "TRIAL_FROM_WORK", 0)
    monkeypatch.setattr(NumpyBackend, "filter_speedup", staticmethod(lambda _: quantize.SPEEDUP))
    X = random.normal(size=(2048, 24))
    X += 9 * is_clustered * random.normal(size=(32, 24)).repeat(64, axis=0)
    device = get_backend(backend)
    with device.activate():
        given = device.asarray(X), Measure(Norm.SQUARES)
        search = neighbor_search.NeighborSearch(device, *given, fits_float32=True)
    assert search.has_filter != is_clustered


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"], ids=["generic", "AVX2 alone"])
def test_other_processors(tmp_path, monkeypatch, features):
    if features and not simd.HAS_PAIR_PRODUCTS:
        pytest.skip("needs AVX2")
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CPU_FEATURES", features)
    program = """
import numpy as np
from scipy.cluster.hierarchy import linkage
import gpuclust
X = np.random.default_rng(0).normal(size=(2100, 33))
Z = gpuclust.linkage(X, "average")
speedup = gpuclust.backends.get_backend("numpy").filter_speedup(33)
print(np.allclose(Z, linkage(X, "average"), rtol=1e-9), speedup > 0)
"""
    done = run_python("-c", program, cwd=tmp_path)
    assert done.stdout == f"True {bool(features)}\n", done.stderr
