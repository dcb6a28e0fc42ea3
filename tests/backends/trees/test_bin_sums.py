"""A chunk's sums by bin, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust.backends.binned.edges import choose_edges
from gpuclust.backends.layout import SplitCriterion, Terms

pytestmark = pytest.mark.engines
FEATURES = range(1, 3)


@pytest.fixture
def rows(device, random):
    class Rows:
        X = random.integers(0, 200, (150, 3)).astype(float)
        centers = np.array([[9.0, 20, 50], [80, 20, 150], [150, 170, 100], [30, 90.5, 10]])
        weights, labels = random.integers(1, 5, 150), random.integers(0, 4, 150, np.int32)
        costs = np.abs(X[:, None] - centers).sum(axis=2) * 2
        # The edges come from other rows, as those of another chunk would.
        edges = choose_edges(np, np.asarray, X[::-1] / 1.1, np.arange(150), centers)
        columns = device.bin_columns(device.asarray(X), device.asarray(centers), edges)
        terms = Terms(*map(device.asarray, (costs, weights * 1.0, [1.0], [1e15])))

    return Rows


def assert_costs(rows, table, cost_of):
    for sums, feature in zip(table, FEATURES, strict=True):
        found = sums[:, :2].sum(axis=1).cumsum()
        for code, end in enumerate(rows.edges[feature, 1:]):
            center_sides = rows.centers[:, feature] < end
            if center_sides.any() and not center_sides.all():
                is_apart = (rows.X[:, feature] < end)[:, None] != center_sides
                assert found[code] == rows.weights @ cost_of(is_apart)


def test_mistake_sums(device, rows):
    by_row = device.asarray(rows.labels), device.asarray(rows.weights)
    balance = device.side_balance(rows.columns, device.row_numbers(by_row[0]), *by_row)
    table = device.mistake_sums(rows.columns, 4, FEATURES, *by_row, balance)
    assert_costs(rows, table, lambda is_apart: is_apart[np.arange(150), rows.labels])


def test_cost_sums(device, rows):
    ranking = device.rank_centers(rows.terms.values)
    table, uncut = device.cost_sums(rows.columns, 4, FEATURES, rows.terms, ranking)
    assert_costs(rows, table, lambda is_apart: np.where(is_apart, np.inf, rows.costs).min(axis=1))
    assert uncut == rows.weights @ rows.costs.min(axis=1)
    assert_array_equal(table[..., 2].sum(axis=1), 150)


def test_channel_sums(device, rows):
    given = rows.terms, device.xp.zeros(4), device.asarray(rows.weights)
    columns = rows.columns.segment(0, 150)
    table = device.channel_sums(columns, FEATURES, *given, SplitCriterion.BEST_CHANNEL, 1)
    vectors = np.c_[rows.costs, np.ones(150), rows.costs.min(axis=1)] * rows.weights[:, None]
    for sums, feature in zip(table, FEATURES, strict=True):
        codes = rows.edges[feature].searchsorted(rows.X[:, feature], side="right") - 1
        assert_array_equal(sums, np.eye(len(sums))[codes].T @ vectors)


def test_rows_in_bins(device, rows):
    is_chosen = np.arange(rows.edges.shape[1]) % 2 == 1
    found, values = device.rows_in_bins(rows.columns, 4, 2, is_chosen)
    codes = rows.edges[2].searchsorted(rows.X[:, 2], side="right") - 1
    assert_array_equal(device.to_host(found), np.flatnonzero(is_chosen[codes]))
    assert_array_equal(values, rows.X[is_chosen[codes], 2])
