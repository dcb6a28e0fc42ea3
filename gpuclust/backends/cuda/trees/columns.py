"""The GPU's index of the columns: the code of each value, as binned/edges.py defines it."""

from typing import NamedTuple

import cupy
import numpy as np

from gpuclust.backends.binned.edges import edge_sample, edges_from
from gpuclust.backends.cuda.launcher import launch
from gpuclust.backends.cuda.pools import device_memory
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.cuda.trees.stretches import feature_group
from gpuclust.backends.layout import Array

SHARED_EDGES = 4096  # as in kernels/trees/columns.cu
ENCODED_AT_ONCE = 4096  # rows for each block, which first copies its edges
# A scan's table, and its window, each take at most this share of the free memory, and these bytes.
SCRATCH_SHARE, MOST_SCRATCH = 1 / 16, 2**30


class BinnedColumns(NamedTuple):
    """The bins of all the rows and centres, and the members of each open node.

    Within a node's segment of `members`, the rows come first, ascending, and then the centres.
    """

    X: Array
    centers: Array
    members: Array
    edges: np.ndarray  # (n_features, n_bins)
    codes: Array  # (n_rows + k, n_features) int32: the bins of all the rows, then of the centres
    scratch: int  # the bytes that a scan may use for its table, and again for its window

    def segment(self, begin: int, end: int) -> "BinnedColumns":
        """Return a view of one node's part of the columns."""
        return self._replace(members=self.members[begin:end])

    @property
    def values(self) -> tuple[Array, Array, int, int]:
        """The arguments that a kernel needs to look up a member's value."""
        return self.X, self.centers, *self.X.shape


def index_columns(X: Array, centers: Array) -> BinnedColumns:
    picks = upload(edge_sample(len(X), len(centers)))
    edges = edges_from(cupy, cupy.asnumpy, X[picks], len(X), cupy.asnumpy(centers))
    return bin_columns(X, centers, edges)


def bin_columns(X: Array, centers: Array, edges: np.ndarray) -> BinnedColumns:
    (n_rows, n_features), members = X.shape, cupy.arange(len(X) + len(centers), dtype=np.int32)
    codes, n_bins = cupy.empty((len(members), n_features), np.int32), edges.shape[1]
    group, on_device = feature_group(n_features, SHARED_EDGES // n_bins), upload(edges)
    for values, out in ((X, codes[:n_rows]), (centers, codes[n_rows:])):
        grid = -(-len(values) // ENCODED_AT_ONCE) * -(-n_features // group)
        launch(
            "encode", grid, values, on_device, *values.shape, n_bins, group, ENCODED_AT_ONCE, out
        )
    scratch = min(int(device_memory()[1] * SCRATCH_SHARE), MOST_SCRATCH)
    return BinnedColumns(X, centers, members, edges, codes, scratch)
