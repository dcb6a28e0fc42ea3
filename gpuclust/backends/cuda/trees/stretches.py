"""How the tree kernels share out their work. kernels/include/stretches.cuh reads this layout."""

import numpy as np

from gpuclust.backends.cuda.launcher import BUSY_BLOCKS, WARP
from gpuclust.backends.cuda.transfers import upload

MOST_SPAN = (
    WARP * WARP
)  # for a warp; kernels/trees/bin_scan.cu keeps a bit for each of a lane's positions
BUSY_WARPS = 4 * BUSY_BLOCKS
SHARED_WORDS = 12288  # as in kernels/include/bin_sums.cuh
NARROW = 4  # the same
# A block that sums in shared memory clears and adds up all its bins, so it needs this many rows.
SUMMING_SPANS = 1024, 32768


class Stretches:
    """Ranges of positions, each cut into stretches of at most `span`."""

    def __init__(self, begins: np.ndarray, ends: np.ndarray, span: int) -> None:
        layout = np.zeros((3, len(begins) + 1), np.int32)
        layout[0, :-1], layout[1, :-1] = begins, ends
        layout[2, 1:] = np.cumsum((ends - begins + span - 1) // span)
        self.first = layout[2]  # (n_ranges + 1,): each range's first stretch
        self.count = int(self.first[-1])
        self.arguments = upload(layout), len(begins), span


def warp_stretches(begins: np.ndarray, ends: np.ndarray, least_span: int = WARP) -> Stretches:
    """Cut ranges into stretches for warps, short enough to fill the device."""
    span = min(int((ends - begins).sum()) // BUSY_WARPS, MOST_SPAN)
    return Stretches(begins, ends, -(-max(span, least_span) // WARP) * WARP)


def feature_group(n_features: int, room: int) -> int:
    """Choose how many features a block takes: a power of two, with shared memory for `room`.

    If there is no room for even one, the block uses none, and takes as many as a warp can read.
    """
    most = min(room or WARP, WARP, 2 * n_features - 1)
    return 1 << most.bit_length() - 1


def summing_blocks(
    offsets: np.ndarray, n_features: int, n_bins: int, n_sums: int
) -> tuple[int, Stretches, int]:
    """Plan a kernel that calls sum_by_bin. Return its grid, its stretches and its feature group."""
    group = feature_group(n_features, SHARED_WORDS // ((2 * n_sums + 1) * n_bins))
    n_groups = -(-n_features // group)
    span = int(np.clip((offsets[-1] - offsets[0]) * n_groups // BUSY_BLOCKS, *SUMMING_SPANS))
    stretches = Stretches(offsets[:-1], offsets[1:], span)
    return stretches.count * n_groups, stretches, group
