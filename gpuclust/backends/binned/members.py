"""From the members of the open nodes to all the rows, in array operations alone."""

from typing import Any

import numpy as np

from gpuclust.backends.layout import Array, Columns


def spread_to_rows(xp: Any, columns: Columns, offsets: np.ndarray, by_node: Array) -> Array:
    spread, members = xp.zeros(len(columns.X) + len(columns.centers)), columns.members
    ends = xp.asarray(offsets[1:])
    spread[members] = by_node[xp.searchsorted(ends, xp.arange(len(members)), side="right")]
    return spread[: len(columns.X)]
