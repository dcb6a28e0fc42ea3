"""Bring points and distances into a range where no sum overflows, and results back from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends.layout import Norm
from gpuclust.backends.threads import in_parallel
from gpuclust.distances.metric import Metric

# Coordinates are scaled to this power of two: their squares then fit float32, with room below.
USUAL_EXPONENT = 32
# For each power to which values will be raised, these are the exponents that they may lie between.
# The upper leaves room for sums, and the lower for differences in a value's last digit.
EXPONENT_RANGES = {1: (-1000, 470), 2: (-440, 470), 4: (-200, 235)}
_BLOCK_ENTRIES = 2**16
_EXPONENT_STEP = 120  # 2 to this power is a normal float32, and so is its inverse


class Scaled(NamedTuple):
    """Points that were multiplied by a power of two, which rounds nothing."""

    points: np.ndarray
    exponent: int  # distances are 2^exponent times the true ones
    fits_float32: bool = True  # whether their squares do


def scale_for_metric(metric: Metric, X: np.ndarray, dtype: Any, power: int = 1) -> Scaled:
    """Return points whose distances by metric.measure are 2^exponent times the metric's for X.

    `power` is the highest to which the caller raises those distances.
    """
    if metric.definition.on_unit_rows:
        # Rounded to float32, rows of nearly one direction would lose their differences.
        scaled = scale(unit_rows(X), np.float64, None)
        return scaled._replace(exponent=2 * scaled.exponent + 1)
    if metric.is_squared_length:
        scaled = scale(X, dtype, 2 * power)
        return scaled._replace(exponent=2 * scaled.exponent)
    return scale(X, dtype, max(power, 2 if metric.measure.norm == Norm.SQUARES else 1))


def unscale(values: Any, exponent: Any) -> np.ndarray:
    """Divide by 2^exponent. A result beyond float64's range becomes infinite."""
    with np.errstate(over="ignore"):
        return np.ldexp(values, -exponent)


def check_range(distances: np.ndarray) -> None:
    """Refuse distances that overflowed when they were unscaled."""
    if np.isinf(distances).any():
        raise ValueError(
            "the distances exceed float64's range (about 1.8e308); scale the data down"
        )


