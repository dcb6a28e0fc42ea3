"""Merges of the closest centres, and what the kernel proves about them in float32."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import (
    GONE,
)
from gpuclust.backends.tiled.layout import TILE, CenterQueue

pytestmark = pytest.mark.engines
N_PLACES = 3 * TILE
ORIGIN = TILE  # the position from which the float32 copy is measured


@pytest.mark.parametrize("equal_weights", [False, True])
def test_merge_centers(device, random, equal_weights):
    centers, weights = random.normal(size=(192, 5)), random.uniform(1, 3, 192)
    births = np.where(np.arange(192) % 7 == 3, GONE, 0).astype(np.int32)
    panels = np.ascontiguousarray(np.c_[centers, weights].reshape(3, TILE, 6).transpose(0, 2, 1))
    # Every bound is 0 and names an empty position, so each has to be searched.
    state = weights.copy(), births.copy(), np.full(192, 3, np.int32), np.where(births, np.inf, 0)
    queue, active = (
        CenterQueue(*map(device.asarray, (panels, *state))),
        set(np.flatnonzero(births == 0)),
    )
    for first_birth, count in [(1, 1), (2, 70), (72, len(active) - 72)]:
        for (a, b), height in zip(
            *device.merge_centers(queue, first_birth, count, equal_weights), strict=True
        ):
            assert {a, b} <= active
            assert height == pytest.approx(pdist(centers[[*active]], "sqeuclidean").min(), 1e-12)
            assert height == pytest.approx(((centers[a] - centers[b]) ** 2).sum(), 1e-12)
            centers[a] = np.average(centers[[a, b]], 0, None if equal_weights else weights[[a, b]])
            weights[a] += weights[b]
            active.remove(b)
    assert len(active) == 1


def merged(backend, centers, count):
    """The pairs, the heights, and each position's bound and neighbour afterwards."""
    births = np.where(np.arange(N_PLACES) % 4 == 0, 0, GONE).astype(np.int32)
    births[ORIGIN] = 1  # so no other position finds its pairs for it
    panels = np.c_[centers, births].reshape(3, TILE, -1).transpose(0, 2, 1).copy()
    # Every bound is 0 and names an empty position, so each has to be searched.
    state = births, np.full(N_PLACES, 1, np.int32), np.where(births == GONE, np.inf, 0)
    device = get_backend(backend)
    queue = CenterQueue(*map(device.asarray, (panels, np.ones(N_PLACES), *state)))
    pairs, heights = device.merge_centers(queue, 2, count, True)
    return pairs, heights, device.to_host(queue.bounds), device.to_host(queue.nearest)


def normal(random):
    return random.normal(size=(N_PLACES, 3))


def lattice(random):
    return random.integers(5, size=(N_PLACES, 3)).astype(float)


def sphere(random):
    """Wide rows about the origin, whose distances from it differ by less than float32's sums do."""
    centers = random.permuted(np.tile(random.normal(size=3000), (N_PLACES, 1)), axis=1)
    centers *= 1 + 1e-9 * random.random((N_PLACES, 1))
    centers[ORIGIN] = 0
    return centers


def far_from_the_origin(random, offset):
    centers = normal(random)
    centers[ORIGIN] += offset
    return centers


HARD_CENTERS = {
    "ties": lattice,
    "near ties": lambda random: lattice(random) / 3 + 1e-10 * normal(random),
    "rounded sums": sphere,
    "blurred by an offset": lambda random: far_from_the_origin(random, 2.0**22),
    "an origin past float32": lambda random: far_from_the_origin(random, 2.0**470),
    "outliers past float32": lambda random: normal(random) * 2.0 ** (470 * (normal(random) > 1.5)),
    "some squares overflow": lambda random: normal(random) * 2.0**64,
    "some squares are flushed": lambda random: normal(random) * 2.0**-62,
    "coordinates are flushed": lambda random: normal(random) * 2.0**-126,
}


def assert_merges_as_in_float64(centers):
    expected = merged("numpy", centers, 20)
    for found, right in zip(merged("cuda", centers, 20), expected, strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-13)


@pytest.mark.parametrize("case", HARD_CENTERS)
def test_centres_that_strain_float32(cupy, random, case):
    assert_merges_as_in_float64(HARD_CENTERS[case](random))


@pytest.mark.emulated
def test_centres_wider_than_a_block_in_reverse_order(emulation, random):
    emulation.reverse = True
    assert_merges_as_in_float64(random.normal(size=(N_PLACES, 300)))


@pytest.mark.emulated
def test_float32_alone_finds_the_neighbours_of_ordinary_centres(emulation, monkeypatch, random):
    from gpuclust.backends.cuda import launcher, sources
    from gpuclust.backends.cuda.linkage import merge_centers

    steps, names = [], [each.name for each in sources.kernels()["merge_centers"].parameters]

    def counting(name, grid, *arguments):
        launcher.launch(name, grid, *arguments)
        steps.append(int(arguments[names.index("counters")][-1]))

    monkeypatch.setattr(merge_centers, "launch", counting)
    centers = normal(random)
    with_outlier = np.r_[[[1e300, 0, 0]], centers[1:] + 1e9]
    for each in (centers * 2.0**470, centers * 2.0**32, with_outlier):
        merged("cuda", each, 20)
    # Past float32's range, every search takes a second step. The first step is no search.
    assert steps[0] == 2 * steps[1] - 1
    assert steps[2] <= steps[1] + 5
