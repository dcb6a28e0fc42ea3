import sys

import pytest


@pytest.fixture(params=["roomy", "cramped"])
def room(request, monkeypatch):
    """Cramped, a scan takes one node, one feature and a few bins at a time."""
    if request.param == "cramped":
        monkeypatch.setattr("gpuclust.backends.cpu.trees.bin_scan.TABLE_ENTRIES", 0)
        monkeypatch.setattr("gpuclust.backends.cpu.trees.cut_costs.MOST_SWEPT", 0)
        if request.getfixturevalue("backend") == "cuda":
            columns = sys.modules[request.getfixturevalue("device").index_columns.__module__]
            monkeypatch.setattr(columns, "MOST_SCRATCH", 2000)
