"""Run one of the two jobs on the GPU and on the CPU, and compare the results.

Its arguments are the job, a factor for the sizes, and any .npy file of real embeddings.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuclust
from gpuclust.backends import Job, get_backend
from gpuclust.data import blobs, digits
from scripts.bench.products import embedding_like, normal
from scripts.bench.rows import Size, shape

Case = tuple[str, Callable[[str], Any], Callable[[Any, Any], str | None]]
FLOAT32_TOLERANCE = 1e-5


def _linkages(size: Size, points: str) -> Iterator[Case]:
    X = np.load(points).astype(np.float32) if points else embedding_like(5000)
    name = Path(points).stem if points else "embedding-like"
    cases = [(name, X[: size(len(X))], "average", "cosine")]
    cases += [("normal", normal(size(30_000)), "ward", "euclidean")]
    cases += [("normal", normal(size(30_000), 3), "single", "euclidean")]
    # In float64, no near tie can part the two backends' late merges.
    cases += [("normal", normal(size(10_000)).astype(float), "complete", "euclidean")]
    for name, X, method, metric in cases:
        run = partial(_linkage, X, method, metric)
        yield f"{method}, {metric}, {name}, {shape(X)}", run, linkage_difference


def _linkage(X: np.ndarray, method: str, metric: str, backend: str) -> np.ndarray:
    return gpuclust.linkage(X, method, metric, backend=backend)


def linkage_difference(ours: np.ndarray, cpus: np.ndarray) -> str | None:
    """Merges of equal height may come in either order, so this compares the clusters as sets."""
    found, right = _heights_by_cluster(ours), _heights_by_cluster(cpus)
    if n_wrong := len(right.keys() - found.keys()):
        return f"{n_wrong:,} of {len(right):,} clusters are missing"
    is_close = np.isclose([found[key] for key in right], [*right.values()], FLOAT32_TOLERANCE, 0)
    return None if is_close.all() else f"{(~is_close).sum():,} heights differ"


def _heights_by_cluster(Z: np.ndarray) -> dict[int, float]:
    """A cluster's key is the sum of its rows' random numbers. Equal rows may join in any order."""
    keys = np.random.default_rng(0).integers(2**62, size=len(Z) + 1).tolist()
    for a, b in Z[:, :2].astype(int).tolist():
        keys.append(keys[a] + keys[b])
    return {key: height for key, height in zip(keys[-len(Z) :], Z[:, 2], strict=True) if height}


def _trees(size: Size, _: str) -> Iterator[Case]:
    real, many = digits()[: size(1797)], blobs(size(200_000), dtype="float32")
    for name, X, k, method in ("digits", real, 10, "auto"), ("blobs", many, 20, "shallow"):
        yield f"{method} tree, {name}, {shape(X)}", partial(_tree, X, k, method), tree_difference


def _tree(X: Any, k: int, method: str, backend: str) -> Any:
    return gpuclust.ExplainableClustering(k, method=method, random_state=0, backend=backend).fit(X)


def tree_difference(ours: Any, cpus: Any) -> str | None:
    if ours.tree_.to_json() == cpus.tree_.to_json() and np.array_equal(ours.labels_, cpus.labels_):
        return None
    return f"another tree, which costs {ours.cost_:.9g} for {cpus.cost_:.9g}"


JOBS = {"linkages": (_linkages, Job.EUCLIDEAN), "trees": (_trees, Job.TREES)}


def main() -> None:
    name, scale, points = sys.argv[1:]
    (cases, job), has_failed, began = JOBS[name], False, time.perf_counter()
    try:
        get_backend("cuda", job=job)
        print(f"the self-check for {job.title} passed in {time.perf_counter() - began:.1f} s")
        for title, run, difference in cases(lambda n: max(round(n * float(scale)), 100), points):
            began, ours = time.perf_counter(), run("cuda")
            seconds, fault = time.perf_counter() - began, difference(ours, run("numpy"))
            print(f"{title}: {f'FAILED, {fault}' if fault else 'as on the CPU'}; {seconds:.1f} s")
            has_failed |= fault is not None
    except gpuclust.BackendUnavailableError as error:
        sys.exit(f"FAILED, {error}")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
