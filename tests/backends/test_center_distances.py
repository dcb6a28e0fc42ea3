"""The distances from rows to centres."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Norm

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
