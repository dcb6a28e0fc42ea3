"""The passes that prepare points."""

import numpy as np
import pytest

pytestmark = pytest.mark.engines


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


def test_negated_keeps_subnormal_values(device, dtype, random):
    X = random.normal(size=(67, 5)).astype(dtype)
    X[:, 1] = np.finfo(np.float32).smallest_subnormal * random.integers(-9, 9, 67)
    given = device.asarray(X.copy())
    np.testing.assert_array_equal(device.to_host(device.negated(given)), 0 - X, strict=True)
    np.testing.assert_array_equal(device.to_host(given), X)
