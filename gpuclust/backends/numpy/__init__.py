"""The primitives on NumPy arrays: vectorised Numba loops on all cores."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from gpuclust.backends import gpu
from gpuclust.backends import memory as host
from gpuclust.backends.layout import Array
from gpuclust.backends.numpy import (
    bins,
    center_queue,
    centers,
    cut_costs,
    group_pairs,
    groups,
    mistakes,
    neighbors,
    radii,
    splits,
    tiles,
    totals,
    updates,
    walk,
)
from gpuclust.backends.threads import thread_count


class NumpyBackend:
    name = "numpy"
    xp: Any = np
    for_small_input = False

    def __init__(self) -> None:
        self.device = f"CPU, {thread_count()} thread{'s' * (thread_count() > 1)}"

    def activate(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        return np.ascontiguousarray(gpu.to_host(values), dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def synchronize(self) -> None:
        """Nothing is ever queued."""

    def memory(self) -> tuple[int, int]:
        return host.host_memory()

    peak_memory = staticmethod(host.peak_host_memory)
    reset_peak_memory = staticmethod(host.reset_peak_host_memory)

    center_distances = staticmethod(centers.center_distances)
    nearest_centers = staticmethod(centers.nearest_centers)
    pair_distances = staticmethod(tiles.pair_distances)
    count_values = staticmethod(centers.count_values)
    cluster_sums = staticmethod(centers.cluster_sums)
    cluster_medians = staticmethod(centers.cluster_medians)
    index_columns = staticmethod(bins.index_columns)
    side_balance = staticmethod(mistakes.side_balance)
    fewest_mistakes = staticmethod(mistakes.fewest_mistakes)
    cheapest_cuts = staticmethod(cut_costs.cheapest_cuts)
    least_radii = staticmethod(radii.least_radii)
    best_split = staticmethod(splits.best_split)
    split_columns = staticmethod(bins.split_columns)
    route = staticmethod(walk.route)
    cut_gaps = staticmethod(walk.cut_gaps)
    pack = staticmethod(tiles.pack)
    nearest_clusters = staticmethod(neighbors.nearest_clusters)
    cluster_matrix = staticmethod(groups.cluster_matrix)
    group_distances = staticmethod(group_pairs.group_distances)
    cluster_totals = staticmethod(totals.cluster_totals)
    merge_centers = staticmethod(center_queue.merge_centers)
    merge_means = staticmethod(updates.merge_means)
    merge_matrix = staticmethod(updates.merge_matrix)
    nearest_in_matrix = staticmethod(updates.nearest_in_matrix)