def _by_blocks(work: Any, X: np.ndarray) -> None:
    """Call work(rows) on all cores, for slices of rows that stay in a core's cache."""
    step = _BLOCK_ENTRIES // X.shape[1] + 1

    def run(start: int, stop: int) -> None:
        for block in range(start, stop):
            work(slice(block * step, (block + 1) * step))

    in_parallel(run, -(-len(X) // step), 8 * step * X.shape[1])


def unit_rows(X: np.ndarray) -> np.ndarray:
    """Scale each row to length 1.

    Cosine distance is half the squared distance of such rows. Unlike 1 - cosine, that keeps its
    precision for rows of nearly one direction.
    """
    units, largest = np.empty(X.shape), np.empty(len(X))

    def normalize(rows: slice) -> None:
        largest[rows] = np.abs(X[rows]).max(axis=1)
        if largest[rows].all():
            own = np.divide(X[rows], largest[rows, None], out=units[rows])
            own *= 1 / np.sqrt(np.einsum("if,if->i", own, own))[:, None]

    _by_blocks(normalize, X)
    if not largest.all():
        raise ValueError(f"row {largest.argmin()} is all zeros, so it has no cosine distance")
    return units


def scale(X: np.ndarray, dtype: Any, power: int | None) -> Scaled:
    """Copy X, move far-off columns to the origin, and multiply by a power of two, all exactly.

    `power` is the highest to which differences will be raised, or None for rows of one length. The
    copy is float64 where `dtype` might not hold it.
    """
    low, high = _column_extremes(X)
    # The difference of two floats within a factor of two has no rounding (Sterbenz).
    shift = low * ((low > 0) & (high / 2 <= low)) + high * ((high < 0) & (low / 2 >= high))
    reach = np.maximum(high - shift, shift - low)
    top = USUAL_EXPONENT
    if power and (X.dtype != np.float32 or power > 2):
        top = _top_exponent(X, shift, reach, power)
    exponent = top - math.frexp(reach.max())[1]
    points = np.empty(X.shape, dtype if exponent >= 0 and top == USUAL_EXPONENT else np.float64)
    shift = shift.astype(points.dtype)

    def move(rows: slice) -> None:
        own = np.subtract(X[rows], shift, out=points[rows])
        # The whole factor may be too large for a float, so it is applied in steps.
        for done in range(0, abs(exponent), _EXPONENT_STEP):
            own *= 2.0 ** math.copysign(min(abs(exponent) - done, _EXPONENT_STEP), exponent)
        own += 0.0  # turns -0 into 0, so that equal rows have equal bits

    _by_blocks(move, X)
    return Scaled(points, exponent, top == USUAL_EXPONENT)


def _column_extremes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # NumPy reduces long rows much faster than short ones, so several are read as one.
    joined = min(512 // X.shape[1] + 1, len(X))
    found = [X[len(X) // joined * joined :]]

    def reduce(rows: slice) -> None:
        found.extend(how(long_rows[rows], axis=0).reshape(joined, -1) for how in (np.min, np.max))

    long_rows = X[: len(X) // joined * joined].reshape(len(X) // joined, -1)
    _by_blocks(reduce, long_rows)
    candidates = np.concatenate(found, dtype=np.float64)
    return candidates.min(axis=0), candidates.max(axis=0)


def _top_exponent(X: np.ndarray, shift: np.ndarray, reach: np.ndarray, power: int) -> int:
    """Return the exponent that the largest value needs for small rows to stay distinct."""
    column, (lowest, highest) = int(reach.argmax()), EXPONENT_RANGES[power]
    along = np.abs(X[:, column] - shift[column])
    # A row is small only if it is small in the widest column, which few rows are.
    rows = np.flatnonzero(along <= math.ldexp(reach[column], lowest - USUAL_EXPONENT))
    if len(rows) < 2:
        return USUAL_EXPONENT
    sizes = np.abs(X[rows] - shift).max(axis=1)
    for top in (USUAL_EXPONENT, highest):
        is_tiny = sizes < math.ldexp(reach[column], lowest - top)
        tiny = X[rows[is_tiny]]
        if (tiny == tiny[:1]).all():
            return top
    far = int(along.argmax())
    raise ValueError(
        f"the range of the values is too wide for float64: row {far}, column {column} has "
        f"{X[far, column]:.6g}, while other rows reach only {sizes[is_tiny].max():.3g}; "
        "if it marks missing data, drop or replace it"
    )


def distance_exponent(condensed: np.ndarray, power: int) -> int:
    """Return the exponent of a factor under which sums of the distances' powers stay in range."""
    lowest, highest = (-1074, 960) if power == 1 else (-500, 470)
    largest = max(float(condensed.max(initial=0)), -float(condensed.min(initial=0)))
    if largest == math.inf:
        largest = max(np.abs(part[part < np.inf]).max(initial=0) for part in _parts(condensed))
    if condensed.dtype == np.float32 or not largest:
        return 0
    exponent = min(highest - math.frexp(largest)[1], 1000)
    if power == 1:
        return min(exponent, 0) if largest > 2.0**-500 else exponent
    floor = math.ldexp(1, lowest - exponent)
    for part in _parts(condensed if condensed.min() < floor else condensed[:0]):
        if (is_tiny := (part > 0) & (part < floor)).any():
            raise ValueError(
                f"the range of the distances is too wide to square in float64: from "
                f"{part[is_tiny].min():.3g} to {largest:.3g}; if the largest marks pairs that were "
                "not compared, use infinity with single, complete, average or weighted linkage"
            )
    return exponent


def _parts(values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, range(_BLOCK_ENTRIES, len(values), _BLOCK_ENTRIES))
