"""The scan for the cheapest cut."""

import warnings

import numpy as np
import pytest
from sklearn.cluster import KMeans

from gpuclust import ExplainableClustering
from gpuclust.backends import sizes
from gpuclust.backends.cpu.trees.cut_costs_ranked import RankedCostScan
from gpuclust.backends.layout import Terms
from gpuclust.data import blobs
from tests.backends.trees.levels import Level
from tests.explainable.oracles import explanation_estimate, greedy_cuts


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


@pytest.mark.engines
@pytest.mark.parametrize("method", ["imm", "greedy", "shallow"])
@pytest.mark.parametrize(("n", "d", "k"), [(420, 3, 110), (150, 37, 45)])
def test_many_centres_give_the_tree_of_the_sorted_scan(
    backend, monkeypatch, random, method, n, d, k
):
    """These take the ranking, a child's sums by subtraction, and tables past shared memory."""
    X = np.round(random.normal(size=(n, d)), 2)
    model = ExplainableClustering(method=method, centers=X[:k] + 0.1, backend=backend)
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(X).tree_.to_json()
        monkeypatch.setattr(sizes, "SMALL_ROWS", n)
        assert found == model.set_params(backend="numpy").fit(X).tree_.to_json()


def test_a_childs_costs_come_from_its_parents(monkeypatch):
    X, shares, tabulate = blobs(2400, 16, 150), [], RankedCostScan.tabulate

    def measuring(scan, *given, node=None):
        shares.append(len((node or scan.node).rows) / len(scan.node.rows))
        return tabulate(scan, *given, node=node)

    monkeypatch.setattr(RankedCostScan, "tabulate", measuring)
    model = ExplainableClustering(
        method="greedy", centers=KMeans(150, random_state=0).fit(X), backend="numpy"
    )
    with warnings.catch_warnings(action="ignore"):
        found = model.fit(X).tree_.to_json()
        monkeypatch.setattr("gpuclust.backends.cpu.trees.cut_costs.MOST_SWEPT", 150)
        assert found == model.fit(X).tree_.to_json()
    assert sum(share < 0.5 for share in shares) > 20  # These passes read only some of the rows.
