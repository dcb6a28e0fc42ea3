"""The scan for the least radius that a cut can reach."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.backends.trees.levels import Level
from tests.explainable.oracles import greedy_cuts


@pytest.mark.parametrize(("n", "n_values", "least"), [(2001, 300, 1), (2001, 4, 1), (90, 300, 3)])
def test_least_radii_in_every_segment(device, room, random, n, n_values, least):
    level = Level(device, random, n, n_values, least)
    costs = cdist(level.X, level.centers)
    radii = device.to_host(device.least_radii(level.columns, level.nodes, device.asarray(costs)))
    for radius, own, fewest in zip(radii, level.owners, level.nodes.least_centers, strict=True):
        inside = np.isin(level.labels, own)
        cuts = greedy_cuts(level.X[inside], level.centers[own], costs[inside][:, own], fewest)
        assert radius == min((paid.max() for _, _, paid, *_ in cuts), default=np.inf)
