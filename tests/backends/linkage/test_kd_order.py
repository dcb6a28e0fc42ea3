"""The order of a k-d tree's leaves."""

import numpy as np
import pytest

from gpuclust.backends.tiled.layout import TILE


@pytest.mark.engines
@pytest.mark.parametrize("n_cells", [1, 3])
def test_kd_order_keeps_neighbours_together(device, dtype, random, n_cells):
    n = 2500
    X, cells = random.random((n, 2)).astype(dtype) - 0.5, random.integers(n_cells, size=n)
    given = device.asarray(cells, np.int32) if n_cells > 1 else None
    order = device.to_host(device.kd_order(device.asarray(X), given))
    assert sorted(order) == list(range(n))
    assert (np.diff(cells[order]) >= 0).all()
    areas = np.ptp(X[order][: n // TILE * TILE].reshape(-1, TILE, 2), axis=1).prod(axis=1)
    assert np.median(areas) < 1.2 * n_cells * TILE / n
