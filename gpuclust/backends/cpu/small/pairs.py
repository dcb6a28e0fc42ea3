"""Distances between points, in float64: of listed pairs, and of all the pairs of two sets."""

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from gpuclust.backends.cpu.small.distance_blocks import block_totals
from gpuclust.backends.layout import FOLDS, Array, Measure, Norm, Totals, clusters_of
from gpuclust.backends.threads import in_parallel, one_blas_thread
from gpuclust.backends.tiled.layout import expansion_margin

BLOCK_ROWS, LEAST_BLOCKS = 128, 32
PAIR_ENTRIES = 2**16
# With fewer features or less work, a matrix product saves less than it costs to check.
PRODUCT_FEATURES, PRODUCT_WORK = 32, 5_000_000
PRODUCT_ERROR = 1e-10  # the most that a squared distance from a product may be off, as a share
_SCIPY_NAMES: dict[int, str] = {
    Norm.SQUARES: "sqeuclidean",
    Norm.CITYBLOCK: "cityblock",
    Norm.CHEBYSHEV: "chebyshev",
}


def pair_distances(A: Array, a: Array, B: Array, b: Array, measure: Measure) -> Array:
    out, step = np.empty(len(a)), PAIR_ENTRIES // A.shape[1] + 1
    for first in range(0, len(a), step):
        pairs = slice(first, first + step)
        out[pairs] = _lengths(np.subtract(A[a[pairs]], B[b[pairs]], dtype=np.float64), measure)
    return out


def _lengths(differences: Array, measure: Measure) -> Array:
    """Return the norm along the last axis. The differences are overwritten."""
    if measure.norm == Norm.SQUARES:
        return np.einsum("...f,...f->...", differences, differences)
    if measure.norm == Norm.ARC:
        chords = np.sqrt(np.einsum("...f,...f->...", differences, differences))
        return 2 * np.arcsin(np.minimum(chords / 2, 1))
    np.abs(differences, out=differences)
    if measure.norm == Norm.CITYBLOCK:
        return differences.sum(axis=-1)
    largest = differences.max(axis=-1)
    if measure.norm == Norm.CHEBYSHEV:
        return largest
    # Dividing by the largest keeps every power in range.
    differences /= np.where(largest > 0, largest, 1)[..., None]
    return largest * (differences**measure.p).sum(axis=-1) ** (1 / measure.p)


def condensed_distances(points: Array, measure: Measure) -> Array:
    """Return the norm's values for all pairs of the points, in the order of SciPy's pdist."""
    if measure.norm not in _SCIPY_NAMES or len(points) * points.size >= PRODUCT_WORK * 4:
        return squareform(all_distances(points, points, measure, upper=True), checks=False)
    return pdist(points, _SCIPY_NAMES[measure.norm])


def all_distances(A: Array, B: Array, measure: Measure, upper: bool = False) -> Array:
    """Return the norm's value for each row of A and of B. `upper` skips the lower triangle."""
    out = np.empty((len(A), len(B)))
    is_wide = A.shape[1] >= PRODUCT_FEATURES and len(A) * B.size >= PRODUCT_WORK
    products = _Products(A, B) if is_wide and measure.norm == Norm.SQUARES else None
    # Only a product gains from tall blocks. Short ones follow the diagonal, and share out evenly.
    step = BLOCK_ROWS if products else min(len(A) // LEAST_BLOCKS + 1, BLOCK_ROWS)

    def fill(start: int, stop: int) -> None:
        for first in range(start * step, stop * step, step):
            rows, columns = slice(first, first + step), slice(first if upper else 0, None)
            if products:
                out[rows, columns] = products.squares(rows, columns)
            elif measure.norm not in _SCIPY_NAMES:
                out[rows, columns] = _by_differences(A[rows], B[columns], measure)
            else:
                out[rows, columns] = cdist(A[rows], B[columns], _SCIPY_NAMES[measure.norm])

    work = fill, -(-len(A) // step), step * B.size
    if products:
        with one_blas_thread():
            in_parallel(*work)
    else:
        in_parallel(*work)
    return out


class _Products:
    """Squared distances as |a|^2 + |b|^2 - 2 a.b, but for the pairs where that cancels."""

    def __init__(self, A: Array, B: Array) -> None:
        # The origin is made of the columns' own values, so that whole numbers keep their ties.
        sample = np.sort(B[:: len(B) // 15 + 1], axis=0)
        origin = sample[len(sample) // 2]
        self._A, self._B, self._a = A, B, A - origin
        self._b = self._a if B is A else B - origin
        self._a_squares, self._b_squares = (np.einsum("if,if->i", x, x) for x in (self._a, self._b))
        self._least_share = expansion_margin(A.shape[1], 2.0**-52) / PRODUCT_ERROR

    def squares(self, rows: slice, columns: slice) -> Array:
        lengths = self._a_squares[rows, None] + self._b_squares[columns]
        squares = lengths - 2 * (self._a[rows] @ self._b[columns].T)
        is_doubtful = squares <= self._least_share * lengths
        A, B = self._A[rows], self._B[columns]
        for row in np.flatnonzero(is_doubtful.any(axis=1)):
            others = np.flatnonzero(is_doubtful[row])
            chosen = slice(None) if 3 * len(others) > len(B) else others
            squares[row, chosen] = cdist(A[row, None], B[chosen], "sqeuclidean")[0]
        return squares


def _by_differences(A: Array, B: Array, measure: Measure) -> Array:
    step = PAIR_ENTRIES // B.size + 1
    blocks = (A[first : first + step, None] - B for first in range(0, len(A), step))
    return np.concatenate([_lengths(block, measure) for block in blocks])


def cluster_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    clusters = clusters_of(offsets, rows)
    ends = np.minimum(offsets[: clusters.stop + 1], rows.stop)
    by_row = block_totals(_block(points, rows, rows.stop, measure, root), ends, rows.start)
    return by_cluster(by_row, offsets, rows)


def row_totals(
    points: Array, offsets: np.ndarray, rows: range, measure: Measure, root: bool
) -> Totals:
    return block_totals(_block(points, rows, offsets[-1], measure, root), offsets, offsets[-1])


def _block(points: Array, rows: range, stop: int, measure: Measure, root: bool) -> Array:
    block = all_distances(points[rows.start : rows.stop], points[:stop], measure)
    return np.sqrt(block, out=block) if root else block


def by_cluster(by_row: Totals, offsets: np.ndarray, rows: range) -> Totals:
    """Combine the totals of those rows that are in one cluster."""
    clusters = clusters_of(offsets, rows)
    firsts = np.maximum(offsets[clusters.start : clusters.stop] - rows.start, 0)
    return Totals(*(fold.reduceat(v, firsts) for fold, v in zip(FOLDS, by_row, strict=True)))
