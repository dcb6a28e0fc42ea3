"""Entries past the 2^31st of an array. On the emulator, only the arrays' ends take memory."""

import numpy as np
import pytest

from gpuclust.backends import get_backend
from gpuclust.backends.layout import ClusterMatrix, Link, Measure, Members, Norm, Unions
from gpuclust.backends.tiled.layout import TILE

WIDTH = 33
FAR = 2**31 // WIDTH + 1  # the first row that 32 bits cannot reach


@pytest.fixture
def device(cupy):
    if "emulated" in cupy.__version__:
        cupy.emulation.memory = 10**11
    if get_backend("cuda").memory()[1] < 2 * 10**10:
        pytest.skip("needs 20 GB on the device")
    return get_backend("cuda")


def test_far_rows(device, random):
    up, down, near = device.asarray, device.to_host, random.normal(size=(TILE, WIDTH))
    X, rows = device.xp.zeros((FAR + TILE, WIDTH)), np.arange(FAR, FAR + TILE, dtype=np.int32)
    X[FAR:] = up(near)
    squares = ((near[:, None] - near) ** 2).sum(axis=2)

    found = device.pair_distances(X, up(rows), X, up(rows[::-1]), Measure(Norm.SQUARES))
    np.testing.assert_allclose(down(found), squares[::-1].diagonal())
    panels = device.pack(X, up(rows), device.xp.zeros(WIDTH), np.float64)
    np.testing.assert_array_equal(down(panels)[0, :-1].T, near)
    members = Members(up(rows), up([0, 9, TILE], np.int32), device.xp.zeros(len(X)))
    pair = up([0], np.int32), up([1], np.int32)
    found = device.group_distances(X, members, *pair, Measure(Norm.SQUARES, link=Link.MAX))
    np.testing.assert_allclose(down(found), squares[:9, 9:].max())
    codes = device.quantize(X, up(rows), device.xp.zeros(WIDTH))
    np.testing.assert_allclose(down(codes.squared_lengths), (near**2).sum(axis=1), rtol=0.05)
    unions = Unions(up(rows[:2]), up([0, 2], np.int32), up([0.5, 0.5]))
    device.merge_means(X, device.xp.zeros(len(X)), unions)
    np.testing.assert_allclose(down(X[FAR]), near[:2].mean(axis=0))


def test_the_far_corner_of_a_matrix(device, random):
    up, size = device.asarray, 46_400
    corner, rows = random.random((20, 20)), np.arange(size - 20, size, dtype=np.int32)
    corner += corner.T
    values = device.xp.zeros((size, size))
    values[-20:, -20:] = up(corner)
    matrix = ClusterMatrix(values, device.xp.zeros(size, np.int32), up(rows[2:]))
    unions = Unions(up(rows[:2]), up([0, 2], np.int32), up([0.5, 0.5]))
    device.merge_matrix(matrix, unions, device.xp.zeros(1), Link.MAX)
    found = device.nearest_in_matrix(matrix, up(rows[:1]), device.xp.ones(size), Link.MAX)[0]
    np.testing.assert_array_equal(device.to_host(found)[0], np.sort(corner[:2, 2:].max(axis=0))[:8])
