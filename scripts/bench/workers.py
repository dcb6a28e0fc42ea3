"""One job on Dask's worker processes, against one process with as many threads."""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuclust
from gpuclust.distributed.clients import local_cluster
from scripts.bench.products import embedding_like
from scripts.bench.rows import Row, Size, shape, timed

N_WORKERS = 2
MOST_SLOWDOWN, MOST_TREE_SLOWDOWN = 1.4, 2


class _Traffic(logging.Handler):
    """Keeps the figures that shared jobs log."""

    def __init__(self) -> None:
        super().__init__()
        self.runs: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.runs.append(record.args)

    def rows(self, seconds: float) -> Iterator[Row]:
        """Describe the fastest of the runs since the last call, which took these seconds."""
        if self.runs:
            figures = min(self.runs, key=lambda own: own["seconds"])
            moved = f"{figures['sent'] / 1e6:.1f} MB out, {figures['received'] / 1e6:.1f} back"
            if "passes" in figures:
                moved += f", {figures['passes']} passes"
            yield Row(f"  the client's own; {moved}", seconds - figures["seconds"])
        self.runs.clear()


def workers(size: Size) -> Iterator[Row]:
    traffic = _Traffic()
    for name in "gpuclust.hierarchical.workers", "gpuclust.distributed.runners":
        logging.getLogger(name).setLevel(logging.INFO)
        logging.getLogger(name).addHandler(traffic)
    with local_cluster(N_WORKERS, "numpy") as client:
        yield from _trees(size, client, traffic)
        for n, method in (60_000, "ward"), (120_000, "ward"), (30_000, "average"):
            X = embedding_like(size(n), 128)
            link = partial(gpuclust.linkage, X, method, backend="numpy")
            alone = timed(link)
            is_same = partial(np.testing.assert_array_equal, alone.answer)
            link(client=client)  # The workers load their compiled loops.
            traffic.runs.clear()
            ours, peer = (
                timed(partial(link, client=client), is_same),
                {"one process": alone.seconds},
            )
            name = f"{method}, {shape(X)}, {N_WORKERS} workers"
            least = 1 / MOST_SLOWDOWN if (n, method) == (60_000, "ward") else None
            yield Row(name, ours.seconds, peer, least_speedup=least)
            yield from traffic.rows(ours.seconds)
            saved = timed(partial(_with_new_checkpoint, link), is_same)
            yield Row(f"{method}, {shape(X)}, checkpoint", saved.seconds, peer)


def _trees(size: Size, client: Any, traffic: _Traffic) -> Iterator[Row]:
    """The workers read their chunks from a file within the time. One process starts from memory."""
    import dask.array

    for n, method in (
        (10**7, "imm"),
        (5 * 10**6, "imm"),
        (10**5, "imm"),  # At this size, nearly all the time is the passes' fixed cost.
        (2 * 10**6, "shallow"),
        (2 * 10**6, "search"),
    ):
        X = gpuclust.data.blobs(size(n))
        options: Any = {"method": method, "backend": "numpy", "random_state": 0}
        options["centers"] = gpuclust.ExplainableClustering(20, **options).compute_reference(
            X[:200_000]
        )
        alone = timed(partial(gpuclust.ExplainableClustering(**options).fit, X))
        model = gpuclust.ExplainableClustering(**options, client=client)
        model.fit(X[:30_000])  # The workers load their compiled loops.
        traffic.runs.clear()
        with tempfile.TemporaryDirectory() as folder:
            dask.array.to_npy_stack(
                folder, dask.array.from_array(X, (len(X) // 16 + 1, -1), name=False)
            )
            lazy = dask.array.from_npy_stack(folder)
            ours = timed(partial(model.fit, lazy), partial(_check_tree, alone.answer))
        least = 1 / MOST_TREE_SLOWDOWN if n == 10**7 else None
        name = f"{method}, {shape(X)}, {N_WORKERS} workers"
        yield Row(name, ours.seconds, {"one process": alone.seconds}, least_speedup=least)
        yield from traffic.rows(ours.seconds)


def _check_tree(alone: Any, model: Any) -> None:
    if model.method_ == "search":  # It anneals another sample.
        np.testing.assert_array_less(model.price_, 1.02 * alone.price_)
    else:
        np.testing.assert_equal(model.tree_.to_json(), alone.tree_.to_json())


def _with_new_checkpoint(link: Any) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        return link(checkpoint=Path(folder, "checkpoint"))
