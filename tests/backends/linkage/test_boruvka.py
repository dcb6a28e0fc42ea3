"""A round of Boruvka's algorithm."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gpuclust.backends.layout import (
    N_NEIGHBORS,
    Forest,
    Merges,
)
from tests.backends.linkage.rounds import EVERYONE, N, down, up

pytestmark = pytest.mark.engines


def test_a_round_of_boruvka(device, near, distances):
    components, order = EVERYONE // 3 * 3, near.values.argsort()
    neighbors, bounds = (np.take_along_axis(field, order, 1) for field in near[:2])
    lightest = up(device, Merges(EVERYONE, EVERYONE, np.full(N, np.inf)))
    own = map(device.asarray, (components.copy(), neighbors, bounds, np.zeros(N, np.int8)))
    forest, points, counts = Forest(*own, lightest), device.asarray(EVERYONE), []
    for lowest_only in (True, False):
        edges = device.open_edges(forest, points, lowest_only)
        device.keep_lightest(forest, *edges, device.asarray(distances[*down(device, edges)]))
        counts.append(len(edges[0]))
    assert counts[0] == N // 3 < N * N_NEIGHBORS / 10 > counts[1]

    distances[components == components[:, None]] = np.inf
    a, b, heights = (field[::3] for field in down(device, lightest))
    np.testing.assert_array_equal(heights, distances.reshape(N // 3, -1).min(axis=1))
    np.testing.assert_array_equal(heights, distances[a, b])
    unsure = device.to_host(device.unsure_points(forest, points, 3.0))
    np.testing.assert_array_equal(unsure, EVERYONE[bounds[:, -1] < 3 * heights.repeat(3)])

    added = down(device, device.join_components(forest, device.asarray(EVERYONE[::3])))
    graph = coo_array((heights, (a // 3, b // 3)), shape=(N // 3, N // 3))
    n_unions, unions = connected_components(graph, directed=False)
    assert len(added[0]) == N // 3 - n_unions
    np.testing.assert_array_equal(np.sort(added[2]), np.unique(heights))
    found, unions = device.to_host(forest.components), unions.repeat(3)
    np.testing.assert_array_equal(found == found[:, None], unions == unions[:, None])
    np.testing.assert_array_equal(found[found], found)


def test_tied_edges_that_close_a_long_cycle(device):
    lightest = up(device, Merges(EVERYONE, np.roll(EVERYONE, 7), np.ones(N)))
    lists = np.zeros((N, N_NEIGHBORS), np.int32), np.zeros((N, N_NEIGHBORS)), np.zeros(N, np.int8)
    forest = Forest(*map(device.asarray, (EVERYONE.copy(), *lists)), lightest)
    assert len(device.join_components(forest, device.asarray(EVERYONE)).a) == N - 1
    assert len(set(device.to_host(forest.components))) == 1
