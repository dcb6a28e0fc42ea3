"""A user's distance between two clusters as the linkage."""

import pickle

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from gpuclust import AgglomerativeClustering, ClusterDistance, cut, linkage
from tests.oracles import assert_same_tree


def mean_distance(a, b, sample_weight=(None, None)):
    by_row = np.average(cdist(a, b), axis=1, weights=sample_weight[1])
    return np.average(by_row, weights=sample_weight[0])


DEFINITIONS = {
    "single": lambda a, b: cdist(a, b).min(),
    "complete": lambda a, b: cdist(a, b).max(),
    "average": mean_distance,
    # Its heights can fall from one merge to the next.
    "centroid": lambda a, b: np.linalg.norm(a.mean(axis=0) - b.mean(axis=0)),
}


@pytest.mark.parametrize("method", DEFINITIONS)
def test_a_definition_gives_scipys_tree(random, method):
    X = random.normal(size=(40, 3))
    assert_same_tree(linkage(X, ClusterDistance(DEFINITIONS[method])), hierarchy.linkage(X, method))


def test_each_side_gets_its_weights(random):
    X, weights = random.normal(size=(30, 2)), random.uniform(1, 9, 30)
    Z = linkage(X, ClusterDistance(mean_distance), sample_weight=weights)
    assert_same_tree(Z, linkage(X, "average", sample_weight=weights))


def test_rows_come_in_order_and_the_earlier_cluster_first(random):
    X, calls = np.column_stack([np.arange(12), random.normal(size=12)]), []

    def recorded(a, b):
        calls.append((a[:, 0].tolist(), b[:, 0].tolist()))
        return abs(a[:, 1].mean() - b[:, 1].mean())

    linkage(X, ClusterDistance(recorded))
    assert all(a == sorted(a) and b == sorted(b) and a[0] < b[0] for a, b in calls)
    assert len(set(map(str, calls))) == len(calls) >= 12 * 11 // 2


def test_the_estimator_takes_it_and_pickles(random):
    X = random.normal(size=(30, 2))
    model = AgglomerativeClustering(3, linkage=ClusterDistance(mean_distance)).fit(X)
    np.testing.assert_array_equal(model.labels_, cut(hierarchy.linkage(X, "average"), 3))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


def test_stop_at():
    Z = linkage([[0], [1], [5], [7]], ClusterDistance(mean_distance), stop_at=3)
    assert Z[:, 2].tolist() == [1, 2, np.inf]


def test_mistakes_are_named():
    X = [[0], [1], [5]]
    with pytest.raises(TypeError, match=r"pass gpuclust\.ClusterDistance"):
        linkage(X, mean_distance)
    with pytest.raises(ValueError, match="takes a function"):
        ClusterDistance("hausdorff")
    with pytest.raises(ValueError, match=r"must return a number.*for rows \[0\] and \[1\]"):
        linkage(X, ClusterDistance(cdist))
    with pytest.raises(ValueError, match="needs points"):
        linkage([1.0, 2.0, 3.0], ClusterDistance(mean_distance))
