"""First calls: each in a new process with an empty cache, timed after the import."""

import multiprocessing
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numba.core import event
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.tree import DecisionTreeRegressor

import gpuclust
from gpuclust.backends.sizes import SMALL_ROWS
from gpuclust.data import blobs, digits, iris
from scripts.bench.rows import Row, Size, timed
from scripts.bench.verify import check_sampled_merges, check_tree_cost

SCIPYS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
NAMED_METHODS = ("imm", "emn", "greedy", "shallow", "exkmc", "bisect", "random")
README = Path(__file__).parents[2] / "README.md"


class Job(NamedTuple):
    work: Callable[[], Any]
    check: Callable[[Any], object]
    peer_name: str
    peer: Callable[[], Any]


def cold(size: Size) -> Iterator[Row]:
    small, large = min(size(2000), SMALL_ROWS), max(size(20_000), SMALL_ROWS + 1)
    yield _first_call(f"SciPy's seven methods, {small:,} x 16", partial(_scipys_methods, small))
    yield _first_call(f"estimator, predict, criteria, {small:,} x 16", partial(_estimator, small))
    yield _first_call("seven named trees and rules, digits", _named_trees)
    yield _first_call("the default command", _default_command)
    yield _first_call("the README's example", _readme, 18)
    for method in ("single", "ward", "average", "complete"):
        yield _first_call(f"{method}, {large:,} x 16", partial(_linkage, large, method), 15)
    for method in ("imm", "shallow", "exkmc", "bisect"):
        yield _first_call(f"{method}, {large:,} x 16", partial(_tree, large, method), 15)


def _first_call(name: str, make_job: Callable[[], Job], most_seconds: float | None = None) -> Row:
    """With no `most_seconds`, the target is that nothing compiles."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, NUMBA_CACHE_DIR=folder, GPUCLUST_BACKEND="numpy"),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as new_process,
    ):
        seconds, n_compiled, peers = new_process.submit(_measure, make_job, folder).result()
    may_compile = most_seconds is not None
    return Row(
        name, seconds, peers, None, most_seconds, compiled=n_compiled, may_compile=may_compile
    )


def _measure(make_job: Callable[[], Job], folder: str) -> tuple[float, int, dict[str, float]]:
    job = make_job()
    warnings.simplefilter("ignore", ConvergenceWarning)  # exkmc's leaves may share a centre
    with chdir(folder), redirect_stdout(None), event.install_recorder("numba:compile") as events:
        started = time.perf_counter()
        answer = job.work()
        seconds = time.perf_counter() - started
    with chdir(folder):
        job.check(answer)
    return seconds, len(events.buffer) // 2, {job.peer_name: timed(job.peer).seconds}


def _scipys_methods(n: int) -> Job:
    X = blobs(n)

    def by(linkage: Callable[..., np.ndarray]) -> list[np.ndarray]:
        return [linkage(X, method) for method in SCIPYS]

    def check(found: list[np.ndarray]) -> None:
        np.testing.assert_allclose(found, by(hierarchy.linkage), rtol=1e-9)

    return Job(partial(by, gpuclust.linkage), check, "SciPy", partial(by, hierarchy.linkage))


def _estimator(n: int) -> Job:
    X = blobs(n)

    def work() -> tuple[np.ndarray, dict[str, float]]:
        labels = gpuclust.AgglomerativeClustering(20).fit(X).predict(X)
        return labels, gpuclust.metrics.criteria(X, labels)

    def check(found: tuple[np.ndarray, dict[str, float]]) -> None:
        labels, criteria = found
        np.testing.assert_array_equal(labels, hierarchy.cut_tree(hierarchy.ward(X), 20)[:, 0])
        diameter = max(pdist(X[labels == label]).max(initial=0) for label in range(20))
        np.testing.assert_allclose(criteria["max_diam"], diameter)

    return Job(work, check, "SciPy's Ward alone", partial(hierarchy.ward, X))


def _cart(X: np.ndarray, k: int) -> tuple[str, Callable[[], Any]]:
    return "one CART", partial(DecisionTreeRegressor(max_leaf_nodes=k).fit, X, X)


def _named_trees() -> Job:
    X = digits().to_numpy()

    def work() -> list[tuple[Any, str]]:
        models = (
            gpuclust.ExplainableClustering(10, method=m, random_state=0) for m in NAMED_METHODS
        )
        return [(model.fit(X), str(model.rules())) for model in models]

    def check(found: list[tuple[Any, str]]) -> None:
        for model, _ in found:
            check_tree_cost(X, model)

    return Job(work, check, *_cart(X, 10))


def _default_command() -> Job:
    from gpuclust.app.main import main as command  # here, so that the other suites need no Hydra

    X = digits().to_numpy()

    def work() -> None:
        with mock.patch.object(sys, "argv", ["gpuclust", "hydra.run.dir=out"]):
            command()

    def check(_: None) -> None:
        saved = gpuclust.ThresholdTree.from_json(Path("out/tree.json").read_text())
        model = gpuclust.ExplainableClustering(10, method="imm", random_state=0).fit(X)
        check_tree_cost(X, model)
        np.testing.assert_array_equal(saved.predict(X), model.labels_)

    return Job(work, check, *_cart(X, 10))


def _readme() -> Job:
    (example,) = re.findall(r"```python\n(.*?)```", README.read_text(), re.S)
    X, names = iris().to_numpy(), dict[str, Any]()

    def check(_: None) -> None:
        check_tree_cost(X, names["model"])
        check_sampled_merges(names["Z"], X, "ward")

    return Job(partial(exec, example, names), check, *_cart(X, 3))


def _linkage(n: int, method: str) -> Job:
    X = blobs(n)
    check = partial(check_sampled_merges, X=X, method=method)
    peer = partial(hierarchy.linkage, X, method)
    return Job(partial(gpuclust.linkage, X, method), check, "SciPy", peer)


def _tree(n: int, method: str) -> Job:
    X, model = blobs(n), gpuclust.ExplainableClustering(20, method=method, random_state=0)
    return Job(partial(model.fit, X), partial(check_tree_cost, X), *_cart(X, 20))
