"""The CUDA backend, whole calls, in float32."""

import importlib.util
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

import gpuclust
from gpuclust.backends import get_backend
from gpuclust.data import blobs
from scripts.bench.products import embedding_like, multiply_all_pairs, normal
from scripts.bench.rows import Row, Size, Timed, shape, timed
from scripts.bench.verify import check_sampled_merges, check_tree_cost

METHODS = "single", "ward", "average", "complete"
# The method, the metric, the points, and the most seconds on an H100.
TARGETS = [
    ("single", "euclidean", 1_000_000, 1),
    ("ward", "euclidean", 1_000_000, 2),
    ("average", "euclidean", 100_000, 0.5),
    ("complete", "euclidean", 100_000, 0.5),
]
LONG_TARGETS = [
    ("average", "cosine", 1_000_000, 10),
    ("average", "euclidean", 1_000_000, 20),
    ("complete", "euclidean", 1_000_000, 20),
]
PRODUCT_BLOCK = 16_384  # smaller blocks would time the launches, and not the arithmetic
# The most seconds for 10,000,000 rows that are on the device, with 64 centres given.
TREE_TARGETS = {
    "imm": 0.15,
    "greedy": 1.5,
    "shallow": 1.5,
    "exkmc": 1.5,
    "bisect": 1.5,
    "search": 5,
}
CUML_POINTS = 40_000  # it counts the n x n pairs in an int, which overflows past 46,340
TRIAL_POINTS = 20_000  # enough to take the paths of a large fit, and so to compile them


