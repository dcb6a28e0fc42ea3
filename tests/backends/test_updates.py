"""The updates of a round of merges."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from gpuclust.backends.layout import GONE, N_NEIGHBORS, ClusterMatrix, Link, Unions
from gpuclust.backends.tiled.layout import TILE, CenterQueue

pytestmark = pytest.mark.engines


def some_unions(random, n):
    sizes = np.r_[random.integers(2, 4, 30), 40]
    offsets = np.int32([0, *sizes.cumsum()])
    parts, shares = random.permutation(n)[: sizes.sum()], random.uniform(1, 2, sizes.sum())
    shares /= np.repeat(np.add.reduceat(shares, offsets[:-1]), sizes)
    listed = list(zip(*(np.split(flat, offsets[1:-1]) for flat in (parts, shares)), strict=True))
    return Unions(parts.astype(np.int32), offsets, shares), listed


def stale_matrix(random, size):
    """The true distances, a copy whose stale entries are wrong, and the ages."""
    distances = random.integers(1, 400, (size, size)).astype(float)
    distances += distances.T
    ages = random.integers(3, size=size, dtype=np.int32)
    return distances, np.where(ages[:, None] >= ages, distances, 0.5), ages


def test_merge_means(device, random):
    before, (unions, listed) = random.normal(size=(200, 35)), some_unions(random, 200)
    own_variances = random.random(200)
    means, variances = device.asarray(before.copy()), device.asarray(own_variances.copy())
    device.merge_means(means, variances, Unions(*map(device.asarray, unions)))
    expected, variances = before.copy(), device.to_host(variances)
    for parts, shares in listed:
        expected[parts[0]] = mean = shares @ before[parts]
        about_the_mean = ((before[parts] - mean) ** 2).sum(axis=1) + own_variances[parts]
        assert variances[parts[0]] == pytest.approx(shares @ about_the_mean, 1e-12)
    np.testing.assert_allclose(device.to_host(means), expected, atol=1e-14)


@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX, Link.WARD])
def test_merge_matrix(device, random, link):
    (distances, values, ages), (unions, listed) = (
        stale_matrix(random, 301),
        some_unions(random, 301),
    )
    active = np.setdiff1d(np.arange(301), unions.parts)[3:].astype(np.int32)
    spreads = random.random(len(listed)) * (link == Link.WARD)
    matrix = ClusterMatrix(*map(device.asarray, (values, ages, active)))
    device.merge_matrix(matrix, Unions(*map(device.asarray, unions)), device.asarray(spreads), link)
    found = device.to_host(matrix.values)
    clusters = [(*union, spread) for union, spread in zip(listed, spreads, strict=True)]
    others = clusters + [([row], [1.0], 0) for row in active]
    for parts, shares, spread in clusters:
        for other_parts, other_shares, other_spread in others:
            if other_parts is not parts:
                block = distances[np.ix_(parts, other_parts)]
                mean = shares @ block @ other_shares - spread - other_spread
                expected = block.max() if link == Link.MAX else mean
                assert abs(found[parts[0], other_parts[0]] - expected) < 1e-10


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
