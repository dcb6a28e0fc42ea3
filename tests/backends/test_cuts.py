"""The sorted cut scans, and the walk down a tree."""

import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends.layout import FlatTree, Nodes, SortedColumns, Terms
from tests.explainable.oracles import best_imm_cut, explanation_estimate, greedy_cuts


def test_sort_columns(device, dtype, random):
    tiny = np.finfo(dtype).smallest_subnormal
    awkward = random.choice([-0.0, 0.0, tiny, -tiny, 2 * tiny, 1], 301)
    X = np.c_[random.normal(size=(301, 33)), awkward].astype(dtype)
    centers = X[:7].astype(float) + (np.arange(7) % 2)[:, None] * 1e-12
    columns = device.sort_columns(device.asarray(X), device.asarray(centers))
    for values, items, ranks in zip(
        np.r_[X, centers].T, *map(device.to_host, columns), strict=True
    ):
        np.testing.assert_array_equal(np.sort(items), np.arange(308))
        np.testing.assert_array_equal(values[items], np.sort(values))
        np.testing.assert_array_equal(np.sign(np.diff(ranks)), np.sign(np.diff(values[items])))


class Level:
    """Four nodes: a large one, one with equal centres, a small one, and one with no rows."""

    def __init__(self, device, random, n, n_values, least):
        self.owners = [np.arange(7), np.arange(7, 9), np.arange(9, 11), np.arange(11, 14)]
        self.centers = random.integers(n_values, size=(14, 3)).astype(float)
        self.centers[8] = self.centers[7]
        self.labels = random.integers(11, size=n, dtype=np.int32)
        self.X = np.rint(self.centers[self.labels] + random.normal(size=(n, 3)) * n_values / 4)
        self.masses, self.values = random.integers(1, 4, n), np.r_[self.X, self.centers]
        counts = np.array(list(map(len, self.owners)))
        segments = np.repeat(np.arange(4), counts)[np.r_[self.labels, np.arange(14)]]
        ranks = np.array([np.unique(column, return_inverse=True)[1] for column in self.values.T])
        shuffle = random.random(n + 14)
        self.items = np.array([np.lexsort((shuffle, column, segments)) for column in ranks])
        parts = self.items, np.take_along_axis(ranks, self.items, 1)
        self.columns = SortedColumns(*(device.asarray(part, np.int32) for part in parts))
        offsets = np.r_[0, np.bincount(segments).cumsum()]
        self.nodes = Nodes(offsets, counts, np.array([least, 1, 1, 1]))

    def found(self, cuts, node):
        """The feature and the last value on the left."""
        feature, position = cuts.features[node], cuts.positions[node]
        if feature < 0:
            return None
        last_left, first_right = self.values[self.items[feature, position : position + 2], feature]
        assert first_right > last_left
        return feature, last_left


@pytest.mark.parametrize(("per_center", "least"), [(False, 1), (True, 1), (False, 3)])
@pytest.mark.parametrize("n_values", [4, 300])
def test_fewest_mistakes_in_every_segment(device, random, per_center, least, n_values):
    level = Level(device, random, 3001, n_values, least)
    X, labels, masses, centers = level.X, level.labels, level.masses, level.centers
    rows = np.arange(len(X), dtype=np.int32)
    balance = device.side_balance(*map(device.asarray, (X, rows, labels, masses, centers)))
    arrays = device.asarray(labels), device.asarray(masses), balance
    cuts = device.fewest_mistakes(level.columns, level.nodes, *arrays, per_center)
    for node, own in enumerate(level.owners):
        inside, fewest = np.isin(labels, own), level.nodes.least_centers[node]
        own_rows = labels[inside], masses[inside]
        expected = best_imm_cut(X[inside], centers, *own_rows, own, per_center, fewest)
        assert level.found(cuts, node) == expected


@pytest.mark.parametrize(("depth_factor", "least"), [(0, 1), (0.5, 1), (0, 3)])
@pytest.mark.parametrize("n_values", [4, 300])
def test_cheapest_cuts_in_every_segment(
    device, backend, monkeypatch, random, depth_factor, least, n_values
):
    if backend == "cuda":
        monkeypatch.setattr(sys.modules[device.cheapest_cuts.__module__], "ENTRIES_AT_ONCE", 5000)
    level = Level(device, random, 2001, n_values, least)
    values = ((level.X[:, None] - level.centers) ** 2).sum(axis=2) / 3
    scales, ceilings = np.array([4.0, 1, 2, 1]), np.array([n_values**2, 1e9, 1e9, 1e9])
    terms = Terms(*map(device.asarray, (values, level.masses.astype(float), scales, ceilings)))
    tested = random.integers(4, size=(4, 3), dtype=np.int8)
    cuts = device.cheapest_cuts(
        level.columns, level.nodes, terms, depth_factor, device.asarray(tested)
    )
    for node, own in enumerate(level.owners):
        inside = np.isin(level.labels, own)
        costs = values[inside][:, own] * (level.masses[inside, None] * scales[node])
        costs = np.minimum(costs, ceilings[node]).astype(int)
        options = []
        for feature, value, paid, left, own_left in greedy_cuts(
            level.X[inside], level.centers[own], costs, level.nodes.least_centers[node]
        ):
            on_path = int(tested[node, feature]) & 1, int(tested[node, feature]) >> 1
            size = explanation_estimate(left.sum(), len(left), own_left.sum(), len(own), on_path)
            options.append(
                (paid.sum() + depth_factor * costs.min(1).sum() * size, (feature, value))
            )
        score, expected = min(options, default=(np.inf, None))
        assert level.found(cuts, node) == expected
        assert cuts.scores[node] == pytest.approx(score, rel=1e-14)


