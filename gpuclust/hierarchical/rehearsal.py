"""The program that a first large linkage runs on a second core, to compile the loops that merge.

Meanwhile the linkage itself compiles those that search for neighbours, which it needs first.
"""

import sys

import numpy as np
from scipy.spatial.distance import pdist

from gpuclust.backends import sizes
from gpuclust.distances.metric import METRICS
from gpuclust.hierarchical.linkage import linkage


def rehearse(method: str, metric: str, dtype: str) -> None:
    """Run two tiny linkages that need no search of points."""
    sizes.SMALL_ROWS = 0
    X = np.random.default_rng(0).random((200, 2)).astype(dtype)
    linkage(pdist(X), method, backend="numpy")
    # So few points merge at once, from the matrix of their distances.
    p = 1 if METRICS[metric].takes_p else None  # any power but 2 compiles the same loops
    linkage(X[:20], method, metric, p=p, backend="numpy")


if __name__ == "__main__":
    rehearse(*sys.argv[1:])
