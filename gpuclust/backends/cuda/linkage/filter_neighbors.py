"""The integer filter on the tensor cores. kernels/include/fragments.cuh describes its layout."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from gpuclust.backends.cuda.launcher import WARP, blocks_for, launch, slices_for, warps
from gpuclust.backends.cuda.linkage.neighbor_lists import empty_neighbor_lists, join_slices
from gpuclust.backends.cuda.linkage.quantize import LAYER, SHEET, STEP_WORDS
from gpuclust.backends.layout import WHOLE, Array, Codes, Link, Members, Part, Queries
from gpuclust.backends.tiled.rounding import FILTER_ROUNDING
from gpuclust.backends.tiled.stacks import Stacks, largest_first, stack_up

MOST_LAYERS = 32
SHEETS_PER_SLICE = 64  # at least, since every slice fills its lists from nothing
MOST_SLICES = 64
# One launch does this many features of pairs, about a second's worth, so that Ctrl-C gets through.
LAUNCH_WORK = 2e14
WARPS_PER_WAVE = 4096


def filter_neighbors(
    codes: Codes,
    members: Members | None,
    queries: Queries,
    link: int,
    length: int,
    report: Callable[[float], None],
    part: Part = WHOLE,
) -> tuple[Array, Array]:
    if members is None:
        found = _filter_points(codes, queries, link == Link.WARD, report, part)
    else:
        found = _filter_groups(codes, members, queries, link == Link.MEAN, report, part)
    return join_slices(*found, queries.clusters)


def _padded(values: Array, fill: Any, dtype: Any = np.float32) -> Array:
    """Flatten values by lane, and fill them up to whole sheets and a spare one."""
    size = SHEET * LAYER
    padded = cupy.full(values.size + -values.size % size + size, fill, dtype)
    padded[: values.size] = values.ravel()
    return padded


def _fragments(codes: Codes, rows: Array, *, as_rows: bool) -> Array:
    """Lay points out for one side of a product: the queries are its rows."""
    rows, n_words = _padded(rows, 0, np.int32), codes.words.shape[1]
    fragments = cupy.empty(len(rows) * n_words, np.int32)
    sizes = len(fragments), n_words // STEP_WORDS, as_rows
    launch("gather_fragments", blocks_for(len(fragments)), codes.words, rows, *sizes, fragments)
    return fragments


def _launch_in_waves(
    start: Callable[[int, int], None], own: range, warp_work: float, report: Callable[[float], None]
) -> None:
    """Call start(first warp, number of warps) until all these warps have run."""
    step = max(int(LAUNCH_WORK / warp_work) // WARPS_PER_WAVE, 1) * WARPS_PER_WAVE
    for first in own[::step]:
        if first > own.start:
            cupy.cuda.get_current_stream().synchronize()
            report((first - own.start) / len(own))
        start(first, min(step, own.stop - first))


def _warps_of(part: Part, first_layer: Array) -> range:
    """Return the warps that hold this part of the layers."""
    if part.n_parts == 1:
        return range(len(first_layer) - 1)
    ends = cupy.arange(part.number, part.number + 2) * int(first_layer[-1]) // part.n_parts
    return range(*cupy.asnumpy(cupy.searchsorted(first_layer, ends.astype(first_layer.dtype))))


def _only_own(part: Part, found: tuple[Array, Array], queries: Array) -> tuple[Array, Array]:
    """Blank the lists of other parts' queries, some of which a block's spare warps have filled."""
    if part.n_parts == 1:
        return found
    is_own = cupy.zeros((found[0].shape[1], 1), bool)
    is_own[queries] = True
    return cupy.where(is_own, found[0], np.float32(np.inf)), cupy.where(
        is_own, found[1], np.int32(-1)
    )


def _work(codes: Codes, n_own: int, n_all: int) -> float:
    """Count the features of pairs. What follows a product costs about as much as 64 features."""
    return n_own * n_all * (4 * codes.words.shape[1] + 64)


def _filter_points(
    codes: Codes, queries: Queries, is_ward: bool, report: Callable[[float], None], part: Part
) -> tuple[Array, Array]:
    def laid_out(clusters: Array) -> tuple[Array, ...]:
        scalars, lengths = queries.scalars[clusters], codes.squared_lengths[clusters]
        if not is_ward:
            lengths = lengths + scalars * (1 - FILTER_ROUNDING)
        return (
            _padded(codes.scales[clusters], 0),
            _padded(lengths, np.nan),
            _padded(scalars, 1),
            _padded(queries.tags[clusters], 0, np.int32),
            _padded(clusters, 0, np.int32),
        )

    n_queries, n_active = len(queries.clusters), len(queries.active)
    targets = laid_out(queries.active)
    own = targets if n_queries == n_active else laid_out(queries.clusters)
    positions = cupy.searchsorted(queries.active, queries.clusters).astype(np.int32)
    rows = _fragments(codes, queries.clusters, as_rows=True)
    columns = _fragments(codes, queries.active, as_rows=False)
    given = rows, *own, columns, *targets, queries.cutoffs.astype(np.float32), positions
    n_warps, n_sheets = -(-n_queries // WARP), -(-n_active // (SHEET * LAYER))
    n_slices = slices_for(warps(n_warps), min(n_sheets // SHEETS_PER_SLICE, MOST_SLICES))
    found = empty_neighbor_lists(n_slices, n_queries, np.float32)
    sizes = n_queries, n_sheets, codes.words.shape[1] // STEP_WORDS

    def start(first: int, count: int) -> None:
        grid = warps(count), n_slices
        launch("filter_points", grid, *given, first, *sizes, *found, IS_WARD=is_ward)

    own_warps = _warps_of(part, cupy.arange(n_warps + 1))
    _launch_in_waves(start, own_warps, _work(codes, WARP, n_active), report)
    return _only_own(part, found, slice(own_warps.start * WARP, own_warps.stop * WARP))


def _filter_groups(
    codes: Codes,
    members: Members,
    queries: Queries,
    is_mean: bool,
    report: Callable[[float], None],
    part: Part,
) -> tuple[Array, Array]:
    def laid_out(clusters: Array) -> tuple[Stacks, Array, tuple[Array, ...]]:
        order = largest_first(cupy, members, clusters)
        stacks = stack_up(cupy, members, clusters[order], LAYER, MOST_LAYERS)
        positions = order[stacks.owners].astype(np.int32)
        arrays = (
            _padded(codes.scales[stacks.rows], 0),
            _padded(codes.squared_lengths[stacks.rows], 0),
            _padded(stacks.shares, 0),
            stacks.spreads,
            queries.tags[clusters[positions]],
            clusters[positions],
        )
        return stacks, positions, arrays

    n_queries, everyone = len(queries.clusters), laid_out(queries.active)
    targets, _, target_arrays = everyone
    is_everyone = n_queries == len(queries.active)
    own, outputs, own_arrays = everyone if is_everyone else laid_out(queries.clusters)
    n_stacks, n_layers = len(own.owners), len(targets.rows)
    ends = cupy.full(n_layers + SHEET, -1, np.int32)
    ends[targets.first_layer[1:] - 1] = cupy.arange(len(targets.owners), dtype=np.int32)
    alone, layers = cupy.full(len(ends), -1, np.int32), cupy.arange(n_layers, dtype=np.int32)
    by_stack = cupy.where(targets.spreads[:, 0] == LAYER, target_arrays[-1][:, 0], -1)
    alone[:n_layers] = by_stack[cupy.searchsorted(targets.first_layer, layers, side="right") - 1]

    # There are enough slices to fill the device, and to keep the deepest stack from lagging.
    deepest = max(int(own.first_layer[1]), MOST_LAYERS)
    most = min(n_layers // (SHEET * SHEETS_PER_SLICE), MOST_SLICES)
    n_slices = slices_for(warps(len(own.rows) // deepest), most)
    even = cupy.arange(n_slices + 1) * n_layers // n_slices
    slices = targets.first_layer[cupy.searchsorted(targets.first_layer, even.astype(np.int32))]
    cutoffs = queries.cutoffs.astype(np.float32)
    rows = _fragments(codes, own.rows, as_rows=True), *own_arrays
    columns = _fragments(codes, targets.rows, as_rows=False), *target_arrays
    given = *rows, *columns, own.first_layer, outputs, cutoffs, ends, alone, slices
    found = empty_neighbor_lists(n_slices, n_queries, np.float32)
    sizes = n_stacks, n_queries, codes.words.shape[1] // STEP_WORDS

    def start(first: int, count: int) -> None:
        grid = warps(count), n_slices
        launch("filter_groups", grid, *given, first, *sizes, *found, IS_MEAN=is_mean)

    warp_work = _work(codes, own.rows.size, targets.rows.size) / n_stacks
    own_warps = _warps_of(part, own.first_layer)
    _launch_in_waves(start, own_warps, warp_work, report)
    return _only_own(part, found, outputs[own_warps.start : own_warps.stop].ravel())
