"""The totals of distances, by pair of clusters and by row."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import Measure, Norm
from tests.backends.linkage.groups import totals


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
        np.testing.assert_allclose(found[at, other], totals(pairs), rtol=1e-12)


@pytest.mark.parametrize(
    ("norm", "root", "metric"),
    [(Norm.SQUARES, True, "euclidean"), (Norm.CITYBLOCK, False, "cityblock")],
)
@pytest.mark.parametrize("rows", [range(37, 38), range(60, 150)])
def test_row_totals(device, random, rows, norm, root, metric):
    """The last rows are in no cluster."""
    points, offsets = random.normal(size=(150, 5)), np.array([0, 1, 9, 64, 65, 140])
    found = device.row_totals(device.asarray(points), offsets, rows, Measure(norm), root)
    expected = [
        list(map(totals, np.split(distances, offsets[1:])[:-1]))
        for distances in cdist(points[rows], points, metric)
    ]
    np.testing.assert_allclose(np.dstack([*map(device.to_host, found)]), expected, rtol=1e-12)
