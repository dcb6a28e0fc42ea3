"""The part of a large linkage that stays on the host when a GPU does the rest."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

import gpuclust
from gpuclust.data import blobs
from gpuclust.hierarchical.engines.mutual_neighbors import MutualNeighbors
from gpuclust.hierarchical.linkages import reducible, single
from scripts.bench.linkages import timed_linkage
from scripts.bench.rows import Row, Size, shape

# On a GPU, these are kernels and operations on device arrays.
DEVICE_STEPS = [
    (single, "prepare_points"),
    (single, "boruvka_mst"),
    (reducible, "prepare_points"),
    (MutualNeighbors, "merge_all"),
]


def host(size: Size) -> Iterator[Row]:
    # The points lie in three of the dimensions, which only shortens the steps that are left out.
    X = np.pad(blobs(size(1_000_000), 3, dtype="float32"), ((0, 0), (0, 29)))
    for method in ("single", "ward"):
        timed_linkage(X, method)  # compiles, and checks the answer
        yield Row(f"{method}, on the host, {shape(X)}", _host_seconds(X, method), most_seconds=0.5)


def _host_seconds(X: np.ndarray, method: str) -> float:
    left_out: list[float] = []

    def untimed(step: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            result = step(*arguments, **options)
            left_out.append(time.perf_counter() - started)
            return result

        return run

    with ExitStack() as patches:
        for owner, name in DEVICE_STEPS:
            patches.enter_context(patch.object(owner, name, untimed(getattr(owner, name))))
        started = time.perf_counter()
        gpuclust.linkage(X, method, backend="numpy")
        return time.perf_counter() - started - sum(left_out)
