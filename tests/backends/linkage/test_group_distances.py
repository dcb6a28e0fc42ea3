"""The distances of listed pairs of clusters."""

import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import Link, Measure, Members, Norm
from tests.backends.linkage.groups import METRICS, Groups
from tests.backends.linkage.rounds import up

pytestmark = pytest.mark.engines


@pytest.mark.parametrize("link", [Link.MEAN, Link.MAX])
@pytest.mark.parametrize("norm", METRICS)
def test_group_distances(device, dtype, random, norm, link):
    groups, (a, b) = Groups(random, dtype), np.int32([[0, 41, 43, 40, 7], [1, 43, 42, 43, 50]])
    given = device.asarray(groups.X), up(device, groups.members), *map(device.asarray, (a, b))
    found = device.to_host(device.group_distances(*given, Measure(norm, 3, link)))
    np.testing.assert_allclose(found, groups.distances(norm, link)[a, b], rtol=1e-13)


def test_a_pair_of_groups_with_more_work_than_its_warps(cupy, monkeypatch, random):
    device, groups = get_backend("cuda"), Groups(random, np.float64)
    monkeypatch.setattr(sys.modules[device.group_distances.__module__], "MOST_WARPS_PER_PAIR", 2)
    a, b = np.int32([[41, 0, 43], [43, 1, 40]])
    given = device.asarray(groups.X), Members(*map(device.asarray, groups.members))
    measure = Measure(Norm.SQUARES, link=Link.MEAN)
    found = device.group_distances(*given, device.asarray(a), device.asarray(b), measure)
    expected = groups.distances(Norm.SQUARES, Link.MEAN)[a, b]
    np.testing.assert_allclose(device.to_host(found), expected, rtol=1e-13)


def test_subnormal_points_keep_their_distances(cupy, random):
    device = get_backend("cuda")
    X = random.integers(-99, 99, (5, 7)) * float(np.finfo(np.float32).smallest_subnormal)
    rows, offsets = np.arange(5, dtype=np.int32), np.int32([0, 2, 5])
    members = Members(*map(device.asarray, (rows, offsets, np.ones(5))))
    given = device.asarray(X, np.float32), members, *map(device.asarray, (rows[:1], rows[1:2]))
    found = device.group_distances(*given, Measure(Norm.CITYBLOCK, link=Link.MAX))
    assert device.to_host(found)[0] == cdist(X[:2], X[2:], "cityblock").max()
