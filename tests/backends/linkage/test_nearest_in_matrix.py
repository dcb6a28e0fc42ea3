"""The search of a matrix's rows."""

import numpy as np
import pytest

from gpuclust.backends.layout import N_NEIGHBORS, ClusterMatrix, Link
from tests.backends.linkage.rounds import stale_matrix

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("link", [Link.MEAN, Link.WARD])
@pytest.mark.parametrize("size", [6, 2401])
def test_nearest_in_matrix(device, random, link, size):
    distances, values, ages = stale_matrix(random, size)
    active = np.flatnonzero(np.arange(size) % 9 != 2).astype(np.int32)
    rows, scalars = active[:: 1 + size // 20].copy(), random.integers(1, 3, size).astype(float)
    matrix = ClusterMatrix(*map(device.asarray, (values, ages, active)))
    found = device.nearest_in_matrix(matrix, device.asarray(rows), device.asarray(scalars), link)
    if link == Link.WARD:
        distances /= np.add.outer(scalars, scalars)
    for row, found_values, indices in zip(rows, *map(device.to_host, found), strict=True):
        near = sorted(active[active != row], key=lambda other: (distances[row, other], other ^ row))
        near, unfilled = near[:N_NEIGHBORS], max(N_NEIGHBORS - len(near), 0)
        assert list(indices) == near + [-1] * unfilled
        assert list(found_values) == [*distances[row, near]] + [np.inf] * unfilled
