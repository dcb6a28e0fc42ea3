"""The scan for the cut with the fewest mistakes."""

import numpy as np
import pytest

from gpuclust.backends import get_backend
from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.layout import OpenNodes
from tests.backends.trees.levels import Level
from tests.explainable.oracles import best_imm_cut


@pytest.mark.parametrize("n", [517, 8200])  # with many rows, a CPU sums by bin
def test_side_balance(device, dtype, random, n):
    X, centers = random.integers(5, size=(n, 35)).astype(dtype), np.full((4, 35), 2.0)
    labels, whole_weights = (
        random.integers(3, size=n, dtype=np.int32),
        random.integers(1, 2**50, n),
    )
    rows = random.permutation(n)[:300].astype(np.int32)
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    found = device.side_balance(columns, *map(device.asarray, (rows, labels, whole_weights)))
    expected = np.zeros((4, 35), np.int64)
    np.add.at(expected, labels[rows], np.sign(X[rows] - 2).astype(int) * whole_weights[rows, None])
    np.testing.assert_array_equal(device.to_host(found)[..., 0], expected.T)


@pytest.mark.parametrize(("per_center", "least"), [(False, 1), (True, 1), (False, 3)])
@pytest.mark.parametrize(("n_values", "rows_per_sum"), [(4, 0), (4, 8), (300, 0), (300, 8)])
def test_fewest_mistakes_in_every_segment(
    device, room, monkeypatch, random, per_center, least, n_values, rows_per_sum
):
    monkeypatch.setattr("gpuclust.backends.binned.edges.ROWS_PER_SUM", rows_per_sum)
    level = Level(device, random, 3001, n_values, least)
    X, labels, whole_weights, centers = (
        level.X,
        level.labels,
        level.whole_weights,
        level.centers,
    )
    rows = np.arange(len(X), dtype=np.int32)
    balance = device.side_balance(
        level.columns, *map(device.asarray, (rows, labels, whole_weights))
    )
    arrays = device.asarray(labels), device.asarray(whole_weights), balance
    cuts = device.fewest_mistakes(level.columns, level.nodes, *arrays, per_center)
    for node, own in enumerate(level.owners):
        inside, fewest = np.isin(labels, own), level.nodes.least_centers[node]
        own_rows = labels[inside], whole_weights[inside]
        expected = best_imm_cut(X[inside], centers, *own_rows, own, per_center, fewest)
        assert level.found(cuts, node) == expected


def test_bins_past_shared_memory(cupy, random):
    X, device = random.normal(size=(300, 2)), get_backend("cuda")
    centers, labels = random.normal(size=(1300, 2)), np.arange(300, dtype=np.int32)
    root, found = OpenNodes(np.array([0, 1600]), np.array([1300]), np.array([400])), []
    for own in (device, SmallBackend()):
        columns = own.index_columns(own.asarray(X), own.asarray(centers))
        rows = own.asarray(labels), own.equal_weights(3, 300)
        balance = own.side_balance(columns, rows[0], *rows)
        found.append(np.concatenate(own.fewest_mistakes(columns, root, *rows, balance, False)))
    np.testing.assert_array_equal(*found)
