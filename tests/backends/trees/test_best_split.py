"""The scan for the best cut of one leaf."""

import numpy as np
import pytest

from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.layout import SplitCriterion, Terms


@pytest.mark.parametrize("criterion", SplitCriterion)
@pytest.mark.parametrize(
    ("n", "n_channels", "n_values", "least"),
    [
        (1, 2, 90, (1, 1)),
        (2101, 3, 90, (1, 1)),
        (2101, 3, 900, (1, 1)),
        (2101, 3, 900, (0.7, 0.2)),
        (70, 37, 90, (1, 1)),
        (70, 37, 900, (0.7, 0.2)),
        (40, 201, 90, (1, 1)),
        (40, 201, 900, (0.7, 0.2)),
    ],
)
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
        sums = rows @ parts
        return -(sums**2).sum() / whole_weights[rows].sum() if squares else sums.min()

    uncut = 0 if squares else cost(np.ones(n, bool))

    def score(left):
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


@pytest.mark.engines
@pytest.mark.parametrize("criterion", SplitCriterion)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_split_is_that_of_the_sorted_scan(device, room, dtype, random, criterion, is_weighted):
    """The test above holds small input's sorted scan to the definition."""
    X = np.c_[random.normal(size=(1500, 4)), random.integers(3, size=1500)].astype(dtype)
    X[::2, 1] = 0
    values = X[:, 1:2].copy() if criterion == SplitCriterion.LEFT_SUM else np.sin(X)
    found = []
    for own in (device, SmallBackend()):
        whole = own.asarray(np.arange(1500) % 3 + 1) if is_weighted else own.equal_weights(2, 1500)
        limits = own.asarray([2.0**40]), own.asarray([2.0**61])
        terms = Terms(own.asarray(values), whole.astype(float), *limits)
        columns = own.index_columns(own.asarray(X), own.xp.empty((0, 5)))
        origin = own.xp.zeros(values.shape[1])
        found.append(
            np.concatenate(own.best_split(columns, terms, origin, whole, criterion, (9, 9)))
        )
    np.testing.assert_allclose(*found, rtol=1e-13)
