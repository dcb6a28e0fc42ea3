"""Points as panels."""

import numpy as np
import pytest

from gpuclust.backends.tiled.layout import TILE

pytestmark = pytest.mark.engines


def test_pack(device, dtype, random):
    X, origin = random.normal(size=(90, 70)), random.normal(size=70)
    rows = random.integers(90, size=3 * TILE, dtype=np.int32)
    panels = device.to_host(device.pack(*map(device.asarray, (X, rows, origin)), dtype))
    expected = (X[rows] - origin).astype(dtype).reshape(3, TILE, 70).transpose(0, 2, 1)
    np.testing.assert_array_equal(panels[:, :-1], expected)
    lengths = (expected.astype(float) ** 2).sum(axis=1)
    assert (panels[:, -1] < lengths).all()
    np.testing.assert_allclose(panels[:, -1], lengths, rtol=100 * np.finfo(dtype).eps)
