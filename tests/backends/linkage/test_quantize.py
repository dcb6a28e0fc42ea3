"""Points as small integers, and what each backend says of the filter that multiplies them."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.cpu import simd
from gpuclust.backends.layout import N_NEIGHBORS
from tests.backends.linkage.rounds import down

pytestmark = pytest.mark.engines
INTEGERS = {"numpy": np.int16, "cuda": np.int8}


@pytest.mark.parametrize("n_features", [9, 70])
def test_the_codes_bound_the_distances_closely(device, dtype, random, n_features):
    X, origin = (random.normal(size=(90, n_features)) + 50).astype(dtype), np.full(n_features, 50.0)
    rows = random.permutation(90)[:67].astype(np.int32)
    codes = device.quantize(*map(device.asarray, (X, rows, origin)))
    words, scales, squared_lengths = down(device, codes)
    integers = words.view(INTEGERS[device.name]).astype(np.int64)
    products = (integers @ integers.T).astype(np.float32)
    bounds = np.add.outer(squared_lengths, squared_lengths) - np.outer(scales, scales) * products
    true = cdist(X[rows], X[rows], "sqeuclidean")
    assert (bounds <= true).all()
    np.testing.assert_allclose(bounds, true, rtol=0.03, atol=0.03 * n_features)


def test_the_filter_is_refused_where_its_sums_could_overflow(device):
    is_fast = device.name == "cuda" or simd.HAS_PAIR_PRODUCTS
    assert (device.filter_speedup(32) > 1) == is_fast
    # With so many features, products of int8 overflow int32, and int16 rounds too much away.
    too_many = {"cuda": 2**31 // 127**2 + 1, "numpy": 2**21}
    assert device.filter_speedup(too_many[device.name]) == 0


def test_lists_are_long_only_where_the_points_take_far_more_memory(device):
    for n in (2, 10**4, 10**7):
        lengths = [device.list_length(n, n_features) for n_features in (2, 64, 200, 4096)]
        assert lengths == sorted(lengths)
        assert lengths[:2] == [N_NEIGHBORS] * 2
        assert {length % N_NEIGHBORS for length in lengths} == {0}
    assert device.list_length(2, 4096) == N_NEIGHBORS
    assert (device.list_length(10**7, 4096) > N_NEIGHBORS) == (device.name == "numpy")
