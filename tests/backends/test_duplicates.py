"""The first copy of each row."""

import numpy as np
import pytest


@pytest.mark.parametrize("n_features", [1, 70])
def test_first_duplicate_index(device, dtype, random, n_features):
    X = np.ones((900, n_features), dtype)
    X[:, [0, -1]] = random.integers(20, size=(900, 2))
    _, firsts, copies = np.unique(X, axis=0, return_index=True, return_inverse=True)
    found = device.first_duplicate_index(device.asarray(X))
    np.testing.assert_array_equal(device.to_host(found), firsts[copies])
