"""Distance matrices as people make them."""

import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics.pairwise import cosine_similarity

from gpuclust import AgglomerativeClustering, MemoryLimitError, linkage, metrics
from gpuclust.backends.memory import parse_size
from gpuclust.data import blobs
from tests.hierarchical.test_limits import least_limit
from tests.oracles import SIGNED, assert_same_tree

pytestmark = pytest.mark.usefixtures("host_path")


@pytest.mark.parametrize("method", ["average", "ward"])
def test_one_minus_cosine_with_repeated_rows(dtype, method):
    rows = blobs(60, 50, 3, "float32")
    D = (1 - cosine_similarity(np.r_[rows, rows])).astype(dtype)
    D[1, 0] += 6e-8
    condensed = squareform(D, checks=False)
    assert condensed.min() < 0 < D.diagonal().max()
    expected = hierarchy.linkage(np.maximum(condensed, 0), method)[:, 2]
    np.testing.assert_allclose(linkage(D, method, "precomputed")[:, 2], expected, rtol=1e-9)
    np.testing.assert_allclose(linkage(condensed, method)[:, 2], expected, rtol=1e-9)
    assert condensed.min() < 0
    assert metrics.criteria(D, np.arange(120) // 60, "precomputed")["min_spacing"] == 0


@pytest.mark.parametrize("method", SIGNED)
@pytest.mark.parametrize(
    "distances",
    [
        [-5, 1, 2, 3, 4, -6],
        [-5e-7, 1, 2, 3, 4, -6],
        [-5e-8, 1e-8, 2e-8, 3e-8, 4e-8, -6e-8],
        [-5, 1, 2, 3, 4, 1e200],
        -pdist(blobs(150, 3)),
    ],
)
def test_negative_distances_are_kept(method, distances):
    assert_same_tree(linkage(distances, method), hierarchy.linkage(distances, method))


def test_a_negative_threshold():
    model = AgglomerativeClustering(None, linkage="single", metric="precomputed")
    model.set_params(distance_threshold=-5.5).fit(squareform([-5, 1, 2, 3, 4, -6]))
    assert list(model.labels_) == [0, 1, 2, 2]


@pytest.mark.parametrize(
    ("method", "last"),
    [("single", 2), ("complete", np.inf), ("average", np.inf), ("weighted", np.inf)],
)
def test_a_pair_that_was_never_compared(method, last):
    assert list(linkage([1, np.inf, 2], method)[:, 2]) == [1, last]


@pytest.mark.parametrize("method", SIGNED)
def test_parts_that_nothing_joins_merge_last(method):
    X, parts = blobs(150, 3), np.arange(150) % 3
    D = np.where(parts == parts[:, None], squareform(pdist(X)), np.inf)
    model = AgglomerativeClustering(3, linkage=method, metric="precomputed").fit(D)
    within = [hierarchy.linkage(X[parts == part], method)[:, 2] for part in range(3)]
    np.testing.assert_allclose(model.distances_, [*np.sort(within, axis=None), np.inf, np.inf])
    assert list(model.labels_) == list(model.predict(D)) == list(parts)


@pytest.mark.parametrize(
    ("distances", "method", "message"),
    [
        ([1, -2, 3], "ward", "not negative, except .* row 0, column 2 has -2"),
        ([1, 2, np.inf], "minimax", "finite .* row 1, column 2 has inf"),
        ([1, -np.inf, 3], "single", "numbers; row 0, column 2"),
        (squareform([1, np.nan, 3]), "single", "numbers; row 0, column 2 has nan"),
        ([[0, np.inf], [1, 0]], "single", "mirror image"),
        ([[0, np.nan], [1, 0]], "single", "mirror image"),
        ([[np.nan, 1], [1, 0]], "single", "zero diagonal"),
        ([[0, 1, np.inf], [2, 0, 1], [np.inf, 1, 0]], "single", "mirror image"),
    ],
)
def test_what_is_no_distance(distances, method, message):
    with pytest.raises(ValueError, match=message):
        linkage(distances, method, "precomputed")


def test_a_metric_that_skips_nan(random):
    X = blobs(40, 6)
    X[np.arange(40), random.integers(6, size=40)] = np.nan

    def metric(u, v):
        return np.nanmean(np.abs(u - v))

    assert_same_tree(linkage(X, "average", metric), hierarchy.linkage(X, "average", metric))
    model = AgglomerativeClustering(4, linkage="average", metric=metric).fit(X)
    assert list(model.predict(X)) == list(model.labels_)
    assert np.isnan(metrics.criteria(X, model.labels_, metric)["kcenter_cost"])


def test_one_minus_correlation_given_as_points(random):
    D = 1 - np.corrcoef(random.normal(size=(30, 50)))
    assert D.diagonal().any()
    with pytest.warns(hierarchy.ClusterWarning, match="pass metric='precomputed'"):
        linkage(D)


@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_row_has_no_correlation(value):
    X = blobs(40, 7)
    model = AgglomerativeClustering(linkage="average", metric="correlation").fit(X)
    X[26] = value
    for work in (model.predict, model.fit, lambda X: linkage(X, "single", "correlation")):
        with pytest.raises(ValueError, match="row 26 is constant"):
            work(X)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    "form",
    [
        lambda D: D,
        np.asfortranarray,
        lambda D: D.astype(np.int16),
        lambda D: squareform(D).astype(np.int16),
        lambda D: np.repeat(squareform(D), 2)[::2],
        lambda D: squareform(D) - 1e-9,
    ],
    ids=["square", "fortran", "integers", "condensed integers", "strided", "rounding"],
)
def test_the_limit_counts_every_copy(method, form):
    given = form(squareform(pdist(blobs(700, 3)).round()))
    limit, expected = (
        least_limit(given, method, "precomputed"),
        linkage(given, method, "precomputed")[:, 2],
    )
    model = AgglomerativeClustering(linkage=method, metric="precomputed", memory_limit=limit)
    works = [lambda: linkage(given, method, "precomputed", memory_limit=limit)]
    for work in works + [lambda: model.fit(given).linkage_] * (given.ndim == 2):
        work()
        tracemalloc.start()
        Z = work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak <= parse_size(limit)
        assert Z[0, 2] == expected[0]
    with pytest.raises(MemoryLimitError):
        linkage(given, method, "precomputed", memory_limit=0.7 * parse_size(limit))
