"""Seeded rows for each metric that is not a plain norm, and their distances by the peers."""

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from tests import oracles

# Each kind of rows is named by its metric, after any other word.
TRANSFORMED = ("correlation", "seuclidean", "mahalanobis", "haversine")
BOXLESS = (
    *("braycurtis", "canberra", "codes hamming", "hamming", "jaccard", "few jaccard", "dice"),
    *("sparse euclidean", "sparse sqeuclidean", "sparse cosine", "sparse jaccard"),
    *("sparse hamming", "sparse dice"),
)
KINDS = TRANSFORMED + BOXLESS


def rows_of_kind(kind, random, n):
    """Return the rows, some of which repeat, and their metric."""
    metric = kind.split()[-1]
    if metric == "haversine":
        X = random.uniform(-1, 1, (n, 2)) * [np.pi / 2, np.pi]
    elif kind == "codes hamming":
        X = random.integers(-1, 3, (n, 9))
    elif metric in ("hamming", "jaccard", "dice"):
        X = random.random((n, 150)) < (0.02 if kind.startswith(("few", "sparse")) else 0.4)
        X[np.arange(n), random.integers(150, size=n)] = True
    elif kind.startswith("sparse"):
        X = random.normal(size=(n, 40)) * (random.random((n, 40)) < 0.08)
        X[np.arange(n), random.integers(40, size=n)] = random.uniform(1, 2, n)
    else:
        X = random.random((n, 6)) ** 2 * [1, 2, 3, 4, 5, 6] * (random.random((n, 6)) < 0.9)
    X[-3:] = X[1]
    return scipy.sparse.csr_matrix(X) if kind.startswith("sparse") else X, metric


def dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else X


def distances(A, B, metric):
    """Any parameter is estimated from B."""
    A, B = dense(A), dense(B)
    if metric == "haversine":
        return haversine_distances(A, B)
    fitted = {
        "seuclidean": lambda: {"V": B.var(axis=0, ddof=1)},
        "mahalanobis": lambda: {"VI": np.linalg.inv(np.cov(B.T))},
    }
    found = cdist(A, B, metric, **fitted.get(metric, dict)())
    return np.where(found < 1e-14, 0, found)


def assert_closest_pairs_merge(Z, D, method, weights=None):
    """Replay Z on a square matrix, by a metric that looks its rows up."""
    rows = np.arange(len(D), dtype=float)[:, None]
    oracles.assert_closest_pairs_merge(
        Z, rows, method, lambda a, b: D[int(a[0]), int(b[0])], weights, atol=1e-13
    )
