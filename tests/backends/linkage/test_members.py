"""The points of each cluster, and the lanes that they take."""

from itertools import accumulate, pairwise

import numpy as np
import pytest

from gpuclust.backends.tiled.layout import TILE, Lanes
from tests.backends.linkage.groups import Groups
from tests.backends.linkage.rounds import N, down, up

pytestmark = pytest.mark.engines


def test_sort_by_cluster(device, random):
    cluster_of = random.choice(np.int32([0, 5, 6, N - 1, N]), N)
    rows, offsets = down(device, device.sort_by_cluster(device.asarray(cluster_of)))
    np.testing.assert_array_equal(rows, cluster_of.argsort(kind="stable"))
    assert list(offsets) == [np.count_nonzero(cluster_of < each) for each in range(N + 1)]


def test_group_lanes(device, random):
    groups = Groups(random, np.float64)
    clusters = random.permutation(groups.slots)
    found = device.group_lanes(up(device, groups.members), device.asarray(clusters))
    lanes = Lanes(*down(device, found))
    assert lanes.first_cluster[[0, -1]].tolist() == [0, len(clusters)]
    assert lanes.first_panel[[0, -1]].tolist() == [0, len(lanes.rows) / TILE]
    for block, (first, stop) in enumerate(pairwise(lanes.first_cluster)):
        own = clusters[first:stop]
        points = np.concatenate([groups.rows[cluster] for cluster in own])
        assert lanes.ends[first:stop].tolist() == list(accumulate(len(groups.rows[c]) for c in own))
        assert len(points) <= TILE or len(own) == 1
        if stop < len(clusters):  # A block ends only where the next cluster would not fit.
            assert len(points) + len(groups.rows[clusters[stop]]) > TILE

        span = slice(*lanes.first_panel[block : block + 2] * TILE)
        rows, n_spare = lanes.rows[span].tolist(), -len(points) % TILE
        assert rows[: len(points)] == points.tolist()
        assert set(rows) == set(points)
        assert lanes.shares[span].tolist() == [*groups.members.shares[points]] + [0] * n_spare
        owners = lanes.owners[block * TILE : (block + 1) * TILE]
        assert owners.tolist() == [*own] + [own[-1]] * (TILE - len(own))
