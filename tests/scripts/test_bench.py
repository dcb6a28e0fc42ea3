"""The benchmarks' checks can fail."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

import gpuclust
from gpuclust.data import blobs
from scripts.bench.rows import Row, timed
from scripts.bench.verify import check_last_merge, check_sampled_merges

METHODS = ["single", "ward", "average", "complete"]


@pytest.mark.parametrize("method", METHODS)
def test_sampled_merges_accept_only_the_right_tree(method):
    X = blobs(300, 3)
    Z = linkage(X, method)
    check_sampled_merges(Z, X, method)
    with pytest.raises(AssertionError, match="apart"):
        check_sampled_merges(Z * [1, 1, 1 + 1e-7, 1], X, method)
    for other in set(METHODS) - {method}:
        with pytest.raises(AssertionError, match="wrong answer"):
            check_sampled_merges(Z, X, other)


def test_a_merge_of_true_height_must_also_be_a_closest_pair():
    Z = np.array([[0, 2, 3, 2], [1, 3, 3, 3.0]])
    with pytest.raises(AssertionError, match=r"only 1\.0 away"):
        check_sampled_merges(Z, np.array([[0.0], [1], [3]]), "complete")


@pytest.mark.parametrize("method", ["minimax", "medoid", "geometric_median", "enclosing_ball"])
def test_the_last_merge_must_have_its_true_height(method):
    X = blobs(200, 3, 4)
    Z = gpuclust.linkage(X, method)
    check_last_merge(Z, X, method)
    with pytest.raises(AssertionError, match="the root is at"):
        check_last_merge(Z * [1, 1, 1.001, 1], X, method)


def test_a_wrong_answer_gets_no_time():
    with pytest.raises(AssertionError):
        timed(lambda: 1, lambda answer: np.testing.assert_equal(answer, 2))


def test_a_target_counts_the_fastest_peer():
    assert "MISSED" in str(Row("ward", 1.0, {"slow": 20.0, "fast": 3.0}, least_speedup=4))
    assert Row("ward", 1.0, {"fast": 5.0}, least_speedup=4).met
    assert not Row("ward", 1.0, {"fast": 5.0}, 4, peak_bytes=2, most_bytes=1).met


def test_sampled_merges_accept_equal_rows():
    X = blobs(10)[np.arange(3000) % 10]
    check_sampled_merges(linkage(X, "ward"), X, "ward")