def gpu(size: Size) -> Iterator[Row]:
    """The rows with targets come first, so that a run that is cut short has them."""
    for method in METHODS:
        gpuclust.linkage(normal(size(TRIAL_POINTS)), method, backend="cuda")
    gpuclust.linkage(normal(size(TRIAL_POINTS)), "average", "cosine", backend="cuda")
    yield from _large_linkages(TARGETS, size)
    yield from _large_trees(size(10_000_000), min(64, size(10_000_000) // 100 + 1))
    yield from _large_linkages(LONG_TARGETS, size)
    yield _tree_row(size(1_000_000))
    for method in METHODS:
        yield _plain_cupy_row(normal(size(5_000)), method)
    # Last, because it replaces CuPy's allocator, and a fault in it can leave the device unusable.
    if importlib.util.find_spec("cuml"):
        yield _cuml_row(normal(size(CUML_POINTS)))


def _ours(X: np.ndarray, method: str, metric: str = "euclidean") -> Timed:
    check = partial(check_sampled_merges, X=X, method=method, metric=metric)
    return timed(partial(gpuclust.linkage, X, method, metric, backend="cuda"), check)


def _large_linkages(targets: list[tuple[str, str, int, Any]], size: Size) -> Iterator[Row]:
    for method, metric, n, seconds in targets:
        if metric == "cosine":
            X, name = embedding_like(size(n)), f"{method}, cosine, embedding-like"
        else:
            X, name = normal(size(n)), method
        ours, product = _ours(X, method, metric).seconds, _product_seconds(X)
        yield Row(f"{name}, {shape(X)}", ours, most_seconds=seconds, product_seconds=product)


def _product_seconds(X: np.ndarray) -> float | None:
    device = get_backend("cuda")

    def multiply(points: Any) -> None:
        multiply_all_pairs(points, device.xp, min(PRODUCT_BLOCK, len(points)))
        device.synchronize()

    resident = device.asarray(X)
    try:
        multiply(resident[:PRODUCT_BLOCK])  # starts cuBLAS
    except (ImportError, RuntimeError):  # A row is worth having without cuBLAS.
        return None
    return timed(partial(multiply, resident)).seconds


def _tree_row(n: int) -> Row:
    X = blobs(n, 32, dtype="float32")
    on_host, on_device = (
        gpuclust.ExplainableClustering(20, method="imm", centers=X[:20], backend=backend)
        for backend in ("numpy", "cuda")
    )
    on_host.fit(X[:TRIAL_POINTS])
    on_device.fit(X[:TRIAL_POINTS])
    peer = timed(lambda: on_host.fit(X).labels_)
    ours = timed(lambda: on_device.fit(X).labels_, partial(np.testing.assert_equal, peer.answer))
    return Row(f"IMM, centres given, {n:,} x 32", ours.seconds, {"numpy backend": peer.seconds})


def _large_trees(n: int, k: int) -> Iterator[Row]:
    X, device = blobs(n, 32, k, "float32"), get_backend("cuda")
    trial, resident = X[:TRIAL_POINTS], device.asarray(X)
    centers = KMeans(k, random_state=0).fit(trial).cluster_centers_
    for method, seconds in TREE_TARGETS.items():
        on_host, model = (
            gpuclust.ExplainableClustering(k, method=method, centers=centers, backend=backend)
            for backend in ("numpy", "cuda")
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            np.testing.assert_allclose(model.fit(trial).cost_, on_host.fit(trial).cost_, rtol=1e-5)
            ours = timed(partial(model.fit, resident), partial(check_tree_cost, X))
        yield Row(f"{method}, on the device, {n:,} x 32", ours.seconds, most_seconds=seconds)


def _against_peer(
    X: np.ndarray, method: str, peer: str, work: Callable[[np.ndarray], np.ndarray]
) -> tuple[Row, np.ndarray, np.ndarray | None]:
    """The row, and both answers. A peer that fails has none, and the row's name says why."""
    import cupy

    name, ours = f"{method}, {shape(X)}", _ours(X, method)
    cupy.get_default_memory_pool().free_all_blocks()  # which cuML could not reclaim
    try:
        work(X[:100])
        theirs = timed(partial(work, X))
    except Exception as error:  # a peer's errors are of any class
        reason = str(error).strip().partition("\n")[0]
        name += f" ({peer} failed: {type(error).__name__}: {reason})"
        return Row(name, ours.seconds), ours.answer, None
    return Row(name, ours.seconds, {peer: theirs.seconds}), ours.answer, theirs.answer


def _plain_cupy_row(X: np.ndarray, method: str) -> Row:
    work = partial(plain_cupy_heights, method=method)
    row, Z, heights = _against_peer(X, method, "plain CuPy", work)
    if heights is not None:
        # Float32 may settle a near tie the other way, which moves later heights a little.
        np.testing.assert_allclose(Z[:, 2].sum(), heights.sum(), rtol=1e-3)
    return row


def _cuml_row(X: np.ndarray) -> Row:
    return _against_peer(X, "single", "cuML", _cuml_labels)[0]


def _cuml_labels(X: np.ndarray) -> np.ndarray:
    from cuml.cluster import AgglomerativeClustering

    model = AgglomerativeClustering(n_clusters=2, connectivity="pairwise", output_type="numpy")
    return model.fit(X).labels_


def plain_cupy_heights(X: np.ndarray, method: str) -> np.ndarray:
    """What array operations alone give: nearest-neighbour chains on the n x n matrix."""
    import cupy

    n, points = len(X), cupy.asarray(X, np.float64)
    lengths = (points * points).sum(axis=1)
    D = cupy.maximum(lengths[:, None] + lengths - 2 * (points @ points.T), 0)
    D = D if method == "ward" else cupy.sqrt(D)
    D[cupy.arange(n), cupy.arange(n)] = np.inf
    sizes, heights, chain = cupy.ones(n), cupy.empty(n - 1), [0]
    for merge in range(n - 1):
        while (nearest := int(D[chain[-1]].argmin())) not in chain[-2:-1]:
            chain.append(nearest)
        a, b = chain.pop(), chain.pop()
        heights[merge] = D[a, b]
        if method == "ward":
            row = (sizes[a] + sizes) * D[a] + (sizes[b] + sizes) * D[b] - sizes * D[a, b]
            row /= sizes[a] + sizes[b] + sizes
        elif method == "average":
            row = (sizes[a] * D[a] + sizes[b] * D[b]) / (sizes[a] + sizes[b])
        else:
            row = (cupy.minimum if method == "single" else cupy.maximum)(D[a], D[b])
        D[a] = D[:, a] = row
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a] += sizes[b]
        chain = chain or [a]
    return cupy.asnumpy(cupy.sqrt(heights) if method == "ward" else heights)
