"""The tile routine: distances from a few rows to one panel, in vector registers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.jit import inlined, reassociated, subroutine
from gpuclust.backends.layout import Array, Measure, Norm
from gpuclust.backends.tiled.layout import TILE

STRIP = 4  # rows that share each load from the panel
WHOLE = 2**40  # more features than any row has
# The rounding of a float32 sum grows with its terms, so long ones are made of sums this short.
FLOAT32_CHUNK = 64
# A Chebyshev fit of (arcsin(s) / s - 1) / s^2 as a polynomial in s^2, for s up to 1/2. With the
# highest power first, it gives the arcsine to a relative 1e-15.
ARCSINE_TERMS = (
    0.027871289137110143,
    -0.006822043980671263,
    0.015445133336819308,
    0.0102896411236249,
    0.014140941807431192,
    0.017337192543712077,
    0.022373010066676288,
    0.030381917485400308,
    0.044642857578717755,
    0.07499999999726302,
    0.1666666666666695,
)


def plain(measure: Measure) -> Measure:
    """Return the measure with plain numbers, so that Numba sees one type, and no needless power.

    Numba drops the untaken branch of `p is None`, so Euclidean loops compile no other norm.
    """
    is_squared = measure.norm in (Norm.SQUARES, Norm.EXPANDED)
    p: Any = None if is_squared else float(measure.p)
    return Measure(int(measure.norm), p, int(measure.link))


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@inlined
def add_square(total: Any, a: Any, b: Any) -> Any:
    difference = a - b
    return simd.multiply_add(difference, difference, total)


@inlined
def add_absolute(total: Any, a: Any, b: Any) -> Any:
    return total + simd.separation(a, b)


@inlined
def keep_largest(total: Any, a: Any, b: Any) -> Any:
    return simd.greater(total, simd.separation(a, b))


@inlined
def add_product(total: Any, a: Any, b: Any) -> Any:
    return simd.multiply_add(a, b, total)


def _strip_of(step: Callable[..., Any], float32_chunk: int = WHOLE) -> Callable[..., None]:
    @inlined
    def strip(rows: Array, picks: Array, panel: Array, out: Array) -> None:
        stride, n_features = rows.shape[1], len(panel) - 1
        chunk = float32_chunk if simd.is_float32(out) else WHOLE
        r0, r1, r2, r3 = picks[0] * stride, picks[1] * stride, picks[2] * stride, picks[3] * stride
        for lane in range(0, TILE, simd.width(out)):
            for first in range(0, n_features, chunk):
                t0 = t1 = t2 = t3 = simd.filled(out, 0)
                for feature in range(first, min(first + chunk, n_features)):
                    column = simd.load(panel, feature * TILE + lane)
                    t0 = step(t0, simd.broadcast(rows, r0 + feature), column)
                    t1 = step(t1, simd.broadcast(rows, r1 + feature), column)
                    t2 = step(t2, simd.broadcast(rows, r2 + feature), column)
                    t3 = step(t3, simd.broadcast(rows, r3 + feature), column)
                if chunk != WHOLE and first:
                    t0 = t0 + simd.load(out, lane)
                    t1 = t1 + simd.load(out, TILE + lane)
                    t2 = t2 + simd.load(out, 2 * TILE + lane)
                    t3 = t3 + simd.load(out, 3 * TILE + lane)
                simd.store(out, lane, t0)
                simd.store(out, TILE + lane, t1)
                simd.store(out, 2 * TILE + lane, t2)
                simd.store(out, 3 * TILE + lane, t3)

    return strip


_squares = _strip_of(add_square, float32_chunk=FLOAT32_CHUNK)
_absolutes = _strip_of(add_absolute, float32_chunk=FLOAT32_CHUNK)
_largest = _strip_of(keep_largest)
_products = _strip_of(add_product)


@inlined
def _expand(rows: Array, picks: Array, panel: Array, out: Array) -> None:
    last = len(panel) - 1
    for row in range(STRIP):
        length = simd.broadcast(rows, picks[row] * rows.shape[1] + last)
        for lane in range(0, TILE, simd.width(out)):
            lengths = length + simd.load(panel, last * TILE + lane)
            products = simd.load(out, row * TILE + lane)
            bound = simd.multiply_add(products, simd.filled(out, -2), lengths)
            simd.store(out, row * TILE + lane, simd.greater(bound, simd.filled(out, 0)))


@subroutine
def _minkowski(p: float, rows: Array, picks: Array, panel: Array, out: Array) -> None:
    """Turn largest differences into p-norms. Dividing by them keeps every power in range."""
    for row in range(STRIP):
        for lane in range(TILE):
            out[row, lane] = p_norm(rows[picks[row]], panel[:-1, lane], out[row, lane], p)


@subroutine
def _arcs(out: Array) -> None:
    """Turn squared chords of the unit sphere into arcs. The library's arcsine has no vectors."""
    zero, quarter, half = simd.filled(out, 0), simd.filled(out, 0.25), simd.filled(out, 0.5)
    for at in range(0, STRIP * TILE, simd.width(out)):
        squared_sine = simd.load(out, at) * quarter
        sine = simd.root(squared_sine)
        # Past 1/2, arcsin(s) is pi / 2 - 2 arcsin(sqrt((1 - s) / 2)).
        rest = simd.greater(half - half * sine, zero)
        square, series = simd.where_less(half, sine, rest, squared_sine), zero
        for term in ARCSINE_TERMS:
            series = simd.multiply_add(series, square, simd.filled(out, term))
        small = simd.root(square)
        angle = simd.multiply_add(small * square, series, small)
        far = simd.multiply_add(angle, simd.filled(out, -4), simd.filled(out, np.pi))
        simd.store(out, at, simd.where_less(half, sine, far, angle + angle))


