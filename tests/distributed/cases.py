"""Linkages that between them take every way to search, most with many ties."""

import numpy as np
import scipy.sparse

from scripts.bench.products import embedding_like


def _grid(random, n):
    return random.integers(0, 60, (n, 2)).astype(float)


def _counts(random, n):
    return random.integers(0, 3, (n, 12)).astype(float)


def _embeddings(_, n):
    return embedding_like(n, 40)


def _bits(random, n):
    return random.random((n, 70)) < 0.1


def _words(random, n):
    return scipy.sparse.hstack(
        [scipy.sparse.random(n, 300, 0.02, random_state=random), np.ones((n, 1))], "csr"
    )


def _places(random, n):
    return random.uniform(-1.5, 1.5, (n, 2))


CASES = [
    *[
        (points, method, "euclidean")
        for points in (_grid, _counts, _embeddings)
        for method in ("single", "complete", "average", "weighted", "ward")
    ],
    (_embeddings, "average", "correlation"),
    (_embeddings, "average", "sqeuclidean"),
    (_counts, "complete", "cityblock"),
    (_counts, "average", "canberra"),
    (_bits, "single", "jaccard"),
    (_bits, "average", "jaccard"),
    (_words, "ward", "euclidean"),
    (_words, "complete", "cosine"),
    (_places, "average", "haversine"),
]
