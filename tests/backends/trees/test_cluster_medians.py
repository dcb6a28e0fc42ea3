"""The weighted medians of each cluster's rows."""

import numpy as np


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
