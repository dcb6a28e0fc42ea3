"""The scale of each column, and whether a few columns' units would decide all the distances."""

from functools import partial

import numpy as np
from scipy.cluster import hierarchy

from gpuclust.backends.layout import Array
from gpuclust.backends.threads import in_parallel
from gpuclust.distributed.chunked.on_host import combined
from gpuclust.tables.columns import UNSCALED, Column

# Two rows of different categories differ in two features, which then add 1 to a squared distance.
CATEGORY_SPAN = 2**0.5
SWAMPING = 20  # A column swamps those of less variance if its own is this many times their total.
FEW_COLUMNS = 3  # or half of them. Among many, some always have next to no variance.
# Groups are well separated if they leave at most this share of the spread that as many equal parts
# of evenly spread points would. In one column, two groups must then be 6 deviations apart.
SEPARATED = 0.4
MOST_GROUPS, LEAST_GROUP_SHARE, GROUPED_ROWS = 8, 0.05, 400


def with_scales(
    columns: list[Column], values: Array, weights: Array | None, scale: str, is_norm: bool
) -> list[Column]:
    """Scaling to [0, 1] comes first, so that the variance neither overflows nor underflows."""
    steps = np.tile(UNSCALED, (len(columns), 1))
    if scale != "none":
        steps[:, 0] = values.min(axis=0)
        steps[:, 1] = _or_one(values.max(axis=0) - steps[:, 0])
    if scale == "standard":
        weights = None if weights is None else weights / weights.max()
        for power in (1, 2):
            sums = combined(np.add, partial(_moments, steps.copy(), power), values, weights)
            steps[:, 1 + power] = (sums[0] / sums[1]) ** (1 / power)
        steps[:, 3] = _or_one(steps[:, 3])
    scaled = []
    for column, own in zip(columns, steps.tolist(), strict=True):
        if column.role in ("flag", "category"):
            own = [0.0, CATEGORY_SPAN if is_norm and column.role == "category" else 1.0, 0.0, 1.0]
        scaled.append(column._replace(scale=(*own[:3], own[3] / column.weight**0.5)))
    return scaled


def _moments(steps: np.ndarray, power: int, values: np.ndarray, weights: Array) -> np.ndarray:
    """Return each column's weighted sum of this power of its offsets, and the total weight."""
    step = 2**16 // values.shape[1] + 1
    sums = np.zeros((-(-len(values) // step), 2, values.shape[1]))

    def add_up(start: int, stop: int) -> None:
        for block in range(start, stop):
            rows = slice(block * step, (block + 1) * step)
            # Each column is summed in one order, so the layout in memory changes no digit.
            offsets = np.subtract(values[rows].T, steps[:, :1], order="C")
            offsets /= steps[:, 1:2]
            offsets -= steps[:, 2:3]
            offsets **= power
            sums[block, 0] = (offsets if weights is None else offsets * weights[rows]).sum(axis=1)
            sums[block, 1] = offsets.shape[1] if weights is None else weights[rows].sum()

    in_parallel(add_up, len(sums), 2**18)
    return sums.sum(axis=0)


def _or_one(spreads: np.ndarray) -> np.ndarray:
    return np.where(spreads > 0, spreads, 1)


def swamping_columns(sample: np.ndarray) -> list[int]:
    """Return the few columns that would decide all the distances, unless they show clear groups."""
    with np.errstate(over="ignore", invalid="ignore"):
        variances = np.nan_to_num(sample.var(axis=0, dtype=np.float64), posinf=1e300)
    order = np.argsort(-variances, kind="stable")[: np.count_nonzero(variances)]
    rest = variances[order][::-1].cumsum()[::-1]
    is_above = (variances[order][:-1] / SWAMPING > rest[1:])[: max(len(order) // 2, FEW_COLUMNS)]
    if not is_above.any():
        return []
    found = order[: is_above.argmax() + 1]
    return [] if _are_in_groups(sample[:, found].astype(np.float64)) else found.tolist()


def _are_in_groups(X: np.ndarray) -> bool:
    X = X[np.lexsort(X.T)][np.unique(np.linspace(0, len(X) - 1, GROUPED_ROWS).astype(int))]
    X = X / abs(X).max()
    Z = hierarchy.linkage(X, "ward")
    # Each of Ward's merges adds half its squared height to the sum of squares within the groups.
    within = np.append((Z[:, 2] ** 2).cumsum()[::-1], 0)
    for k in range(2, max(min(MOST_GROUPS, len(X) // 5), 2) + 1):
        sizes = np.bincount(hierarchy.fcluster(Z, k, "maxclust"))[1:]
        is_apart = within[k - 1] < SEPARATED * k ** (-2 / X.shape[1]) * within[0]
        if is_apart and sizes.min() >= max(LEAST_GROUP_SHARE * len(X), 2):
            return True
    return False
