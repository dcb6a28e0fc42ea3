"""A round of merges on the cluster matrix."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import compiled, subroutine
from gpuclust.backends.layout import Array, ClusterMatrix, Link, Unions
from gpuclust.backends.threads import in_parallel

PREFETCH_AHEAD = 48


@subroutine
def read_row(matrix: ClusterMatrix, row: int, others: Array, entries: Array, out: Array) -> None:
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
            read_row(matrix, parts[part], others[:count], entries, read)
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
