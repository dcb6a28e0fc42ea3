"""Minimax and medoid linkage, which merge one pair at a time over all the distances."""

import numpy as np

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Link
from gpuclust.backends.memory import budget
from gpuclust.backends.tiled.packing import Packer
from gpuclust.distances.condensed import square_matrix
from gpuclust.distances.input import Input
from gpuclust.distances.scaling import distance_exponent, scale_for, unscale
from gpuclust.hierarchical import small
from gpuclust.hierarchical.engines.generic import merge_one_by_one
from gpuclust.hierarchical.engines.mutual_neighbors import BOOKKEEPING_BYTES
from gpuclust.hierarchical.merges import Merges

TIED_TOTALS = 1e-12  # equal totals that were summed in different orders differ by less


def link_by_prototypes(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> tuple[Merges, np.ndarray]:
    """The merges, and the row that stands for each union."""
    n, has_kernel = data.n, data.metric.has_kernel
    if small.suits(backend, data, memory_limit):
        condensed, exponent = small.all_distances(data)
        D, exponent = _square(condensed, n, exponent)
    else:
        needed = 8 * n * n + BOOKKEEPING_BYTES * n
        needed += data.copied_bytes + 32 * data.values.size if has_kernel else data.condensed_bytes
        for holder in [get_backend("numpy"), *([backend] if has_kernel else [])]:
            budget(holder, memory_limit, needed, f"{method} linkage of a matrix of {n:,} points")
        D, exponent = _by_tiles(backend, data) if has_kernel else _square(data.condensed(), n, 0)
    clusters = _Minimax(D) if method == "minimax" else _Medoids(D, weights)
    a, b, heights = merge_one_by_one(clusters, n, f"{method} linkage")
    return Merges(a, b, unscale(heights, exponent)), np.array(clusters.prototypes)


def _square(condensed: np.ndarray, n: int, exponent: int) -> tuple[np.ndarray, int]:
    further = distance_exponent(condensed, 1)
    return square_matrix(condensed, n, further, squared=False), exponent + further


def _by_tiles(backend: Backend, data: Input) -> tuple[np.ndarray, int]:
    points, exponent, _ = scale_for(data.metric, data.values, np.float64)
    with backend.activate():
        packer = Packer(backend, backend.xp.zeros(points.shape[1]), np.float64)
        blocks, _ = packer.single_points(backend.asarray(points), np.arange(data.n, dtype=np.int32))
        D = backend.to_host(
            backend.cluster_matrix(blocks, data.metric.measure._replace(link=Link.MAX))
        )
    np.fill_diagonal(D, 0)
    return np.sqrt(D, out=D) if data.metric.is_root else D, exponent


class _Medoids:
    def __init__(self, D: np.ndarray, weights: np.ndarray) -> None:
        self._D, self._weights = D, weights
        self._members = list(np.arange(len(D))[:, None])
        self._medoids = np.arange(len(D))
        self._totals = np.zeros(len(D))  # by point, within its cluster
        self.prototypes: list[int] = []

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        return self._D[self._medoids[slot]][self._medoids[others]]

    def merge(self, a: int, b: int) -> None:
        parts = sorted([self._members[a], self._members[b]], key=len)
        _add_cross_totals(self._D, self._weights, parts[0], parts[1], self._totals)
        members = self._members[a] = np.concatenate(parts)
        self._members[b] = np.empty(0, np.int64)
        totals = self._totals[members]
        self._medoids[a] = members[totals <= totals.min() * (1 + TIED_TOTALS)].min()
        self.prototypes.append(self._medoids[a])


@compiled
def _add_cross_totals(
    D: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, totals: np.ndarray
) -> None:
    for row in rows:
        for column in columns:
            totals[row] += weights[column] * D[row, column]
            totals[column] += weights[row] * D[row, column]


class _Minimax:
    """Bien and Tibshirani (2011). reach[slot, point] is its greatest distance to a cluster."""

    def __init__(self, D: np.ndarray) -> None:
        self._reach = D
        self._owners = np.arange(len(D))
        self._radii = np.zeros(len(D))  # by point: its reach to its own cluster
        self.prototypes: list[int] = []

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        return _least_radii(self._reach, self._owners, self._radii, slot, others)

    def merge(self, a: int, b: int) -> None:
        np.maximum(self._reach[a], self._reach[b], out=self._reach[a])
        self._owners[self._owners == b] = a
        members = np.flatnonzero(self._owners == a)
        self._radii[members] = self._reach[a][members]
        self.prototypes.append(members[self._radii[members].argmin()])


@compiled
def _least_radii(
    reach: np.ndarray, owners: np.ndarray, radii: np.ndarray, slot: int, others: np.ndarray
) -> np.ndarray:
    about_theirs = np.full(len(owners), np.inf)
    for point, owner in enumerate(owners):
        about_theirs[owner] = min(about_theirs[owner], max(reach[slot, point], radii[point]))
    least = about_theirs[others]
    best = least.min()
    # Reading a column is dear, and only a centre of its own that could beat the best is worth it.
    for point, owner in enumerate(owners):
        if owner == slot and radii[point] < best:
            for at, other in enumerate(others):
                least[at] = min(least[at], max(reach[other, point], radii[point]))
                best = min(best, least[at])
    return least
