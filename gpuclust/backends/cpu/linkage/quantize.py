"""Points as int16, two to a word, and their exact products in vector registers.

Every x86 processor with AVX2 multiplies those twice as fast as float32. AVX2 is no faster on int8,
whose bounds would be 30 times as loose.
"""

import math
from typing import Any

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import compiled, inlined, reassociated
from gpuclust.backends.layout import N_NEIGHBORS, Array, Codes
from gpuclust.backends.threads import in_parallel
from gpuclust.backends.tiled.rounding import LEAST_LENGTH, codes_of

LANES = simd.FLOAT32_LANES  # the points of a layer
# A point's integers have this length. So each fits int16, and every sum of products fits int32.
CODE_LENGTH = 32_000
MOST_FEATURES = 2**20  # with more, rounding would cost over a hundredth of a length
# The arithmetic is twice as fast, a tile often serves both its sides, and no boxes are tested.
SPEEDUP = 4.0
LONG_LIST = 4 * N_NEIGHBORS
# Long lists start at these sizes, where the memory check already leaves room for them.
LONG_LISTS_FROM_FEATURES, LONG_LISTS_FROM_VALUES = 192, 2**22


def filter_speedup(n_features: int) -> float:
    return SPEEDUP if simd.HAS_PAIR_PRODUCTS and n_features <= MOST_FEATURES else 0.0


def list_length(n: int, n_features: int) -> int:
    """Where a search is dear, a longer list repays its upkeep in the searches that it saves."""
    is_dear = n_features >= LONG_LISTS_FROM_FEATURES and n * n_features >= LONG_LISTS_FROM_VALUES
    return LONG_LIST if is_dear else N_NEIGHBORS


@reassociated
def _round_point(point: Array, origin: Array, integers: Array) -> tuple[float, float, float]:
    """Return the step of the integers, and the squared lengths of what is kept and lost."""
    squared_length = 0.0
    for feature in range(len(point)):
        squared_length += (point[feature] - origin[feature]) ** 2
    length = np.sqrt(squared_length)
    step = length / CODE_LENGTH
    inverse = 1 / step if length > LEAST_LENGTH else 0.0
    kept = lost = 0.0
    for feature in range(len(point)):
        value = point[feature] - origin[feature]
        rounded = np.rint(value * inverse)
        integers[feature] = np.int32(rounded)
        kept += (rounded * step) ** 2
        lost += (value - rounded * step) ** 2
    return step, kept, lost


@compiled
def _quantize(
    start: int, stop: int, points: Array, rows: Array, origin: Array, integers: Array, found: Array
) -> None:
    for at in range(start, stop):
        step, kept, lost = _round_point(points[rows[at]], origin, integers[at])
        found[0, at], found[1, at], found[2, at] = step, kept, lost


def quantize(points: Array, rows: Array, origin: Array) -> Codes:
    n_features = points.shape[1]
    words, found = np.zeros((len(rows), -(-n_features // 2)), np.int32), np.empty((3, len(rows)))
    arguments = points, rows, origin, words.view(np.int16), found
    in_parallel(_quantize, len(rows), 40 + 4 * n_features, *arguments)
    # Rounding loses sqrt(n_features / 12) steps, and neighbours are a little under a length apart.
    slack = 2.5 * math.sqrt(n_features / 12) / CODE_LENGTH
    return codes_of(words, found[0], found[1], found[2], slack)


@inlined
def products(words: Array, rows: Array, at: int, layers: Array, layer: int) -> tuple[Any, ...]:
    """Return the products of the four rows from rows[at] with each lane of a layer, as floats."""
    n_words = words.shape[1]
    # Numba would test a signed index for being negative.
    r0, r1 = rows[np.uint64(at)] * n_words, rows[np.uint64(at + 1)] * n_words
    r2, r3 = rows[np.uint64(at + 2)] * n_words, rows[np.uint64(at + 3)] * n_words
    t0 = t1 = t2 = t3 = simd.filled(words, 0)
    for word in range(n_words):
        column = simd.load(layers, (layer * n_words + word) * LANES)
        t0 = simd.add_pair_products(t0, simd.broadcast_word(words, r0, word), column)
        t1 = simd.add_pair_products(t1, simd.broadcast_word(words, r1, word), column)
        t2 = simd.add_pair_products(t2, simd.broadcast_word(words, r2, word), column)
        t3 = simd.add_pair_products(t3, simd.broadcast_word(words, r3, word), column)
    return simd.as_float32(t0), simd.as_float32(t1), simd.as_float32(t2), simd.as_float32(t3)
