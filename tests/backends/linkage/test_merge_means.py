"""The means and variances of unions."""

import numpy as np
import pytest

from gpuclust.backends.layout import Unions
from tests.backends.linkage.rounds import some_unions

pytestmark = pytest.mark.engines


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
