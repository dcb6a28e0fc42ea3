"""The totals of distances by pair of clusters."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Measure, Norm


@pytest.mark.parametrize("rows", [range(301), range(64, 192), range(37, 38), range(171, 290)])
@pytest.mark.parametrize("root", [False, True])
def test_cluster_totals(device, random, rows, root):
    points, offsets = random.normal(size=(301, 19)), np.array([0, 1, 2, 9, 64, 200, 201, 230, 301])
    labels = np.repeat(np.arange(8), np.diff(offsets))
    D = cdist(points, points, "euclidean" if root else "sqeuclidean")
    found = device.cluster_totals(
        device.asarray(points), offsets, rows, Measure(Norm.SQUARES), root
    )
    found, own = np.dstack([*map(device.to_host, found)]), np.unique(labels[rows])
    assert found.shape == (len(own), own[-1] + 1, 4)
    counted = np.tri(301, k=-1, dtype=bool) & np.isin(np.arange(301), rows)[:, None]
    for at, other in np.ndindex(found.shape[:2]):
        pairs = D[counted & np.outer(labels == own[at], labels == other)]
        expected = pairs.sum(), pairs @ pairs, pairs.max(initial=0), pairs.min(initial=np.inf)
        np.testing.assert_allclose(found[at, other], expected, rtol=1e-12)
