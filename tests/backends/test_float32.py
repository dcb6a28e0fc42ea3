"""Where the kernels compute in float32: what they prove with it, and how exact it is."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import GONE, Link, Measure, Members, Norm
from gpuclust.backends.tiled.layout import TILE, CenterQueue

N_PLACES = 3 * TILE
ORIGIN = TILE  # the position from which the float32 copy is measured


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


def float32_matrix(X, sizes, measure):
    device, offsets = get_backend("cuda"), np.int32([0, *np.cumsum(sizes)])
    members = Members(np.arange(len(X), dtype=np.int32), offsets, 1 / np.repeat(sizes, sizes))
    order = np.argsort(np.negative(sizes)).astype(np.int32)
    given = device.asarray(X), Members(*map(device.asarray, members)), device.asarray(order)
    matrix = device.to_host(device.cluster_matrix(*given, measure, np.float32))
    return matrix[np.ix_(order.argsort(), order.argsort())]


@pytest.mark.parametrize(
    ("norm", "metric"),
    [
        (Norm.SQUARES, {"metric": "sqeuclidean"}),
        (Norm.CITYBLOCK, {"metric": "cityblock"}),
        (Norm.MINKOWSKI, {"metric": "minkowski", "p": 1.5}),
    ],
)
def test_the_matrix_of_wide_rows_with_equal_terms(cupy, random, norm, metric):
    X = np.repeat(random.uniform(1, 2, (TILE, 1)), 4096, axis=1).astype(np.float32)
    X[:, 0] = random.uniform(0, 3, TILE)  # or all of Minkowski's ratios would be 1
    found = float32_matrix(X, np.ones(TILE, int), Measure(norm, 1.5, Link.MAX))
    np.fill_diagonal(found, 0)
    np.testing.assert_allclose(found, cdist(X, X, **metric), rtol=7e-6)


def test_the_matrix_of_large_clusters_with_equal_terms(cupy, random):
    sizes = np.r_[np.full(14, TILE), 3, 61, 200]
    values = random.uniform(1, 2, (len(sizes), 1)).astype(np.float32)
    measure = Measure(Norm.CITYBLOCK, link=Link.MEAN)
    found = float32_matrix(np.repeat(values / 3, sizes, axis=0), sizes, measure)
    np.fill_diagonal(found, 0)
    np.testing.assert_allclose(found, cdist(values / 3, values / 3), rtol=5e-7)


def test_a_sum_that_overflows_is_infinite(cupy):
    X = np.float32([[0], [1e19]]).repeat(100, axis=1)
    assert float32_matrix(X, [1, 1], Measure(Norm.SQUARES, link=Link.MAX))[0, 1] == np.inf


def test_subnormal_points_keep_their_distances(cupy, random):
    device = get_backend("cuda")
    X = random.integers(-99, 99, (5, 7)) * float(np.finfo(np.float32).smallest_subnormal)
    rows, offsets = np.arange(5, dtype=np.int32), np.int32([0, 2, 5])
    members = Members(*map(device.asarray, (rows, offsets, np.ones(5))))
    given = device.asarray(X, np.float32), members, *map(device.asarray, (rows[:1], rows[1:2]))
    found = device.group_distances(*given, Measure(Norm.CITYBLOCK, link=Link.MAX))
    assert device.to_host(found)[0] == cdist(X[:2], X[2:], "cityblock").max()