@inlined
def p_norm(a: Array, b: Array, largest: float, p: float) -> float:
    if largest == 0:
        return 0.0
    total = 0.0
    whole = int(min(p, 64.0))
    for feature in range(len(b)):
        ratio = abs(np.float64(a[feature]) - b[feature]) / largest
        total += ratio**whole if whole == p else ratio**p
    return largest * total ** (1 / p)


@inlined
def _strip_by_norm(
    norm: int, p: float | None, rows: Array, picks: Array, panel: Array, out: Array
) -> None:
    if p is None:
        if norm == Norm.EXPANDED:
            _products(rows, picks, panel, out)
            _expand(rows, picks, panel, out)
        else:
            _squares(rows, picks, panel, out)
    elif norm == Norm.CITYBLOCK:
        _absolutes(rows, picks, panel, out)
    elif norm == Norm.ARC:
        _squares(rows, picks, panel, out)
        _arcs(out)
    else:
        _largest(rows, picks, panel, out)
        if norm == Norm.MINKOWSKI:
            _minkowski(p, rows, picks, panel, out)


@subroutine
def distance_strip(measure: Measure, rows: Array, picks: Array, panel: Array, out: Array) -> None:
    """Fill out (STRIP, TILE) with the tile values of rows[picks[:STRIP]] and the panel."""
    _strip_by_norm(measure.norm, measure.p, rows, picks, panel, out)


@reassociated
def _distance_by_norm(a: Array, b: Array, norm: int, p: float | None) -> float:
    total = 0.0
    if p is None:
        for feature in range(len(a)):
            difference = np.float64(a[feature]) - b[feature]
            total += difference * difference
    elif norm == Norm.CITYBLOCK:
        for feature in range(len(a)):
            total += abs(np.float64(a[feature]) - b[feature])
    elif norm == Norm.ARC:
        for feature in range(len(a)):
            difference = np.float64(a[feature]) - b[feature]
            total += difference * difference
        total = 2 * math.asin(min(math.sqrt(total) / 2, 1.0))
    else:
        for feature in range(len(a)):
            total = max(total, abs(np.float64(a[feature]) - b[feature]))
        if norm == Norm.MINKOWSKI:
            total = p_norm(a, b, total, p)
    return total


@inlined
def point_distance(a: Array, b: Array, measure: Measure) -> float:
    """Return the norm's value for two points, in float64."""
    return _distance_by_norm(a, b, measure.norm, measure.p)


@inlined
def unpack(panel: Array, rows: Array) -> None:
    """Transpose a panel into TILE rows, which the tile routine then reads in order."""
    for feature in range(len(panel)):
        for lane in range(TILE):
            rows[lane, feature] = panel[feature, lane]


@inlined
def fetch_ahead(points: Array, rows: Array, at: int) -> None:
    """Start to load a later row. Rows picked from a large matrix would each wait for memory."""
    first = np.int64(rows[min(at + 12, len(rows) - 1)]) * points.shape[1]
    for feature in range(0, min(points.shape[1], 32) + 7, 8):
        simd.prefetch(points, first + feature)
