"""Distance matrices as people make them, checked and turned into condensed ones.

Every pass goes a few rows at a time, so that no copy of the input is made but the result.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import squareform

from gpuclust.backends.jit import by_size, compiled
from gpuclust.backends.threads import in_parallel
from gpuclust.validation import flagged_writable

MIRROR_ROWS = 64  # that are copied across the diagonal at once, which keeps both sides in cache
STRIPE = 16  # rows that are compared with their mirror image at once
FLOAT32_ROUNDINGS = 4e-6  # what a few dozen steps in float32 can add to a value near 1


def count_points(distances: np.ndarray) -> int:
    """Return the number of points that a condensed or a square matrix is about."""
    if distances.ndim == 2 and distances.shape[0] == distances.shape[1]:
        return len(distances)
    if distances.ndim != 1:
        raise ValueError(f"a precomputed matrix must be square; got shape {distances.shape}")
    n = (1 + math.isqrt(1 + 8 * len(distances))) // 2
    if n * (n - 1) // 2 != len(distances):
        raise ValueError(
            f"a 1-D input is a condensed distance matrix, but {len(distances)} is not n(n-1)/2 for "
            "any n; for points with one feature, pass a column: y.reshape(-1, 1)"
        )
    return n


def float_type(values: np.ndarray) -> np.dtype:
    return np.dtype(np.float32 if values.dtype == np.float32 else np.float64)


def is_usable_in_place(distances: np.ndarray) -> bool:
    is_plain = distances.dtype == float_type(distances) and distances.flags.c_contiguous
    return (
        distances.ndim == 1 and is_plain and not _are_rounding(distances, distances.min(initial=0))
    )


def check_distances(distances: np.ndarray, n: int, *, signed: bool) -> np.ndarray:
    """Return the distances as a condensed matrix. With `signed`, any but NaN and -inf will do."""
    if distances.dtype.kind == "c":
        raise ValueError("distances must be real; got complex numbers")
    if distances.ndim == 2:
        condensed = _upper_triangle(distances)
    else:
        condensed = flagged_writable(np.ascontiguousarray(distances, float_type(distances)))
    least = condensed.min(initial=0)
    if _are_rounding(condensed, least):
        is_own = not np.may_share_memory(condensed, distances)
        condensed, least = np.maximum(condensed, 0, out=condensed if is_own else None), 0
    if least > -np.inf if signed else least >= 0 and condensed.max(initial=0) < np.inf:
        return condensed

    for row in range(n):
        own = condensed[row * (2 * n - row - 1) // 2 :][: n - 1 - row]
        if not (is_valid := own > -np.inf if signed else (own >= 0) & (own < np.inf)).all():
            break
    value, rule = own[is_valid.argmin()], "numbers"
    if value > -np.inf:
        rule = "finite and not negative, except in single, complete, average and weighted linkage"
    raise ValueError(
        f"distances must be {rule}; row {row}, column {row + 1 + is_valid.argmin()} has {value}"
    )


def _are_rounding(distances: np.ndarray, least: float) -> bool:
    """Whether there are negative values, but none that rounding cannot explain."""
    return bool(least < 0 and -least <= rounding_of(distances))


def rounding_of(distances: np.ndarray) -> float:
    """Return how far from 0 a distance of 0 may have come out, if it was computed in float32."""
    sample = distances.flat[:: (distances.size // 4096) | 1].astype(np.float64)
    sample = np.abs(sample[np.isfinite(sample)])
    if not len(sample):
        return 0.0
    # A far value must not make the others look like rounding. One minus a cosine is at most 2.
    usual = max(np.quantile(sample, 0.75, method="lower"), min(sample.max(), 2))
    return float(min(FLOAT32_ROUNDINGS * max(usual, 1), 1e-3 * usual))


def _upper_triangle(square: np.ndarray) -> np.ndarray:
    row, column = find_asymmetry(square, hollow=True)
    if row >= 0:
        raise ValueError(
            "a precomputed matrix must hold distances: symmetric, with a zero diagonal; "
            f"row {row}, column {column} has {square[row, column]}"
            + (f" but its mirror image has {square[column, row]}" if row != column else "")
        )
    n, start = len(square), 0
    condensed = np.empty(n * (n - 1) // 2, float_type(square))
    for first, stripe in _stripes(square):
        for row, values in enumerate(stripe):
            stop = start + n - 1 - first - row
            condensed[start:stop], start = values[row + 1 :], stop
    return condensed


def _stripes(square: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a few rows at a time as floats, from the first one's diagonal entry on."""
    step = max(STRIPE, 2**14 // max(len(square), 1))
    for first in range(0, len(square), step):
        yield first, np.asarray(square[first : first + step, first:], float_type(square))


def find_asymmetry(square: np.ndarray, *, hollow: bool) -> tuple[int, int]:
    """Return the row and column of the entry that differs most from its mirror image, or -1s.

    With `hollow`, the diagonal must be 0 too.
    """
    worst, entry = 0.0, (-1, -1)
    for (first, upper), (_, lower) in zip(_stripes(square), _stripes(square.T), strict=True):
        if hollow and upper.diagonal().any():
            lower = lower.copy()
            np.fill_diagonal(lower, 0)
        elif np.array_equal(upper, lower):
            continue
        with np.errstate(invalid="ignore", over="ignore"):
            excess = np.abs(upper - lower)
        # Equal infinities agree, and a pair of NaN is refused later as no number.
        is_undefined = np.isnan(excess)
        excess[is_undefined] = np.where(np.isnan(upper) == np.isnan(lower), 0, np.inf)[is_undefined]
        if excess.max() > worst:
            row, column = divmod(int(excess.argmax()), excess.shape[1])
            worst, entry = excess.max(), (first + row, first + column)
    if worst == 0 or worst <= rounding_of(square):
        return -1, -1
    tolerance = max(symmetry_tolerance(rows[np.isfinite(rows)]) for _, rows in _stripes(square))
    return (-1, -1) if worst <= tolerance else entry


def symmetry_tolerance(values: np.ndarray) -> float:
    """Return how far from symmetric a matrix made from |x|^2 + |y|^2 - 2 x.y may be."""
    largest = max(values.max(initial=0), -values.min(initial=0))
    return float(np.sqrt(np.finfo(values.dtype).eps) * largest)


def looks_like_distances(X: np.ndarray) -> bool:
    """Whether a square matrix is symmetric, with zeros on its diagonal and nothing negative."""
    rounding = rounding_of(X)
    is_hollow = np.abs(X.diagonal()).max() <= rounding and X.min() >= -rounding
    return bool(is_hollow and X.any() and find_asymmetry(X, hollow=False)[0] < 0)


def square_matrix(condensed: np.ndarray, n: int, exponent: int, *, squared: bool) -> np.ndarray:
    """Return the float64 matrix of the distances times 2^exponent, or of the squares of those."""
    return by_size(_square_by_loops, n, _square_by_scipy)(condensed, n, exponent, squared)


def _square_by_scipy(condensed: np.ndarray, n: int, exponent: int, squared: bool) -> np.ndarray:
    values = squareform(condensed.astype(np.float64, copy=False), checks=False)
    values *= 2.0**exponent
    return np.square(values, out=values) if squared else values


def _square_by_loops(condensed: np.ndarray, n: int, exponent: int, squared: bool) -> np.ndarray:
    values = np.empty((n, n))
    in_parallel(
        _expand,
        -(-n // MIRROR_ROWS),
        8 * MIRROR_ROWS * n,
        condensed,
        2.0**exponent,
        squared,
        values,
    )
    return values


@compiled
def _expand(
    start: int, stop: int, condensed: np.ndarray, factor: float, squared: bool, out: np.ndarray
) -> None:
    n = len(out)
    for first in range(start * MIRROR_ROWS, min(stop * MIRROR_ROWS, n), MIRROR_ROWS):
        last = min(first + MIRROR_ROWS, n)
        for row in range(first, last):
            out[row, row] = 0
            offset = row * (2 * n - row - 3) // 2 - 1
            for column in range(row + 1, n):
                value = condensed[offset + column] * factor
                out[row, column] = value * value if squared else value
        for column in range(first + 1, n):
            for row in range(first, min(last, column)):
                out[column, row] = out[row, column]
