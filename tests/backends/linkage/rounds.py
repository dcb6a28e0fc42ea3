"""The state of a round of merges, and copies of it to and from a device."""

import numpy as np

from gpuclust.backends.layout import (
    Unions,
)

N = 300
EVERYONE = np.arange(N, dtype=np.int32)


def up(device, record):
    return type(record)(*(device.asarray(field.copy()) for field in record))


def down(device, arrays):
    return [device.to_host(array) for array in arrays]


def some_unions(random, n):
    sizes = np.r_[random.integers(2, 4, 30), 40]
    offsets = np.int32([0, *sizes.cumsum()])
    parts, shares = random.permutation(n)[: sizes.sum()], random.uniform(1, 2, sizes.sum())
    shares /= np.repeat(np.add.reduceat(shares, offsets[:-1]), sizes)
    listed = list(zip(*(np.split(flat, offsets[1:-1]) for flat in (parts, shares)), strict=True))
    return Unions(parts.astype(np.int32), offsets, shares), listed


def stale_matrix(random, size):
    """The true distances, a copy whose stale entries are wrong, and the ages."""
    distances = random.integers(1, 400, (size, size)).astype(float)
    distances += distances.T
    ages = random.integers(3, size=size, dtype=np.int32)
    return distances, np.where(ages[:, None] >= ages, distances, 0.5), ages
