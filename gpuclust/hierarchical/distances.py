"""Linkage of distances that the user, or SciPy, has computed."""

import numpy as np

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.memory import budget
from gpuclust.distances.condensed import square_matrix
from gpuclust.distances.input import Input
from gpuclust.distances.scaling import distance_exponent, unscale
from gpuclust.hierarchical.clusters.matrix import MatrixDistances
from gpuclust.hierarchical.dendrogram import linkage_matrix
from gpuclust.hierarchical.engines.mutual_neighbors import (
    BOOKKEEPING_BYTES,
    host_batch_bytes,
    merge_in_rounds,
)
from gpuclust.hierarchical.engines.nn_chain import prim_mst
from gpuclust.hierarchical.lance_williams import link_by_updates
from gpuclust.hierarchical.methods import ON_SQUARES, RULES, SIGNED
from gpuclust.progress import Progress


def check_memory(
    backend: Backend, data: Input, method: str, memory_limit: float | str | None
) -> None:
    n = data.n
    needed = BOOKKEEPING_BYTES * n + data.condensed_bytes
    if method != "single":
        needed += 8 * n * n + host_batch_bytes(n)
    for holder in [get_backend("numpy"), *([backend] if method in RULES else [])]:
        budget(holder, memory_limit, needed, f"{method} linkage of a matrix of {n:,} points")


def link_distances(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> np.ndarray:
    """The linkage matrix, by one of SciPy's methods."""
    check_memory(backend, data, method, memory_limit)
    n, condensed = data.n, data.condensed(signed=method in SIGNED)
    if method == "single":
        return linkage_matrix(prim_mst(condensed, n), nested=False)
    # The bounds that the rounds keep hold only for distances from 0 up, and finite.
    if method not in RULES or condensed.min() < 0 or condensed.max() == np.inf:
        return link_by_updates(condensed, weights, method)

    squared = method in ON_SQUARES
    exponent = distance_exponent(condensed, 1 + squared)
    values = square_matrix(condensed, n, exponent, squared=squared)
    del condensed
    with backend.activate(), Progress(f"{method} linkage", n - 1, "merges") as progress:
        slots = np.arange(n, dtype=np.int32)
        space = MatrixDistances(backend, RULES[method], weights, backend.asarray(values), slots)
        merges = merge_in_rounds(space, progress)
    heights = unscale(np.sqrt(merges.heights) if squared else merges.heights, exponent)
    return linkage_matrix(merges._replace(heights=heights), nested=True)