@pytest.mark.parametrize(("n", "n_values", "least"), [(2001, 300, 1), (2001, 4, 1), (90, 300, 3)])
def test_least_radii_in_every_segment(device, random, n, n_values, least):
    level = Level(device, random, n, n_values, least)
    costs = cdist(level.X, level.centers)
    radii = device.to_host(device.least_radii(level.columns, level.nodes, device.asarray(costs)))
    for radius, own, fewest in zip(radii, level.owners, level.nodes.least_centers, strict=True):
        inside = np.isin(level.labels, own)
        cuts = greedy_cuts(level.X[inside], level.centers[own], costs[inside][:, own], fewest)
        assert radius == min((paid.max() for _, _, paid, *_ in cuts), default=np.inf)


@pytest.mark.parametrize("squares", [False, True])
@pytest.mark.parametrize(("n", "n_channels"), [(1, 2), (2101, 3), (70, 37)])
def test_best_split(device, dtype, random, squares, n, n_channels):
    X = random.integers(90, size=(n, 3)).astype(float)
    values = (np.sin(X / 20) @ random.normal(size=(3, n_channels)) + 9).astype(dtype)
    origin = values.mean(axis=0, dtype=float) * squares
    masses, ceiling = random.integers(1, 4, n), 2.0**61 if squares else 25_000.0
    arrays = values, masses.astype(float), np.array([1024.0]), np.array([ceiling])
    columns = device.sort_columns(device.asarray(X), device.xp.empty((0, 3)))
    terms = Terms(*map(device.asarray, arrays))
    cuts = device.best_split(
        columns, terms, device.asarray(origin), device.asarray(masses), squares
    )

    parts = np.minimum((values - origin) * (masses[:, None] * 1024.0), ceiling).astype(int)

    def cost(rows):
        sums = parts[rows].sum(axis=0)
        return -(sums**2).sum() / masses[rows].sum() if squares else sums.min()

    uncut = 0 if squares else cost(np.arange(n))
    options = [
        (cost(column <= value) + cost(column > value) - uncut, feature, (column <= value).sum() - 1)
        for feature, column in enumerate(X.T)
        for value in np.unique(column)[:-1]
    ]
    score, *cut = min(options, default=(np.inf, -1, -1))
    assert [cuts.features[0], cuts.positions[0]] == cut
    assert cuts.scores[0] == pytest.approx(score, rel=1e-13)


def test_partition_columns_is_stable(device, random):
    items = np.array([random.permutation(2503) for _ in range(3)], np.int32)
    ranks = random.integers(99, size=items.shape, dtype=np.int32)
    sides = random.integers(-1, 2, 2503, dtype=np.int8)
    columns = SortedColumns(device.asarray(items), device.asarray(ranks))
    counts = int((sides == 0).sum()), int((sides == 1).sum())
    found = device.partition_columns(columns, device.asarray(sides), *counts)
    for before, after in zip((items, ranks), found, strict=True):
        parts = [before[sides[items] == side].reshape(3, -1) for side in (0, 1)]
        np.testing.assert_array_equal(device.to_host(after), np.hstack(parts))


def test_route_and_cut_gaps_compare_in_float64(device, dtype, random):
    X = np.c_[random.choice([-1, 0.1, 0.3], 333), random.normal(size=333) - 3].astype(dtype)
    children = np.int32([[1, -1, 3, -1, -1], [2, -1, 4, -1, -1]])
    tree = np.int32([0, -1, 1, -1, -1]), np.array([0.1, 0, -3, 0, 0]), *children
    arguments = device.asarray(X), FlatTree(*map(device.asarray, tree))
    first, second = X.astype(float).T
    leaves = np.where(first <= 0.1, 1, np.where(second <= -3, 3, 4))
    np.testing.assert_array_equal(device.to_host(device.route(*arguments)), leaves)
    gaps = [first[leaves > 1].min(), np.inf, second[leaves == 4].min(), np.inf, np.inf]
    np.testing.assert_array_equal(device.to_host(device.cut_gaps(*arguments)), gaps)
