import numpy as np
import pytest

from gpuclust.backends import sizes
from gpuclust.hierarchical.clusters import blocks, members, shared


@pytest.fixture(autouse=True)
def _every_search_is_shared(monkeypatch):
    monkeypatch.setattr(sizes, "SMALL_ROWS", 0)
    monkeypatch.setattr(shared, "LEAST_SHARED_WORK", 0)


@pytest.fixture
def no_matrix(monkeypatch):
    """Keeps the searches of members going to the end, where small input would soon leave them."""
    for module in blocks, members:
        monkeypatch.setattr(module, "MATRIX_ENTRY_COST", np.inf)
