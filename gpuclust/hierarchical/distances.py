"""Linkage of distances that the user, or SciPy, has computed."""

import numpy as np

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.memory import budget
from gpuclust.hierarchical.matrix import MatrixSpace
from gpuclust.hierarchical.merges import Merges
from gpuclust.hierarchical.options import RULES
from gpuclust.hierarchical.rounds import BOOKKEEPING_BYTES, host_batch_bytes, merge_in_rounds
from gpuclust.hierarchical.sequential import grow_spanning_tree
from gpuclust.metrics.matrices import Input, square_matrix
from gpuclust.metrics.scaling import unscale
from gpuclust.progress import Progress


def link_distances(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> Merges:
    n = data.n
    needed = BOOKKEEPING_BYTES * n + data.condensed_bytes
    if method != "single":
        needed += 8 * n * n + host_batch_bytes(n)
    for holder in (get_backend("numpy"), backend):
        budget(holder, memory_limit, needed, f"{method} linkage of a matrix of {n:,} points")
    if method == "single":
        return grow_spanning_tree(data.condensed(), n)

    squared = method == "ward"
    values, exponent = square_matrix(data.condensed(), n, squared=squared)
    slots = np.arange(n, dtype=np.int32)
    space = MatrixSpace(backend, RULES[method], weights, backend.asarray(values), slots)
    with Progress(f"{method} linkage", n - 1, "merges") as progress:
        a, b, heights = merge_in_rounds(space, progress)
    return Merges(a, b, unscale(np.sqrt(heights) if squared else heights, exponent))
