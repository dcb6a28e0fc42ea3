"""Linkage updates for a round of merges, on cluster means and on the cluster matrix."""

import numpy as np

from gpuclust.backends.jit import compiled, inlined
from gpuclust.backends.layout import N_NEIGHBORS, Array, ClusterMatrix, Link, Measure, Norm, Unions
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.tiles import plain, point_distance
from gpuclust.backends.threads import in_parallel

_SQUARES = plain(Measure(Norm.SQUARES))


@compiled
def _merge_means(start: int, stop: int, means: Array, unions: Unions, spreads: Array) -> None:
    parts, offsets, shares = unions
    mean = np.empty(means.shape[1])
    for union in range(start, stop):
        base = means[parts[offsets[union]]]
        for feature in range(len(mean)):
            mean[feature] = base[feature]
        # Summing offsets from one part leaves equal coordinates exactly as they were.
        for part in range(offsets[union] + 1, offsets[union + 1]):
            other = means[parts[part]]
            for feature in range(len(mean)):
                mean[feature] += shares[part] * (other[feature] - base[feature])
        spread = 0.0
        for part in range(offsets[union], offsets[union + 1]):
            spread += shares[part] * point_distance(means[parts[part]], mean, _SQUARES)
        spreads[union] = spread
        for feature in range(len(mean)):
            base[feature] = mean[feature]


def merge_means(means: Array, unions: Unions) -> Array:
    spreads = np.empty(len(unions.offsets) - 1)
    in_parallel(_merge_means, len(spreads), 100 + 16 * means.shape[1], means, unions, spreads)
    return spreads


@inlined
def _current(matrix: ClusterMatrix, a: int, b: int) -> float:
    stale = matrix.ages[a] < matrix.ages[b]
    return matrix.values[b if stale else a, a if stale else b]


@inlined
def _to_union(matrix: ClusterMatrix, unions: Unions, union: int, other: int, link: int) -> float:
    total = 0.0
    for part in range(unions.offsets[union], unions.offsets[union + 1]):
        value = _current(matrix, unions.parts[part], other)
        total = max(total, value) if link == Link.MAX else total + unions.shares[part] * value
    return total


@compiled
def _merge_matrix(
    start: int, stop: int, matrix: ClusterMatrix, unions: Unions, spreads: Array, link: int
) -> None:
    parts, offsets, shares = unions
    for union in range(start, stop):
        row = parts[offsets[union]]
        for other in matrix.active:
            matrix.values[row, other] = (
                _to_union(matrix, unions, union, other, link) - spreads[union]
            )
        # The later of two unions writes both entries, since both are computed from the old ones.
        for earlier in range(union):
            total = 0.0
            for part in range(offsets[earlier], offsets[earlier + 1]):
                value = _to_union(matrix, unions, union, parts[part], link)
                total = max(total, value) if link == Link.MAX else total + shares[part] * value
            other = parts[offsets[earlier]]
            total -= spreads[union] + spreads[earlier]
            matrix.values[row, other] = matrix.values[other, row] = total


def merge_matrix(matrix: ClusterMatrix, unions: Unions, spreads: Array, link: int) -> None:
    work = 40 * (len(matrix.active) + len(unions.parts))
    in_parallel(_merge_matrix, len(spreads), work, matrix, unions, spreads, int(link))


@compiled
def _nearest_in_matrix(
    start: int,
    stop: int,
    matrix: ClusterMatrix,
    rows: Array,
    scalars: Array,
    link: int,
    values: Array,
    indices: Array,
) -> None:
    for query in range(start, stop):
        row = rows[query]
        values[query] = np.inf
        indices[query] = ~row
        for other in matrix.active:
            value = _current(matrix, row, other)
            if link == Link.WARD:
                value /= scalars[row] + scalars[other]
            if value <= values[query, N_NEIGHBORS - 1] and other != row:
                simd.insert(values, indices, query * N_NEIGHBORS, value, other ^ row)
        for rank in range(N_NEIGHBORS):
            indices[query, rank] ^= row


def nearest_in_matrix(
    matrix: ClusterMatrix, rows: Array, scalars: Array, link: int
) -> tuple[Array, Array]:
    values = np.empty((len(rows), N_NEIGHBORS))
    indices = np.empty(values.shape, np.int32)
    arguments = (matrix, rows, scalars, int(link), values, indices)
    in_parallel(_nearest_in_matrix, len(rows), 20 * len(matrix.active), *arguments)
    return values, indices
