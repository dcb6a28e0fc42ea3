"""All the merges of a small matrix."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import (
    Link,
)

pytestmark = pytest.mark.engines


@pytest.mark.parametrize(
    ("method", "link"),
    [("average", Link.MEAN), ("weighted", Link.MEAN), ("complete", Link.MAX), ("ward", Link.WARD)],
)
def test_nn_chain(device, random, method, link):
    X, power = random.normal(size=(150, 3)), 2 if method == "ward" else 1
    given = device.asarray(cdist(X, X) ** power), device.xp.ones(150)
    merges = device.nn_chain(*given, int(link), method == "weighted")
    np.testing.assert_allclose(np.sort(merges.heights), linkage(X, method)[:, 2] ** power, 1e-12)
    assert sorted(merges.b) == list(range(1, 150))
