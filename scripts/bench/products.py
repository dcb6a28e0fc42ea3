"""Linkages of data that has no tidy clusters, in multiples of one matrix product."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from scripts.bench.linkages import peer_seconds, timed_linkage
from scripts.bench.rows import Row, Size, shape, timed

BLOCK = 2048
MOST_ROWS_FOR_PEERS = 10_000  # With more, each of their runs would take a minute.
CASES = [
    ("single", "euclidean"),
    ("ward", "euclidean"),
    ("average", "cosine"),
    ("average", "euclidean"),
    ("complete", "euclidean"),
]


def normal(n: int, d: int = 32) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n, d), np.float32)


def embedding_like(n: int, d: int = 384) -> np.ndarray:
    """Unit vectors about overlapping topics, with a falling spectrum, as text embeddings have."""
    random = np.random.default_rng(0)
    spectrum = (1 + np.arange(d, dtype=np.float32) / 8) ** -0.5
    topics = random.standard_normal((max(n // 25, 1), d), np.float32)
    X = 0.8 * random.standard_normal((n, d), np.float32)
    X += topics[random.integers(len(topics), size=n)]
    rotation = np.linalg.qr(random.standard_normal((d, d)))[0]
    X = X @ (spectrum[:, None] * rotation).astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def multiply_all_pairs(X: Any, xp: Any = np, block: int = BLOCK) -> None:
    """Compute the float32 product of every two rows, a block at a time into one buffer."""
    buffer = xp.empty(block * block, np.float32)
    for first in range(0, len(X), block):
        for other in range(0, len(X), block):
            a, b = X[first : first + block], X[other : other + block]
            xp.matmul(a, b.T, out=buffer[: len(a) * len(b)].reshape(len(a), len(b)))


def products(size: Size) -> Iterator[Row]:
    """The environment variable GPUCLUST_BENCH_POINTS may name a .npy file of real points to add."""
    sets: dict[str, tuple[np.ndarray, list[Any]]] = {
        "normal": (normal(size(40_000)), [0.4, 0.8, 0.7, 4, 4]),
        "embedding-like": (embedding_like(size(20_000)), [0.6, 0.6, 0.6, 1.3, 1.3]),
    }
    if path := os.environ.get("GPUCLUST_BENCH_POINTS"):
        sets[Path(path).stem] = np.load(path).astype(np.float32), [None] * len(CASES)
    for kind, (X, targets) in sets.items():
        for (method, metric), most in zip(CASES, targets, strict=True):
            ours = timed_linkage(X, method, metric)
            # The product comes second, because BLAS's threads spin for a while after it.
            product = timed(partial(multiply_all_pairs, X))
            name = method if metric == "euclidean" else f"{method}, {metric}"
            row = f"{name}, {kind}, {shape(X)}"
            peers = peer_seconds(X, method, metric) if len(X) <= MOST_ROWS_FOR_PEERS else {}
            yield Row(row, ours.seconds, peers, product_seconds=product.seconds, most_products=most)
