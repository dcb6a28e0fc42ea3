"""The scan of best_split.py with no bins, for a node with few rows or with many channels."""

import numpy as np

from gpuclust.backends.cpu import simd
from gpuclust.backends.cpu.trees.best_split_scores import SplitScoring, load_row, score_sides
from gpuclust.backends.cpu.trees.columns import BinnedColumns
from gpuclust.backends.jit import compiled
from gpuclust.backends.layout import Array, Cuts
from gpuclust.backends.threads import in_parallel


@compiled
def _load_rows(start: int, stop: int, scoring: SplitScoring, rows: Array, vectors: Array) -> None:
    for at in range(start, stop):
        load_row(scoring, np.uint32(rows[at]), vectors[at])


@compiled
def _scan_whole(
    values: Array, order: Array, vectors: Array, totals: Array, scoring: SplitScoring, found: Cuts
) -> None:
    """Score every cut of some features. `values` and `order` are (n_features, n_rows)."""
    width, weight_at = vectors.shape[1], len(scoring.origin)
    left, most_left = np.empty(width, np.int64), totals[weight_at] - scoring.min_right_weight
    for feature in range(len(values)):
        left[:], own, rows = 0, values[feature], order[feature]
        for at in range(len(rows) - 1):
            for lane in range(0, width, 8):
                simd.prefetch(vectors, rows[at + 1] * width + lane)
                simd.add_octet(left, lane, vectors, rows[at] * width + lane)
            if (
                own[rows[at]] < own[rows[at + 1]]
                and scoring.min_left_weight <= left[weight_at] <= most_left
            ):
                score = score_sides(scoring, left, left, totals, 0)
                if score < found.scores[feature]:
                    found.scores[feature], found.thresholds[feature] = score, own[rows[at]]


def best_of_all_cuts(columns: BinnedColumns, scoring: SplitScoring) -> Cuts:
    """Find the best cut with no bins."""
    rows, n_features = columns.members, columns.X.shape[1]
    vectors = np.zeros((len(rows), (len(scoring.origin) + 8) // 8 * 8), np.int64)
    in_parallel(_load_rows, len(rows), 4 * vectors.shape[1], scoring, rows, vectors)
    totals, found = (
        vectors.sum(axis=0),
        Cuts(np.arange(n_features), np.zeros(n_features), np.full(n_features, np.inf)),
    )

    def scan(start: int, stop: int) -> None:
        values = np.array(columns.X[rows, start:stop].T, np.float64, order="C")
        own = Cuts(*(field[start:stop] for field in found))
        _scan_whole(values, values.argsort(axis=1), vectors, totals, scoring, own)

    in_parallel(scan, n_features, len(rows) * (100 + 4 * vectors.shape[1]))
    best = found.scores.argmin(axis=0, keepdims=True)
    features = np.where(found.scores[best] < np.inf, best, -1)
    return Cuts(features, found.thresholds[best], found.scores[best])
