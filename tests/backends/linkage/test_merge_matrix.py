"""The rows of unions in a matrix of distances."""

import numpy as np
import pytest

from gpuclust.backends.layout import ClusterMatrix, Link, Unions
from tests.backends.linkage.rounds import some_unions, stale_matrix

pytestmark = pytest.mark.engines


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
