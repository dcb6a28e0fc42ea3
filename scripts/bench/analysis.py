"""The linkages that merge one pair at a time, and the measures, on the NumPy backend."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.metrics import silhouette_score

import gpuclust
from gpuclust import metrics
from gpuclust.data import blobs
from scripts.bench.linkages import against_peers, peers_for, timed_linkage
from scripts.bench.products import embedding_like
from scripts.bench.rows import Row, Size, shape, timed
from scripts.bench.verify import check_last_merge


def one_by_one(size: Size) -> Iterator[Row]:
    X = blobs(size(20_000))
    for method in ("centroid", "median"):
        yield against_peers(X, method, "euclidean", 1)
    X = blobs(size(5_000))
    # No peer has these.
    nearest_peer = {
        "fastcluster's centroid": timed(peers_for(X, "centroid")["fastcluster"]).seconds
    }
    for method in ("minimax", "medoid", "geometric_median", "enclosing_ball"):
        ours = timed_linkage(X, method, check=partial(check_last_merge, X=X, method=method))
        yield Row(f"{method}, {shape(X)}", ours.seconds, nearest_peer, most_seconds=30)


def measures(size: Size) -> Iterator[Row]:
    X = blobs(size(20_000))
    for method in ("ward", "single"):
        Z = gpuclust.linkage(X, method, backend="numpy")
        labels = gpuclust.cut(Z, 20)
        metrics.criteria(X[:3000], labels[:3000], backend="numpy")  # compiles
        peer = timed(partial(silhouette_score, X, labels))
        once = timed(
            partial(metrics.criteria, X, labels, backend="numpy"),
            partial(_check_criteria, X, labels),
        )
        yield Row(
            f"criteria, {method}, {shape(X)}", once.seconds, {"silhouette_score": peer.seconds}, 1
        )
        levels = timed(
            partial(metrics.profile, X, Z, backend="numpy"), partial(_check_profile, once.answer)
        )
        yield Row(
            f"profile, {method}, {shape(X)}", levels.seconds, {"criteria": once.seconds}, 1 / 4
        )

    X = embedding_like(size(3_000)).astype(np.float64)
    for k in (3, 20):
        labels = gpuclust.cut(gpuclust.linkage(X, "ward", backend="numpy"), k)
        work = partial(metrics.criteria, X, labels, backend="numpy")
        ours = timed(work, partial(_check_criteria, X, labels))
        peers = {"silhouette_score": timed(partial(silhouette_score, X, labels)).seconds}
        yield Row(f"criteria, k = {k}, unit vectors, {shape(X)}", ours.seconds, peers, 1)

    X = blobs(size(200_000), 3)
    single = timed_linkage(X, "single")
    for objective in ("min", "mst"):
        model = gpuclust.MinSizeSpacing(10, len(X) // 15, objective=objective, backend="numpy")
        model.fit(X)  # compiles
        ours = timed(partial(model.fit, X), partial(_check_spacing, single.answer))
        name = f"MinSizeSpacing, {objective}, {shape(X)}"
        yield Row(name, ours.seconds, {"single linkage": single.seconds})


def _check_criteria(X: np.ndarray, labels: np.ndarray, found: dict[str, float]) -> None:
    within = np.concatenate([pdist(X[labels == label]) for label in np.unique(labels)])
    expected = within.max(), within.sum()
    np.testing.assert_allclose([found["max_diam"], found["sum_pairwise"]], expected, rtol=1e-9)


def _check_profile(at_20: dict[str, float], found: Any) -> None:
    np.testing.assert_allclose(found.loc[20, list(at_20)], list(at_20.values()), rtol=1e-9)


def _check_spacing(Z: np.ndarray, model: Any) -> None:
    """Its clusters are large enough, and no pair nearer than its spacing is parted."""
    np.testing.assert_array_less(model.guaranteed_size_ - 1, np.bincount(model.labels_))
    close = hierarchy.fcluster(Z, model.min_spacing_ * (1 - 1e-9), "distance")
    np.testing.assert_equal(len(np.unique(close * model.n_clusters + model.labels_)), close.max())
