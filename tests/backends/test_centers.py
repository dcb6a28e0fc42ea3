"""The primitives that set rows against centres."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Measure, Norm

METRICS = {Norm.SQUARES: "sqeuclidean", Norm.CITYBLOCK: "cityblock"}


@pytest.mark.parametrize("norm", METRICS)
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (203, 37, 71)])
def test_center_distances(device, dtype, random, norm, n, d, k):
    X, centers = random.normal(size=(n, d)).astype(dtype), random.normal(size=(k, d)).astype(dtype)
    found = device.center_distances(device.asarray(X), device.asarray(centers), norm)
    expected = cdist(centers, X, METRICS[norm])
    np.testing.assert_allclose(device.to_host(found), expected, rtol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("norm", METRICS)
def test_nearest_centers_take_the_lowest_on_ties(device, dtype, random, norm):
    X, centers = random.integers(3, size=(203, 5)), random.integers(3, size=(131, 5))
    found = device.nearest_centers(device.asarray(X, dtype), device.asarray(centers, float), norm)
    expected = cdist(X, centers, METRICS[norm])
    np.testing.assert_array_equal(device.to_host(found[0]), expected.argmin(axis=1))
    np.testing.assert_array_equal(device.to_host(found[1]), expected.min(axis=1))


@pytest.mark.parametrize(
    ("measure", "metric", "options"),
    [
        (Measure(Norm.SQUARES), "sqeuclidean", {}),
        (Measure(Norm.CITYBLOCK), "cityblock", {}),
        (Measure(Norm.CHEBYSHEV), "chebyshev", {}),
        (Measure(Norm.MINKOWSKI, 3.5), "minkowski", {"p": 3.5}),
    ],
)
def test_pair_distances(device, dtype, random, measure, metric, options):
    A, B = random.normal(size=(40, 19)).astype(dtype), random.normal(size=(30, 19))
    a, b = random.integers(30, size=(2, 101), dtype=np.int32)
    found = device.pair_distances(*map(device.asarray, (A, a, B, b)), measure)
    expected = cdist(A, B, metric, **options)[a, b]
    np.testing.assert_allclose(device.to_host(found), expected, rtol=1e-13)


@pytest.mark.parametrize(("n", "n_bins"), [(0, 3), (20_001, 700), (20_001, 70_000)])
def test_count_values(device, random, n, n_bins):
    values = random.integers(n_bins - 1, size=n, dtype=np.int32)
    found = device.to_host(device.count_values(device.asarray(values), n_bins))
    counts = Counter(values.tolist())
    assert found.tolist() == [counts[value] for value in range(n_bins)]


def test_cluster_sums(device, dtype, random):
    X, centers = random.normal(size=(517, 35)).astype(dtype), random.normal(size=(6, 35))
    labels, weights = random.choice(np.int32([0, 1, 3, 4]), 517), random.random(517)
    found = device.cluster_sums(*map(device.asarray, (X, labels, weights, centers)))
    expected = np.zeros((6, 36))
    np.add.at(expected, labels, weights[:, None] * np.c_[X - centers[labels], np.ones(517)])
    np.testing.assert_allclose(device.to_host(found), expected, atol=1e-12)


def test_cluster_medians_are_those_of_repeated_rows(device, dtype, random):
    X = np.c_[random.normal(size=(401, 4)), random.integers(-2, 2, 401)].astype(dtype)
    labels, whole_weights = random.choice(np.int32([0, 2]), 401), random.integers(1, 4, 401)
    labels[:150], whole_weights[:150] = 3, 2  # its medians lie between two rows
    found = device.to_host(
        device.cluster_medians(*map(device.asarray, (X, labels, whole_weights)), 4)
    )
    for label in (0, 2, 3):
        copies = np.repeat(X[labels == label].astype(float), whole_weights[labels == label], axis=0)
        np.testing.assert_allclose(found[label], np.median(copies, axis=0), rtol=1e-15)
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize("n", [517, 8200])  # with many rows, a CPU sums by bin
def test_side_balance(device, dtype, random, n):
    X, centers = random.integers(5, size=(n, 35)).astype(dtype), np.full((4, 35), 2.0)
    labels, whole_weights = (
        random.integers(3, size=n, dtype=np.int32),
        random.integers(1, 2**50, n),
    )
    rows = random.permutation(n)[:300].astype(np.int32)
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    found = device.side_balance(columns, *map(device.asarray, (rows, labels, whole_weights)))
    expected = np.zeros((4, 35), np.int64)
    np.add.at(expected, labels[rows], np.sign(X[rows] - 2).astype(int) * whole_weights[rows, None])
    np.testing.assert_array_equal(device.to_host(found)[..., 0], expected.T)
