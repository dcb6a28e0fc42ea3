"""What ExKMC and bisection share: sums over one leaf's rows, and the scan for its best cut.

Both score a cut from the sums, on each side, of a matrix of values with one row for each row of
the data. Its columns are called channels: the centres for ExKMC, and the features for bisection.
"""

import numpy as np

from gpuclust.backends.layout import Array, Columns, SplitCriterion, Terms
from gpuclust.explainable.builders.best_first import Split
from gpuclust.explainable.problem import FIXED_POINT_RANGE, TreeProblem

# An upper bound on a gain is raised by this share, so that rounding cannot put the gain above it.
BOUND_SLACK = 1e-6


def channel_sums(
    problem: TreeProblem, values: Array, rows: Array, origin: np.ndarray
) -> np.ndarray:
    """Return (n_channels + 1,): the rows' weighted sums of values - origin, then their weight."""
    backend = problem.data.backend
    one_label, origins = rows * 0, backend.asarray(origin[None])
    sums = backend.cluster_sums(values, one_label, problem.data.weights, origins, rows)
    return backend.to_host(sums)[0]


def best_leaf_split(
    problem: TreeProblem,
    columns: Columns,
    values: Array,
    origin: np.ndarray,
    criterion: SplitCriterion,
    scale: float,
    ceiling: float = FIXED_POINT_RANGE,
) -> Split | None:
    """Find the best cut of the leaf whose rows are in `columns`, or None if it has no valid cut.

    The scan sums values - origin in fixed point, with the `scale` and `ceiling` of layout.Terms.
    """
    backend = problem.data.backend
    scales, ceilings = backend.asarray([scale], np.float64), backend.asarray([ceiling], np.float64)
    cuts = backend.best_split(
        columns,
        Terms(values, problem.data.weights, scales, ceilings),
        backend.asarray(origin),
        problem.data.fixed_point_weights,
        criterion,
        (problem.min_fixed_point_weight, problem.min_fixed_point_weight),
    )
    if cuts.features[0] < 0:
        return None
    gain = -cuts.scores[0] / scale / (scale if criterion == SplitCriterion.SQUARED_SUMS else 1)
    return Split(gain, int(cuts.features[0]), float(cuts.thresholds[0]))
