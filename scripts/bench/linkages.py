"""The NumPy backend's linkages against SciPy, fastcluster and quitefastmst, in float64."""

import math
import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster import hierarchy

import gpuclust
from gpuclust.data import blobs
from scripts.bench.rows import Row, Size, Timed, shape, timed
from scripts.bench.verify import check_sampled_merges


def linkages(size: Size) -> Iterator[Row]:
    targets = {"single": 4, "ward": 10, "average": 8, "complete": 8}
    cases = [(method, "euclidean", d, targets[method]) for d in (16, 128) for method in targets]
    for method, metric, d, target in [*cases, ("average", "cosine", 384, 15)]:
        yield against_peers(blobs(size(20_000), d), method, metric, target)


def against_peers(X: np.ndarray, method: str, metric: str, least_speedup: float) -> Row:
    """The answer must be SciPy's."""
    peers = {name: timed(peer) for name, peer in peers_for(X, method, metric).items()}
    same_tree = partial(np.testing.assert_allclose, desired=peers["SciPy"].answer, rtol=1e-9)
    ours = timed_linkage(X, method, metric, same_tree)
    name = method if metric == "euclidean" else f"{method}, {metric}"
    seconds = {name: peer.seconds for name, peer in peers.items()}
    return Row(f"{name}, {shape(X)}", ours.seconds, seconds, least_speedup)


def small(size: Size) -> Iterator[Row]:
    """Each is to take at most twice SciPy's time, or a millisecond."""
    for n, d in ((100, 16), (500, 16), (2000, 16), (2000, 384)):
        X = blobs(size(n), d)
        for method in ("single", "ward", "average", "centroid"):
            peers = {name: timed(peer) for name, peer in peers_for(X, method).items()}
            same_tree = partial(
                np.testing.assert_allclose, desired=peers["SciPy"].answer, rtol=1e-9
            )
            ours = timed_linkage(X, method, check=same_tree)
            seconds = {name: peers[name].seconds for name in ("SciPy", "fastcluster")}
            most = max(2 * seconds["SciPy"], 1e-3)
            yield Row(f"{method}, {shape(X)}", ours.seconds, seconds, most_seconds=most)


def few_features(size: Size) -> Iterator[Row]:
    X = blobs(size(200_000), 3)
    peer = timed(peers_for(X, "single")["quitefastmst"])
    for method, multiple in {"single": 2, "ward": 12, "complete": 30, "average": 60}.items():
        ours = timed_linkage(X, method)
        if method == "single":
            np.testing.assert_allclose(ours.answer[:, 2], np.sort(peer.answer[0]), rtol=1e-9)
        peers = {"quitefastmst": peer.seconds}
        yield Row(f"{method}, {shape(X)}", ours.seconds, peers, 1 / multiple)


def memory(size: Size) -> Iterator[Row]:
    small, n = blobs(size(20_000)), size(100_000)
    for method in ("average", "complete"):
        peers = {
            f"fastcluster on {shape(small)}": timed(peers_for(small, method)["fastcluster"])[0]
        }
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            seconds, peak = fresh_process.submit(_within_limit, n, method).result()
        name = f"{method}, {n:,} x 16, within 2GB"
        yield Row(name, seconds, peers, 1 / 12, peak_bytes=peak, most_bytes=3 * 10**9)


def _within_limit(n: int, method: str) -> tuple[float, int]:
    seconds = timed_linkage(blobs(n), method, memory_limit="2GB").seconds
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return seconds, 1024 * int(peak)


def awkward(size: Size) -> Iterator[Row]:
    n = size(10_000)
    shapes = {
        "equal rows": np.ones((n, 16)),
        "ten distinct rows": blobs(10)[np.arange(n) % 10],
        "integer grid": np.column_stack(np.divmod(np.arange(n), math.isqrt(n))).astype(float),
        "chain at i^2": np.arange(n, dtype=float)[:, None] ** 2,
        "one far outlier": np.vstack([blobs(n - 1), np.full(16, 1e9)]),
    }
    for kind, X in shapes.items():
        for method in ("single", "ward", "average", "complete"):
            ours = timed_linkage(X, method)
            seconds = peer_seconds(X, method, only="fastcluster")
            yield Row(f"{method}, {kind}, {shape(X)}", ours.seconds, seconds, 1 / 3)


def cliffs(size: Size) -> Iterator[Row]:
    """A hub is every point's nearest neighbour, so its rounds find one pair at a time."""
    units = np.random.default_rng(0).normal(size=(size(10_000), 64))
    hub = np.vstack([units / np.linalg.norm(units, axis=1, keepdims=True), np.zeros(64)])
    wide = np.random.default_rng(0).normal(size=(200, size(50_000)))
    cases: list[tuple[str, np.ndarray, str, str, str | None]]
    cases = [("a hub", hub, "single", "euclidean", None)]
    for method in ("average", "complete"):
        cases.append(("a hub within 100MB", hub, method, "euclidean", "100MB"))
    for method in ("single", "ward", "average", "complete"):
        cases.append(("wide", wide, method, "euclidean", None))
    for metric in ("cosine", "cityblock"):
        cases.append((f"wide, {metric}", wide, "average", metric, None))
    for kind, X, method, metric, limit in cases:
        ours = timed_linkage(X, method, metric, memory_limit=limit)
        seconds = peer_seconds(X, method, metric, only="fastcluster")
        yield Row(f"{method}, {kind}, {shape(X)}", ours.seconds, seconds, 1)


def scaling(size: Size) -> Iterator[Row]:
    for d, largest in ((3, 1_000_000), (16, 300_000)):
        for method in ("single", "ward", "average", "complete"):
            for n in (3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000):
                if n <= largest:
                    X = blobs(size(n), d)
                    ours = timed_linkage(X, method, memory_limit="2GB")
                    peer = peers_for(X, method)["fastcluster"]
                    peers = {"fastcluster": timed(peer).seconds} if n <= 30_000 else {}
                    yield Row(f"{method}, {shape(X)}", ours.seconds, peers)


def timed_linkage(
    X: np.ndarray, method: str, metric: str = "euclidean", check: Any = None, **options: Any
) -> Timed:

    def link(points: np.ndarray) -> np.ndarray:
        return gpuclust.linkage(points, method, metric, backend="numpy", **options)

    # These compile, or load from the cache. Ties need loops that blobs never reach.
    link(blobs(min(len(X), 3000), X.shape[1]))
    link(X[:3000])
    check = check or partial(check_sampled_merges, X=X, method=method, metric=metric)
    return timed(partial(link, X), check)


def peer_seconds(
    X: np.ndarray, method: str, metric: str = "euclidean", only: str = ""
) -> dict[str, float]:
    """Time the peers whose names start with `only`."""
    peers = peers_for(X, method, metric)
    return {name: timed(peer).seconds for name, peer in peers.items() if name.startswith(only)}


def peers_for(
    X: np.ndarray, method: str, metric: str = "euclidean"
) -> dict[str, Callable[[], Any]]:
    # Here, so that the other suites run without them.
    import fastcluster
    import quitefastmst

    peers: dict[str, Callable[[], Any]] = {
        "SciPy": partial(hierarchy.linkage, X, method, metric),
        "fastcluster": partial(fastcluster.linkage, X, method, metric),
    }
    if method in ("single", "ward", "centroid", "median"):
        peers["fastcluster (vector)"] = partial(fastcluster.linkage_vector, X, method, metric)
    if method == "single":
        peers["quitefastmst"] = partial(quitefastmst.mst_euclid, X)
    return peers
