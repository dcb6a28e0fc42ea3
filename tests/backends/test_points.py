"""The primitives that prepare points for a linkage."""

import numpy as np
import pytest

from gpuclust.backends.tiled.layout import TILE


@pytest.mark.parametrize("shape", [(1, 1), (1001, 3), (70, 700)])
def test_column_extremes(device, dtype, random, shape):
    X = random.normal(size=shape).astype(dtype)
    found = device.column_extremes(device.asarray(X))
    np.testing.assert_array_equal(found, [X.min(axis=0), X.max(axis=0)])


@pytest.mark.parametrize("exponent", [0, 31, -140])
def test_move_points(device, dtype, random, exponent):
    X, shift = random.integers(-9, 9, (300, 5)).astype(dtype), np.array([0.0, 3, -2, 0, 0])
    X[0, 0] = -0.0
    found = device.to_host(device.move_points(device.asarray(X), shift, exponent, dtype))
    assert found.tobytes() == (np.ldexp(X - shift, exponent) + 0.0).astype(dtype).tobytes()


def test_unit_rows_of_any_size(device, dtype, random):
    directions = random.normal(size=(99, 45))
    sizes = 2.0 ** random.integers(-0.9 * np.finfo(dtype).maxexp, np.finfo(dtype).maxexp - 3, 99)
    X = (directions * sizes[:, None]).astype(dtype)
    units, largest = map(device.to_host, device.unit_rows(device.asarray(X)))
    rounded = X / sizes[:, None]
    np.testing.assert_allclose(units, rounded / np.linalg.norm(rounded, axis=1)[:, None], 1e-14)
    np.testing.assert_array_equal(largest, np.abs(X).max(axis=1))


@pytest.mark.parametrize("n_features", [1, 70])
def test_first_duplicate_index(device, dtype, random, n_features):
    X = np.ones((900, n_features), dtype)
    X[:, [0, -1]] = random.integers(20, size=(900, 2))
    _, firsts, copies = np.unique(X, axis=0, return_index=True, return_inverse=True)
    found = device.first_duplicate_index(device.asarray(X))
    np.testing.assert_array_equal(device.to_host(found), firsts[copies])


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
