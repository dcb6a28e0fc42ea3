"""The distances of listed pairs of rows."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Measure, Norm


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
