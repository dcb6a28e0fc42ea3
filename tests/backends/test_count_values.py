"""The count of each value."""

from collections import Counter

import numpy as np
import pytest

pytestmark = pytest.mark.engines


@pytest.mark.parametrize(("n", "n_bins"), [(0, 3), (20_001, 700), (20_001, 70_000)])
def test_count_values(device, random, n, n_bins):
    values = random.integers(n_bins - 1, size=n, dtype=np.int32)
    found = device.to_host(device.count_values(device.asarray(values), n_bins))
    counts = Counter(values.tolist())
    assert found.tolist() == [counts[value] for value in range(n_bins)]
