"""Points as int8, each with its own step."""

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import launch, warps
from gpuclust.backends.layout import N_NEIGHBORS, Array, Codes
from gpuclust.backends.tiled.rounding import codes_of

LAYER, SHEET, STEP_WORDS = 16, 4, 8
MOST_FEATURES = 2**17  # with more, a sum of products could overflow int32
SLACK = 1 / 64  # int8 loses about a 150th of a point's length, and neighbours are a length apart
# This is estimated from the kernels' instructions, and only chooses between two exact searches.
SPEEDUP = 10.0


def filter_speedup(n_features: int) -> float:
    return SPEEDUP if n_features <= MOST_FEATURES else 0.0


def list_length(n: int, n_features: int) -> int:
    """A longer list would stall a whole warp more often, and take its shared memory."""
    return N_NEIGHBORS


def quantize(points: Array, rows: Array, origin: Array) -> Codes:
    n_rows, n_features = len(rows), points.shape[1]
    n_words = -(-n_features // (4 * STEP_WORDS)) * STEP_WORDS
    words, found = cupy.zeros((n_rows, n_words), np.int32), cupy.empty((3, n_rows))
    launch(
        "quantize", warps(n_rows), points, rows, origin, n_rows, n_features, n_words, words, found
    )
    return codes_of(words, found[0], found[1], found[2], SLACK)
