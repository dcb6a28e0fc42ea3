"""The nearest clusters of some rows of the cluster matrix."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.linkage.merge_matrix import PREFETCH_AHEAD, read_row
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import N_NEIGHBORS, Array, ClusterMatrix, Link
from gpuclust.backends.threads import in_parallel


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
        read_row(matrix, row, active, entries, read)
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
