"""One linkage on Dask's worker processes, against one process with as many threads."""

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
MOST_SLOWDOWN = 1.4


class _Traffic(logging.Handler):
    """Keeps the figures that the last shared linkage has logged."""

    figures: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        self.figures = record.args


def workers(size: Size) -> Iterator[Row]:
    log, traffic = logging.getLogger("gpuclust.hierarchical.workers"), _Traffic()
    log.setLevel(logging.INFO)
    log.addHandler(traffic)
    with local_cluster(N_WORKERS, "numpy") as client:
        for n, method in (60_000, "ward"), (120_000, "ward"), (30_000, "average"):
            X = embedding_like(size(n), 128)
            link = partial(gpuclust.linkage, X, method, backend="numpy")
            alone = timed(link)
            is_same = partial(np.testing.assert_array_equal, alone.answer)
            link(client=client)  # The workers load their compiled loops.
            ours, peer = (
                timed(partial(link, client=client), is_same),
                {"one process": alone.seconds},
            )
            name = f"{method}, {shape(X)}, {N_WORKERS} workers"
            least = 1 / MOST_SLOWDOWN if (n, method) == (60_000, "ward") else None
            yield Row(name, ours.seconds, peer, least_speedup=least)
            if figures := traffic.figures:
                moved = f"{figures['sent'] / 1e6:.1f} MB out, {figures['received'] / 1e6:.1f} back"
                yield Row(f"  the client's own; {moved}", ours.seconds - figures["seconds"])
            saved = timed(partial(_with_new_checkpoint, link), is_same)
            yield Row(f"{method}, {shape(X)}, checkpoint", saved.seconds, peer)


def _with_new_checkpoint(link: Any) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        return link(checkpoint=Path(folder, "checkpoint"))
