"""The NumPy backend's trees against scikit-learn's, in float64."""

import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.tree import DecisionTreeRegressor

from gpuclust import ExplainableClustering
from gpuclust.data import blobs
from scripts.bench.rows import Row, Size, Timed, shape, timed
from scripts.bench.verify import check_tree_cost

# How many times faster than CART each method is to be.
TARGETS = {
    "imm": 50,
    "emn": 50,
    "greedy": 7,
    "shallow": 7,
    "exkmc": 10,
    "bisect": 10,
    "search": 2,
}


def trees(size: Size) -> Iterator[Row]:
    X, k = blobs(size(200_000)), 20
    kmeans = timed(lambda: KMeans(k, random_state=0).fit(X))
    centers = kmeans.answer.cluster_centers_
    cart = timed(lambda: DecisionTreeRegressor(max_leaf_nodes=k).fit(X, X))
    costs = []
    for method, target in TARGETS.items():
        ours = timed_fit(X, method, centers)
        costs.append(ours.answer.cost_)
        if method == "search":
            np.testing.assert_array_less(costs[-1], min(costs[:-1]) * (1 + 1e-9))
        if method == "bisect":
            agreement = adjusted_rand_score(ours.answer.labels_, cart.answer.apply(X))
            np.testing.assert_allclose(agreement, 1, rtol=1e-4)  # CART rounds X to float32
        if method == "imm":
            _check_first_cut(ours.answer, X, centers)
        name = f"{method}, centres given, {shape(X)}"
        yield Row(name, ours.seconds, {"CART": cart.seconds}, target)

    def check_reference(fitted: Any) -> None:
        np.testing.assert_array_less(fitted.reference_cost_, 1.05 * kmeans.answer.inertia_)

    # Random cuts take next to no time, which leaves that of the centres.
    model = ExplainableClustering(k, method="random", random_state=0, backend="numpy")
    model.fit(X[:3000])
    ours = timed(lambda: model.fit(X), check_reference)
    yield Row(f"k-means and random cuts, {shape(X)}", ours.seconds, {"KMeans": kmeans.seconds}, 0.5)


def growth(size: Size) -> Iterator[Row]:
    """Ten times the rows may take 14 times as long, and 11 times the memory."""
    large = blobs(size(2_000_000))
    small = large[: size(200_000)]
    centers = KMeans(20, random_state=0).fit(small).cluster_centers_
    for method in TARGETS:
        before, after = (timed_fit(X, method, centers) for X in (small, large))
        few, many = _peak_bytes(before.answer, small), _peak_bytes(after.answer, large)
        yield Row(f"{method}, {shape(small)}", before.seconds, peak_bytes=few)
        yield Row(
            f"{method}, {shape(large)}",
            after.seconds,
            peak_bytes=many,
            most_seconds=14 * before.seconds,
            most_bytes=11 * few,
        )


def _peak_bytes(model: Any, X: np.ndarray) -> int:
    tracemalloc.start()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def wide(size: Size) -> Iterator[Row]:
    X = blobs(size(60_000), 3072, 10)
    kmeans = timed(lambda: KMeans(10, random_state=0).fit(X))
    for method in ("imm", "emn", "greedy", "shallow", "exkmc", "search", "random"):
        ours = timed_fit(X, method, kmeans.answer.cluster_centers_)
        yield Row(f"{method}, centres given, {shape(X)}", ours.seconds, {"KMeans": kmeans.seconds})


def timed_fit(X: np.ndarray, method: str, centers: np.ndarray) -> Timed:
    model = ExplainableClustering(method=method, centers=centers, random_state=0, backend="numpy")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X[:3000])  # compiles, or loads from the cache
        return timed(partial(model.fit, X), partial(check_tree_cost, X))


def _check_first_cut(fitted: Any, X: np.ndarray, centers: np.ndarray) -> None:
    own = centers[cdist(X, centers).argmin(axis=1)]
    feature, threshold = fitted.tree_.feature[0], fitted.tree_.threshold[0]
    mistakes = np.sum((X[:, feature] <= threshold) != (own[:, feature] <= threshold))
    np.testing.assert_equal(mistakes, min(map(_fewest_mistakes, X.T, own.T)))


def _fewest_mistakes(values: np.ndarray, centers: np.ndarray) -> int:
    cuts = np.concatenate([values, centers])
    cuts = cuts[(centers.min() <= cuts) & (cuts < centers.max())]
    low, high = np.sort(np.minimum(values, centers)), np.sort(np.maximum(values, centers))
    return int((low.searchsorted(cuts, "right") - high.searchsorted(cuts, "right")).min())
