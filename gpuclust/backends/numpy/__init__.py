"""The primitives on NumPy arrays: vectorised Numba loops on all cores."""

import operator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from gpuclust.backends import gpu
from gpuclust.backends import memory as host
from gpuclust.backends.binned.members import spread_to_rows
from gpuclust.backends.layout import Array
from gpuclust.backends.numpy import (
    bins,
    blocks,
    boxless,
    center_queue,
    centers,
    chunks,
    codes,
    cut_costs,
    duplicates,
    filtering,
    forest,
    group_pairs,
    groups,
    kd_order,
    lanes,
    mistakes,
    neighbor_lists,
    neighbors,
    nn_chain,
    points,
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
    checks_results = False

    def __init__(self) -> None:
        self.device = f"CPU, {thread_count()} thread{'s' * (thread_count() > 1)}"

    def activate(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        return np.ascontiguousarray(gpu.to_host(values), dtype)

    def equal_weights(self, weight: Any, n_rows: int) -> Array:
        # One shared entry would spare little here, and would slow the loops' indexing.
        return np.full(n_rows, weight)

    def row_numbers(self, like: Array) -> Array:
        return np.arange(len(like), dtype=np.int32)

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
    rank_centers = staticmethod(cut_costs.rank_centers)
    cheapest_cuts = staticmethod(cut_costs.cheapest_cuts)
    least_radii = staticmethod(radii.least_radii)
    best_split = staticmethod(splits.best_split)
    split_columns = staticmethod(bins.split_columns)
    spread_to_rows = staticmethod(partial(spread_to_rows, np))
    route = staticmethod(walk.route)
    cut_gaps = staticmethod(walk.cut_gaps)
    bin_columns = staticmethod(bins.bin_columns)
    mistake_sums = staticmethod(chunks.mistake_sums)
    cost_sums = staticmethod(chunks.cost_sums)
    channel_sums = staticmethod(chunks.channel_sums)
    rows_in_bins = staticmethod(chunks.rows_in_bins)
    column_extremes = staticmethod(points.column_extremes)
    move_points = staticmethod(points.move_points)
    negated = staticmethod(operator.neg)
    unit_rows = staticmethod(points.unit_rows)
    first_duplicate_index = staticmethod(duplicates.first_duplicate_index)
    kd_order = staticmethod(kd_order.kd_order)
    filter_speedup = staticmethod(codes.filter_speedup)
    list_length = staticmethod(codes.list_length)
    quantize = staticmethod(codes.quantize)
    filter_neighbors = staticmethod(filtering.filter_neighbors)
    group_lanes = staticmethod(lanes.group_lanes)
    pack = staticmethod(tiles.pack)
    nearest_clusters = staticmethod(neighbors.nearest_clusters)
    cluster_matrix = staticmethod(groups.cluster_matrix)
    group_distances = staticmethod(group_pairs.group_distances)
    cluster_totals = staticmethod(totals.cluster_totals)
    row_totals = staticmethod(totals.row_totals)
    load_rows = staticmethod(boxless.load_rows)
    distance_block = staticmethod(boxless.distance_block)
    listed_distances = staticmethod(boxless.listed_distances)
    fold_block = staticmethod(blocks.fold_block)
    nearest_in_block = staticmethod(blocks.nearest_in_block)
    block_totals = staticmethod(blocks.block_totals)
    merge_centers = staticmethod(center_queue.merge_centers)
    merge_means = staticmethod(updates.merge_means)
    merge_matrix = staticmethod(updates.merge_matrix)
    nearest_in_matrix = staticmethod(updates.nearest_in_matrix)
    bounds_to_refine = staticmethod(neighbor_lists.bounds_to_refine)
    certify_nearest = staticmethod(neighbor_lists.certify_nearest)
    merge_lists = staticmethod(neighbor_lists.merge_lists)
    sort_by_cluster = staticmethod(lanes.sort_by_cluster)
    nn_chain = staticmethod(nn_chain.nn_chain)
    open_edges = staticmethod(forest.open_edges)
    keep_lightest = staticmethod(forest.keep_lightest)
    unsure_points = staticmethod(forest.unsure_points)
    join_components = staticmethod(forest.join_components)
