"""Linkage updates for a round of merges, on cluster means and on the cluster matrix."""

import numpy as np

from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import N_NEIGHBORS, Array, ClusterMatrix, Link, Measure, Norm, Unions
from gpuclust.backends.numpy import simd
from gpuclust.backends.numpy.tiles import plain, point_distance
from gpuclust.backends.threads import in_parallel

PREFETCH_AHEAD = 48
_SQUARES = plain(Measure(Norm.SQUARES))


@compiled
def _merge_means(start: int, stop: int, means: Array, variances: Array, unions: Unions) -> None:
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
        variance = 0.0
        for part in range(offsets[union], offsets[union + 1]):
            gap = point_distance(means[parts[part]], mean, _SQUARES)
            variance += shares[part] * (variances[parts[part]] + gap)
        variances[parts[offsets[union]]] = variance
        for feature in range(len(mean)):
            base[feature] = mean[feature]


def merge_means(means: Array, variances: Array, unions: Unions) -> None:
    work = 100 + 16 * means.shape[1]
    in_parallel(_merge_means, len(unions.offsets) - 1, work, means, variances, unions)


@subroutine
def _read_row(matrix: ClusterMatrix, row: int, others: Array, entries: Array, out: Array) -> None:
    """Read a row's current distances to the others. `entries` is working space.

    About half are in the row's column, each in a cache line of its own. With no branch among the
    reads, many of those lines are on their way at once.
    """
    values, ages, size = matrix.values, matrix.ages, len(matrix.values)
    for at in range(len(others)):
        other = others[at]
        is_stale = np.int64(ages[row] < ages[np.uint64(other)])
        entries[at] = row * size + other + is_stale * (other - row) * (size - 1)
    for at in range(len(others)):
        simd.prefetch(values, entries[at + PREFETCH_AHEAD])
        out[at] = simd.entry(values, entries[at])


@compiled
def _merge_matrix(
    start: int,
    stop: int,
    matrix: ClusterMatrix,
    unions: Unions,
    others: Array,
    added_variances: Array,
    link: int,
) -> None:
    """`others` lists the unmerged clusters, and then the parts of all the unions."""
    parts, offsets, shares = unions
    n_unmerged, entries = len(matrix.active), np.zeros(len(others) + PREFETCH_AHEAD, np.int64)
    read, totals = np.empty(len(others)), np.empty(len(others))
    for union in range(start, stop):
        row, count = parts[offsets[union]], n_unmerged + offsets[union]
        totals[:count] = 0
        for part in range(offsets[union], offsets[union + 1]):
            _read_row(matrix, parts[part], others[:count], entries, read)
            share = shares[part]
            for at in range(count):
                value = read[at]
                totals[at] = (
                    max(totals[at], value) if link == Link.MAX else totals[at] + share * value
                )
        for at in range(n_unmerged):
            matrix.values[row, np.uint64(others[at])] = totals[at] - added_variances[union]
        # The later of two unions writes both entries, since both are computed from the old ones.
        for earlier in range(union):
            total = 0.0
            for part in range(offsets[earlier], offsets[earlier + 1]):
                value = totals[n_unmerged + part]
                total = max(total, value) if link == Link.MAX else total + shares[part] * value
            other = parts[offsets[earlier]]
            total -= added_variances[union] + added_variances[earlier]
            matrix.values[row, other] = matrix.values[other, row] = total


def merge_matrix(matrix: ClusterMatrix, unions: Unions, added_variances: Array, link: int) -> None:
    others = np.concatenate([matrix.active, unions.parts])
    arguments = matrix, unions, others, added_variances, int(link)
    in_parallel(_merge_matrix, len(added_variances), 40 * len(others), *arguments)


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
    active = matrix.active
    entries, read = np.zeros(len(active) + PREFETCH_AHEAD, np.int64), np.empty(len(active))
    for query in range(start, stop):
        row, limit = rows[query], np.inf
        values[query] = np.inf
        indices[query] = ~row
        _read_row(matrix, row, active, entries, read)
        if link == Link.WARD:
            for at in range(len(active)):
                read[at] /= scalars[row] + scalars[np.uint64(active[at])]
        for at in range(len(active)):
            if read[at] <= limit and active[at] != row:
                simd.insert(values, indices, query * N_NEIGHBORS, read[at], active[at] ^ row)
                limit = values[query, N_NEIGHBORS - 1]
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
