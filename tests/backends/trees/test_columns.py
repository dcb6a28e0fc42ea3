"""The index of the features."""

import numpy as np
import pytest

from gpuclust.backends import get_backend
from gpuclust.backends.binned.edges import choose_edges
from gpuclust.backends.layout import SplitCriterion, Terms
from tests.backends.trees.levels import split


def assert_encodes(dtype, random, k):
    device, X = get_backend("cuda"), np.rint(random.normal(size=(301, 34)) * 30).astype(dtype)
    centers = np.resize(X, (k, 34)).astype(float) + (np.arange(k) % 2)[:, None] * 1e-12
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    codes = device.to_host(columns.codes)
    for values, edges, found in zip(np.r_[X, centers].T, columns.edges, codes.T, strict=True):
        np.testing.assert_array_equal(found, edges.searchsorted(values, "right") - 1)


@pytest.mark.parametrize("k", [0, 7, 2100])
def test_cuda_codes_are_the_bins_of_the_values(cupy, dtype, random, k):
    assert_encodes(dtype, random, k)


def test_columns_tell_the_closest_values_apart(device, dtype, random):
    tiny = float(np.finfo(np.float32).smallest_subnormal)
    awkward = random.choice([-0.0, 0.0, tiny, -tiny, 2 * tiny, 1], 301)
    X = np.c_[random.normal(size=(301, 33)), awkward].astype(dtype)
    columns = device.index_columns(device.asarray(X), device.xp.empty((0, 34)))
    ones = device.asarray(np.ones(301, int))
    for feature, threshold in [(33, 0), (33, tiny), (33, -tiny), (32, X[5, 32]), (7, X[-1, 7])]:
        left = X[:, feature] <= threshold
        arrays = np.where(left, -1.0, 1.0)[:, None], np.ones(301), np.ones(1), np.full(1, 9.0)
        terms, origin = Terms(*map(device.asarray, arrays)), device.xp.zeros(1)
        cuts = device.best_split(columns, terms, origin, ones, SplitCriterion.LEFT_SUM, (1, 1))
        assert np.concatenate(cuts).tolist() == [feature, threshold, -left.sum()]
        parts = split(device, columns, [0, 301], [feature], [threshold], [[True, False]])
        assert sorted(device.to_host(parts.columns.members)) == np.flatnonzero(left).tolist()


@pytest.mark.engines
def test_bins_that_other_rows_chose(device, random):
    X, centers = random.integers(-40, 40, (150, 3)).astype(float), random.normal(size=(4, 3))
    edges = choose_edges(np, np.asarray, np.rint(X / 2), np.arange(150), centers)
    columns = device.bin_columns(device.asarray(X), device.asarray(centers), edges)
    assert device.to_host(columns.members).tolist() == list(range(154))
    # Each backend lays its codes out as its scans read them.
    codes = device.to_host(columns.codes)
    codes = codes.T if device.name == "cuda" else codes
    for values, own, found in zip(np.r_[X, centers].T, edges, codes, strict=True):
        assert found.tolist() == [np.count_nonzero(own[1:] <= value) for value in values]
