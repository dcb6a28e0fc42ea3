"""The weighted sums of each cluster's rows."""

import numpy as np


def test_cluster_sums(device, dtype, random):
    X, centers = random.normal(size=(517, 35)).astype(dtype), random.normal(size=(6, 35))
    labels, weights = random.choice(np.int32([0, 1, 3, 4]), 517), random.random(517)
    found = device.cluster_sums(*map(device.asarray, (X, labels, weights, centers)))
    expected = np.zeros((6, 36))
    np.add.at(expected, labels, weights[:, None] * np.c_[X - centers[labels], np.ones(517)])
    np.testing.assert_allclose(device.to_host(found), expected, atol=1e-12)


def test_the_sums_of_listed_rows(device, random):
    X, centers, weights = random.normal(size=(90, 3)), random.normal(size=(2, 3)), random.random(90)
    rows, labels = np.arange(89, 0, -3, dtype=np.int32), random.integers(2, size=30, dtype=np.int32)
    found = device.cluster_sums(*map(device.asarray, (X, labels, weights, centers, rows)))
    expected = np.zeros((2, 4))
    for row, label in zip(rows, labels, strict=True):
        expected[label] += weights[row] * np.r_[X[row] - centers[label], 1]
    np.testing.assert_allclose(device.to_host(found), expected, atol=1e-13)
