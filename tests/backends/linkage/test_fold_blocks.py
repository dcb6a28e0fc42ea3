"""The reductions of a block of distances."""

import numpy as np
import pytest

from gpuclust.backends.layout import N_NEIGHBORS, Link, Members, Queries
from tests.backends.linkage.groups import Groups, totals
from tests.backends.linkage.rounds import down, up


@pytest.mark.engines
@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX])
@pytest.mark.parametrize("copies", [1, 20])
def test_fold_block(device, random, link, copies):
    """A GPU gives each cluster a warp where they are few, and otherwise a thread."""
    groups, own = Groups(random, np.float64), [41, 3, 42]
    pairs = random.random((len(groups.X),) * 2)
    clusters = np.int32([43, 42, 40, 7, 0] * copies)
    rows = np.concatenate([groups.rows[at] for at in own])
    sizes = [len(groups.rows[at]) for at in own]
    listed = Members(rows, np.int32([0, *np.cumsum(sizes)]), groups.members.shares)
    given = up(device, listed), up(device, groups.members), device.asarray(clusters)
    found = device.to_host(device.fold_block(device.asarray(pairs[rows]), *given, link))
    np.testing.assert_allclose(found, groups.fold(pairs, link)[np.ix_(own, clusters)], rtol=1e-13)


@pytest.mark.engines
@pytest.mark.parametrize("link", [Link.MEAN, Link.WARD])
@pytest.mark.parametrize("n", [7, 2600])
def test_nearest_in_block(device, random, link, n):
    active = np.flatnonzero(np.arange(n) % 9 != 2).astype(np.int32)
    clusters, cutoffs = active[[0, 3, -1]], np.array([np.inf, 0.1, 20.3])
    scalars, tags = random.integers(1, 3, n).astype(float), np.arange(n, dtype=np.int32) // 2
    block = random.integers(1, 40, (3, len(active))).astype(float)
    block[:, [1, -2]] = 0  # Some of these are to be ignored, for their tags.
    queries = up(device, Queries(clusters, cutoffs, active, scalars, tags))
    values, indices = down(device, device.nearest_in_block(device.asarray(block), queries, link))
    for at, (own, cutoff) in enumerate(zip(clusters, cutoffs, strict=True)):
        distances = block[at] / (scalars[own] + scalars[active] if link == Link.WARD else 1)
        near = sorted(
            (distance, other ^ own, other)
            for distance, other in zip(distances, active, strict=True)
            if distance < cutoff and tags[other] != tags[own]
        )
        expected = (near + [(cutoff, None, -1)] * N_NEIGHBORS)[:N_NEIGHBORS]
        assert values[at].tolist() == [distance for distance, _, _ in expected]
        assert indices[at].tolist() == [other for _, _, other in expected]


@pytest.mark.parametrize("diagonal", [0, 60, 150])
def test_block_totals(device, random, diagonal):
    block, offsets = random.random((11, 150)), np.int32([0, 1, 9, 64, 65, 150])
    found = device.block_totals(device.asarray(block), device.asarray(offsets), diagonal)
    expected = [
        list(map(totals, np.split(distances[: diagonal + row], offsets[1:-1])))
        for row, distances in enumerate(block)
    ]
    np.testing.assert_allclose(np.dstack(down(device, found)), expected, rtol=1e-13)
