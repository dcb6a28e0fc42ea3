import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import (
    N_NEIGHBORS,
    NeighborCache,
)
from tests.backends.linkage.rounds import EVERYONE, N


@pytest.fixture
def distances(random):
    X = random.normal(size=(N, 3))
    return cdist(X, X) + np.diag(np.full(N, np.inf))


@pytest.fixture
def near(distances, random):
    """True lists, in which most distances have been lowered to bounds."""
    neighbors = distances.argsort()[:, :N_NEIGHBORS].astype(np.int32)
    values, exact = np.sort(distances)[:, :N_NEIGHBORS], random.random(neighbors.shape) < 0.3
    values *= np.where(exact, 1, random.uniform(0.6, 1, values.shape))
    radius = np.sort(distances)[:, N_NEIGHBORS] * random.uniform(0.3, 1, N)
    return NeighborCache(neighbors, values, exact.astype(np.int8), radius, EVERYONE, np.zeros(N))
