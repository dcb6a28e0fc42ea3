"""Linkages that merge one pair at a time over all the distances, held on the host."""

import numpy as np

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Link
from gpuclust.backends.memory import budget
from gpuclust.hierarchical.blocks import Packer
from gpuclust.hierarchical.merges import Merges
from gpuclust.hierarchical.one_by_one import merge_one_by_one
from gpuclust.hierarchical.options import BY_PROTOTYPES
from gpuclust.hierarchical.rounds import BOOKKEEPING_BYTES
from gpuclust.metrics.matrices import Input, square_matrix
from gpuclust.metrics.scaling import Scaled, scale_for, unscale

TIED_TOTALS = 1e-12  # equal totals that were summed in different orders differ by less


def link_on_host(
    backend: Backend,
    data: Input,
    weights: np.ndarray,
    method: str,
    memory_limit: float | str | None,
) -> tuple[Merges, np.ndarray | None]:
    """The merges, and their prototypes if the method has any."""
    n, has_kernel = data.n, data.metric.has_kernel
    needed = 8 * n * n + BOOKKEEPING_BYTES * n
    needed += 32 * data.values.size if has_kernel else data.condensed_bytes
    for holder in [get_backend("numpy"), *[backend] * has_kernel]:
        budget(holder, memory_limit, needed, f"{method} linkage of a matrix of {n:,} points")
    title = f"{method} linkage"
    if method not in BY_PROTOTYPES:
        squares, exponent = square_matrix(data.condensed(), n, squared=True)
        a, b, heights = merge_one_by_one(_Centroids(squares, weights, method == "median"), n, title)
        return Merges(a, b, unscale(np.sqrt(heights), exponent)), None
    D, exponent = _all_distances(backend, data)
    clusters = _Minimax(D) if method == "minimax" else _Medoids(D, weights)
    a, b, heights = merge_one_by_one(clusters, n, title)
    return Merges(a, b, unscale(heights, exponent)), np.array(clusters.prototypes)


def _all_distances(backend: Backend, data: Input) -> Scaled:
    if not data.metric.has_kernel:
        return square_matrix(data.condensed(), data.n, squared=False)
    points, exponent = scale_for(data.metric, data.values, np.float64)
    with backend.activate():
        packer = Packer(backend, backend.xp.zeros(points.shape[1]), np.float64)
        blocks, _ = packer.single_points(backend.asarray(points), np.arange(data.n, dtype=np.int32))
        D = backend.to_host(
            backend.cluster_matrix(blocks, data.metric.measure._replace(link=Link.MAX))
        )
    np.fill_diagonal(D, 0)
    return Scaled(np.sqrt(D, out=D) if data.metric.is_root else D, exponent)


class _Centroids:
    """Squared distances between centres, by the updates of Lance and Williams."""

    def __init__(self, squares: np.ndarray, weights: np.ndarray, halves: bool) -> None:
        self._squares, self._weights, self._halves = squares, weights, halves
        self._live = np.arange(len(squares))

    def distances(self, slot: int, others: np.ndarray) -> np.ndarray:
        return self._squares[slot][others]

    def merge(self, a: int, b: int) -> None:
        D, weights = self._squares, self._weights
        own, other = (0.5, 0.5) if self._halves else weights[[a, b]] / (weights[a] + weights[b])
        weights[a] += weights[b]
        live = self._live = self._live[self._live != b]
        to_union = own * D[a][live] + other * D[b][live] - own * other * D[a, b]
        # Distances that no points have could take it below zero.
        D[a][live] = D[:, a][live] = np.maximum(to_union, 0)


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
