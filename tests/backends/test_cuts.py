"""The cut scans, and the walk down a tree."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpuclust.backends import get_backend
from gpuclust.backends.layout import Cuts, FlatTree, OpenNodes, SplitCriterion, Terms
from tests.explainable.oracles import best_imm_cut, explanation_estimate, greedy_cuts


def split(device, columns, offsets, features, thresholds, kept, labels=()):
    cuts = Cuts(np.array(features), np.array(thresholds, float), np.zeros(len(features)))
    labels = device.asarray(np.array(labels, np.int32))
    return device.split_columns(columns, np.array(offsets), cuts, np.array(kept), labels)


def assert_encodes(dtype, random, k):
    device, X = get_backend("cuda"), np.rint(random.normal(size=(301, 34)) * 30).astype(dtype)
    centers = np.resize(X, (k, 34)).astype(float) + (np.arange(k) % 2)[:, None] * 1e-12
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    codes = device.to_host(columns.codes)
    for values, edges, found in zip(np.r_[X, centers].T, columns.edges, codes.T, strict=True):
        np.testing.assert_array_equal(found, edges.searchsorted(values, "right") - 1)


@pytest.mark.parametrize("k", [0, 7, 2100])
def test_cuda_codes_are_the_bins_of_the_values(cupy, dtype, random, k):
    assert_encodes(dtype, random, k)


def test_columns_tell_the_closest_values_apart(device, dtype, random):
    tiny = float(np.finfo(np.float32).smallest_subnormal)
    awkward = random.choice([-0.0, 0.0, tiny, -tiny, 2 * tiny, 1], 301)
    X = np.c_[random.normal(size=(301, 33)), awkward].astype(dtype)
    columns = device.index_columns(device.asarray(X), device.xp.empty((0, 34)))
    ones = device.asarray(np.ones(301, int))
    for feature, threshold in [(33, 0), (33, tiny), (33, -tiny), (32, X[5, 32]), (7, X[-1, 7])]:
        left = X[:, feature] <= threshold
        arrays = np.where(left, -1.0, 1.0)[:, None], np.ones(301), np.ones(1), np.full(1, 9.0)
        terms, origin = Terms(*map(device.asarray, arrays)), device.xp.zeros(1)
        cuts = device.best_split(columns, terms, origin, ones, SplitCriterion.LEFT_SUM, (1, 1))
        assert np.concatenate(cuts).tolist() == [feature, threshold, -left.sum()]
        parts = split(device, columns, [0, 301], [feature], [threshold], [[True, False]])
        assert sorted(device.to_host(parts.columns.members)) == np.flatnonzero(left).tolist()


def test_split_columns(device, dtype, random):
    X, centers = random.normal(size=(2503, 3)).astype(dtype), random.normal(size=(30, 3))
    labels = cdist(X, centers).argmin(axis=1)
    values, owners = np.r_[X, centers], centers[np.r_[labels, :30]]
    columns = device.index_columns(device.asarray(X), device.asarray(centers))
    segments = [np.arange(2533)]
    for features, kept in [([1], [[1, 1]]), ([0, 2], [[1, 1], [0, 1]]), ([2, -1, 1], np.eye(3, 2))]:
        kept = np.array(kept, bool) & (np.array(features) >= 0)[:, None]
        thresholds = [values[own[-1], at] for own, at in zip(segments, features, strict=True)]
        offsets = np.cumsum([0, *map(len, segments)])
        columns, sizes, parted = split(device, columns, offsets, features, thresholds, kept, labels)
        children, lost = [[], []], []
        for node in np.flatnonzero(np.array(features) >= 0):
            own = segments[node]
            right, home = (
                each[own, features[node]] > thresholds[node] for each in (values, owners)
            )
            lost += own[right != home].tolist()
            for side in np.flatnonzero(kept[node]):
                children[side].append(own[(right == side) & (home == side)])
        segments = children[0] + children[1]
        assert sizes.T[kept.T].tolist() == list(map(len, segments))
        assert sorted(device.to_host(parted)) == sorted(lost)
        found = np.split(device.to_host(columns.members), sizes.T[kept.T].cumsum()[:-1])
        assert [sorted(own) for own in found] == [own.tolist() for own in segments]


class Level:
    """Four nodes: a large one, one with equal centres, a small one, and one with no rows.

    The last feature is the node's number, by which they are parted.
    """

    def __init__(self, device, random, n, n_values, least):
        self.owners = [np.arange(7), np.arange(7, 9), np.arange(9, 11), np.arange(11, 14)]
        counts = np.array(list(map(len, self.owners)))
        self.centers = np.c_[
            random.integers(n_values, size=(14, 3)), np.repeat(np.r_[:4.0], counts)
        ]
        self.centers[8] = self.centers[7]
        self.labels = random.integers(11, size=n, dtype=np.int32)
        self.X, self.whole_weights = self.centers[self.labels], random.integers(1, 4, n)
        self.X[:, :3] += np.rint(random.normal(size=(n, 3)) * n_values / 4)
        columns, offsets = (
            device.index_columns(*map(device.asarray, (self.X, self.centers))),
            [0, n + 14],
        )
        for thresholds in ([1], [0, 2]):
            kept = np.ones((len(thresholds), 2), bool)
            columns, sizes, _ = split(device, columns, offsets, [3] * len(kept), thresholds, kept)
            offsets = np.r_[0, sizes.T.cumsum()]
        order = [0, 2, 1, 3]
        self.columns, self.owners = columns, [self.owners[node] for node in order]
        self.nodes = OpenNodes(offsets, counts[order], np.array([least, 1, 1, 1]))

    @staticmethod
    def found(cuts, node):
        return None if cuts.features[node] < 0 else (cuts.features[node], cuts.thresholds[node])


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


@pytest.mark.parametrize(("depth_factor", "least"), [(0, 1), (0.5, 1), (0, 3)])
@pytest.mark.parametrize("n_values", [4, 300])
def test_cheapest_cuts_in_every_segment(device, room, random, depth_factor, least, n_values):
    level = Level(device, random, 2001, n_values, least)
    values = ((level.X[:, None] - level.centers) ** 2).sum(axis=2) / 3
    scales, ceilings = np.array([4.0, 1, 2, 1]), np.array([n_values**2, 1e9, 1e9, 1e9])
    terms = Terms(
        *map(device.asarray, (values, level.whole_weights.astype(float), scales, ceilings))
    )
    tested = random.integers(4, size=(4, 4), dtype=np.int8)
    cuts = device.cheapest_cuts(
        level.columns,
        level.nodes,
        terms,
        device.rank_centers(terms.values),
        depth_factor,
        device.asarray(tested),
    )
    for node, own in enumerate(level.owners):
        inside = np.isin(level.labels, own)
        costs = values[inside][:, own] * (level.whole_weights[inside, None] * scales[node])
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
def test_least_radii_in_every_segment(device, room, random, n, n_values, least):
    level = Level(device, random, n, n_values, least)
    costs = cdist(level.X, level.centers)
    radii = device.to_host(device.least_radii(level.columns, level.nodes, device.asarray(costs)))
    for radius, own, fewest in zip(radii, level.owners, level.nodes.least_centers, strict=True):
        inside = np.isin(level.labels, own)
        cuts = greedy_cuts(level.X[inside], level.centers[own], costs[inside][:, own], fewest)
        assert radius == min((paid.max() for _, _, paid, *_ in cuts), default=np.inf)


@pytest.mark.parametrize("criterion", SplitCriterion)
@pytest.mark.parametrize(("n", "n_channels"), [(1, 2), (2101, 3), (70, 37), (40, 201)])
@pytest.mark.parametrize(("n_values", "least"), [(90, (1, 1)), (900, (1, 1)), (900, (0.7, 0.2))])
def test_best_split(device, dtype, random, criterion, n, n_channels, n_values, least):
    X = random.integers(n_values, size=(n, 3)).astype(float)
    squares, n_channels = (
        criterion == SplitCriterion.SQUARED_SUMS,
        1 if criterion == SplitCriterion.LEFT_SUM else n_channels,
    )
    values = np.sin(X * 4.5 / n_values) @ random.normal(size=(3, n_channels)) + 9
    values = (values + random.normal(size=values.shape)).astype(dtype)
    origin = values.mean(axis=0, dtype=float) * (criterion != SplitCriterion.BEST_CHANNEL)
    whole_weights, ceiling = random.integers(1, 4, n), 2.0**61 if squares else 25_000.0
    least = tuple(max(int(share % 1 * whole_weights.sum()), 1) for share in least)
    arrays = values, whole_weights.astype(float), np.array([1024.0]), np.array([ceiling])
    columns = device.index_columns(device.asarray(X), device.xp.empty((0, 3)))
    terms = Terms(*map(device.asarray, arrays))
    cuts = device.best_split(
        columns, terms, *map(device.asarray, (origin, whole_weights)), criterion, least
    )

    parts = np.minimum((values - origin) * (whole_weights[:, None] * 1024.0), ceiling).astype(int)

    def cost(rows):
        sums = parts[rows].sum(axis=0)
        return -(sums**2).sum() / whole_weights[rows].sum() if squares else sums.min()

    def score(left):
        uncut = 0 if squares else cost(np.arange(n))
        return (
            cost(left) if criterion == SplitCriterion.LEFT_SUM else cost(left) + cost(~left) - uncut
        )

    options = [
        (score(column <= value), feature, value)
        for feature, column in enumerate(X.T)
        for value in np.unique(column)
        if whole_weights[column <= value].sum() >= least[0]
        and whole_weights[column > value].sum() >= least[1]
    ]
    best, *cut = min(options, default=(np.inf, -1, 0))
    assert [cuts.features[0], cuts.thresholds[0]] == cut
    assert cuts.scores[0] == pytest.approx(best, rel=1e-13)


def test_route_and_cut_intervals_compare_in_float64(device, dtype, random):
    X = np.c_[random.choice([-1, 0.1, 0.3], 333), random.normal(size=333) - 3].astype(dtype)
    children = np.int32([[1, -1, 3, -1, -1], [2, -1, 4, -1, -1]])
    tree = np.int32([0, -1, 1, -1, -1]), np.array([0.1, 0, -3, 0, 0]), *children
    arguments = device.asarray(X), FlatTree(*map(device.asarray, tree))
    first, second = X.astype(float).T
    leaves = np.where(first <= 0.1, 1, np.where(second <= -3, 3, 4))
    np.testing.assert_array_equal(device.to_host(device.route(*arguments)), leaves)
    intervals = [first[leaves > 1].min(), np.inf, second[leaves == 4].min(), np.inf, np.inf]
    for found, expected in zip(device.cut_intervals(*arguments), (leaves, intervals), strict=True):
        np.testing.assert_array_equal(device.to_host(found), expected)
