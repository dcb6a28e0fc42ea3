"""From the open nodes to their rows."""

import numpy as np

from tests.backends.trees.levels import split


def test_spread_to_rows(device, random):
    X, centers = random.normal(size=(131, 2)), np.array([[-1.0, 0], [1, -1], [1, 1]])
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    columns, sizes, _ = split(device, columns, [0, 134], [0], [0], [[True, True]])
    kept = [[False, True], [True, True]]
    columns, sizes, _ = split(device, columns, np.r_[0, sizes.cumsum()], [1, 1], [-0.5, 0], kept)
    offsets = np.r_[0, sizes.T[np.transpose(kept)].cumsum()]
    found = device.spread_to_rows(columns, offsets, device.asarray([2.5, 3.5, 4.5]))
    # The kept left side comes first, and then the two right sides.
    expected = [(3.5 if y > -0.5 else 0) if x <= 0 else (4.5 if y > 0 else 2.5) for x, y in X]
    assert device.to_host(found).tolist() == expected
