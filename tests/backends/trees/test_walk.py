"""The walk down a tree."""

import numpy as np

from gpuclust.backends.layout import FlatTree


def test_route_and_cut_intervals_compare_in_float64(device, dtype, random):
    X = np.c_[random.choice([-1, 0.1, 0.3], 333), random.normal(size=333) - 3].astype(dtype)
    children = np.int32([[1, -1, 3, -1, -1], [2, -1, 4, -1, -1]])
    tree = np.int32([0, -1, 1, -1, -1]), np.array([0.1, 0, -3, 0, 0]), *children
    arguments = device.asarray(X), FlatTree(*map(device.asarray, tree))
    first, second = X.astype(float).T
    leaves = np.where(first <= 0.1, 1, np.where(second <= -3, 3, 4))
    np.testing.assert_array_equal(device.to_host(device.route(*arguments)), leaves)
    intervals = [first[leaves > 1].min(), np.inf, second[leaves == 4].min(), np.inf, np.inf]
    for found, expected in zip(device.cut_intervals(*arguments), (leaves, intervals), strict=True):
        np.testing.assert_array_equal(device.to_host(found), expected)
