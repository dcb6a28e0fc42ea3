"""The CUDA backend: one device, and the primitives on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import cupy
import numpy as np

from gpuclust.backends.binned.members import spread_to_rows
from gpuclust.backends.cuda import (
    boxless,
    centers,
    chunks,
    columns,
    filtering,
    forest,
    gaps,
    points,
    radii,
    rounds,
    splits,
    tiles,
    updates,
    walk,
)
from gpuclust.backends.cuda.foreign import device_holding, imported
from gpuclust.backends.cuda.identity import identity
from gpuclust.backends.cuda.pools import current_pool, device_memory
from gpuclust.backends.cuda.transfers import upload
from gpuclust.backends.gpu import on_device
from gpuclust.backends.layout import Array
from gpuclust.backends.memory import format_size
from gpuclust.backends.trust.faults import GpuFault


class CudaBackend:
    name = "cuda"
    xp: Any = cupy
    for_small_input = False
    checks_results = True

    def __init__(self, index: int) -> None:
        self.index = index
        self._released_peak = 0  # the most that the pool held before activate() emptied it
        model = cupy.cuda.runtime.getDeviceProperties(index)["name"].decode()
        self.device = f"{model} (device {index})"
        self.identity = identity(index)

    @contextmanager
    def activate(self) -> Iterator[None]:
        with _errors_as_faults(), cupy.cuda.Device(self.index):
            pool = current_pool()
            if pool is None or pool.malloc == cupy.cuda.get_allocator():
                yield
                return
            # This holds for our thread alone. Meanwhile CuPy refuses set_allocator in it.
            try:
                with cupy.cuda.using_allocator(pool.malloc):
                    yield
            finally:
                # The other allocator could not reclaim what the pool keeps.
                self._released_peak = max(self._released_peak, pool.total_bytes())
                pool.free_all_blocks()

    def asarray(self, values: Any, dtype: Any = None) -> Array:
        if not on_device(values):
            return upload(values, dtype)
        array = cupy.asarray(imported(values), order="C")
        wanted = array.dtype if dtype is None else np.dtype(dtype)
        if {array.dtype.name, wanted.name} == {"float32", "float64"}:
            return points.cast(array, wanted)
        return array.astype(wanted, copy=False)

    def equal_weights(self, weight: Any, n_rows: int) -> Array:
        return cupy.full(1, weight)

    def row_numbers(self, like: Array) -> Array:
        return cupy.arange(len(like), dtype=np.int32)

    def to_host(self, array: Array) -> np.ndarray:
        return cupy.asnumpy(array)

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def memory(self) -> tuple[int, int]:
        with self.activate():
            return device_memory()

    def peak_memory(self) -> int | None:
        # The pool keeps all that it has taken, until it is told or forced to give it back.
        with self.activate():
            pool = current_pool()
            return None if pool is None else max(self._released_peak, pool.total_bytes())

    def reset_peak_memory(self) -> None:
        with self.activate():
            if (pool := current_pool()) is not None:
                pool.free_all_blocks()
            self._released_peak = 0

    center_distances = staticmethod(centers.center_distances)
    nearest_centers = staticmethod(centers.nearest_centers)
    pair_distances = staticmethod(tiles.pair_distances)
    count_values = staticmethod(centers.count_values)
    cluster_sums = staticmethod(centers.cluster_sums)
    cluster_medians = staticmethod(centers.cluster_medians)
    index_columns = staticmethod(columns.index_columns)
    side_balance = staticmethod(gaps.side_balance)
    fewest_mistakes = staticmethod(gaps.fewest_mistakes)
    rank_centers = staticmethod(gaps.rank_centers)
    cheapest_cuts = staticmethod(gaps.cheapest_cuts)
    least_radii = staticmethod(radii.least_radii)
    best_split = staticmethod(splits.best_split)
    split_columns = staticmethod(columns.split_columns)
    spread_to_rows = staticmethod(partial(spread_to_rows, cupy))
    route = staticmethod(walk.route)
    cut_gaps = staticmethod(walk.cut_gaps)
    bin_columns = staticmethod(columns.bin_columns)
    mistake_sums = staticmethod(chunks.mistake_sums)
    cost_sums = staticmethod(chunks.cost_sums)
    channel_sums = staticmethod(chunks.channel_sums)
    rows_in_bins = staticmethod(chunks.rows_in_bins)
    column_extremes = staticmethod(points.column_extremes)
    move_points = staticmethod(points.move_points)
    negated = staticmethod(points.negated)
    unit_rows = staticmethod(points.unit_rows)
    first_duplicate_index = staticmethod(points.first_duplicate_index)
    kd_order = staticmethod(points.kd_order)
    filter_speedup = staticmethod(filtering.filter_speedup)
    list_length = staticmethod(filtering.list_length)
    quantize = staticmethod(filtering.quantize)
    filter_neighbors = staticmethod(filtering.filter_neighbors)
    group_lanes = staticmethod(rounds.group_lanes)
    pack = staticmethod(tiles.pack)
    nearest_clusters = staticmethod(tiles.nearest_clusters)
    cluster_matrix = staticmethod(tiles.cluster_matrix)
    group_distances = staticmethod(tiles.group_distances)
    cluster_totals = staticmethod(tiles.cluster_totals)
    row_totals = staticmethod(tiles.row_totals)
    load_rows = staticmethod(boxless.load_rows)
    distance_block = staticmethod(boxless.distance_block)
    listed_distances = staticmethod(boxless.listed_distances)
    fold_block = staticmethod(boxless.fold_block)
    nearest_in_block = staticmethod(boxless.nearest_in_block)
    block_totals = staticmethod(boxless.block_totals)
    merge_centers = staticmethod(updates.merge_centers)
    merge_means = staticmethod(updates.merge_means)
    merge_matrix = staticmethod(updates.merge_matrix)
    nearest_in_matrix = staticmethod(updates.nearest_in_matrix)
    bounds_to_refine = staticmethod(rounds.bounds_to_refine)
    certify_nearest = staticmethod(rounds.certify_nearest)
    merge_lists = staticmethod(rounds.merge_lists)
    sort_by_cluster = staticmethod(rounds.sort_by_cluster)
    nn_chain = staticmethod(rounds.nn_chain)
    open_edges = staticmethod(forest.open_edges)
    keep_lightest = staticmethod(forest.keep_lightest)
    unsure_points = staticmethod(forest.unsure_points)
    join_components = staticmethod(forest.join_components)


@contextmanager
def _errors_as_faults() -> Iterator[None]:
    """An error from the driver or the compiler, such as an illegal address, is the GPU's fault."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.startswith("cupy") and not isinstance(error, MemoryError):
            reason = str(error).strip().partition("\n")[0]
            raise GpuFault(f"{type(error).__name__}: {reason}") from error
        raise


def describe(index: int) -> str:
    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(index)
    numbers = runtime.driverGetVersion(), runtime.runtimeGetVersion()
    driver, library = (f"{number // 1000}.{number % 1000 // 10}" for number in numbers)
    return (
        f"cuda:{index} {card['name'].decode()}, {format_size(card['totalGlobalMem'])}, "
        f"sm_{card['major']}{card['minor']}; CUDA {driver} in the driver, {library} in CuPy"
    )


def open_device(index: int | None, data: Any) -> CudaBackend:
    """Open the device of this number, or else the one that holds `data`, or the current one."""
    if index is None:
        index = cupy.cuda.Device().id if data is None else device_holding(data)
    return _device(index)


@cache
def _device(index: int) -> CudaBackend:
    """This launches nothing. On a card that allows one process, the self-check must come first."""
    count = cupy.cuda.runtime.getDeviceCount()
    if index >= count:
        raise ValueError(f"there is no device {index}, only {count} in all")
    return CudaBackend(index)
