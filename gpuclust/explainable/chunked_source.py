"""The rows that a user gives a tree, where they come in chunks or are shared among workers."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from gpuclust.backends import is_sparse, to_host
from gpuclust.backends.layout import Array
from gpuclust.distributed import blocks as dask_blocks
from gpuclust.distributed.blocks import is_lazy
from gpuclust.distributed.chunked.arrays import Chunked, ChunkedPoints, Chunks
from gpuclust.distributed.chunked.backend import ChunkedBackend
from gpuclust.distributed.chunked.on_host import combined
from gpuclust.distributed.chunked.programs import POINTS, WEIGHTS, Step
from gpuclust.distributed.runners import InProcess, OnCluster, Plan
from gpuclust.explainable.chunked_rows import ChunkedRows
from gpuclust.explainable.fitting import FittedTree
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.points import check_tree_points
from gpuclust.explainable.problem import BYTES_PER_ENTRY, row_bytes
from gpuclust.explainable.weighted_rows import WeightedRows
from gpuclust.tables import frames, in_blocks
from gpuclust.tables.preparation import (
    Preparation,
    Prepared,
    TableOptions,
    asks_for_table,
    chosen,
    prepare_table,
)
from gpuclust.validation import not_finite

TABLE_COPIES = 5  # A table is held as it was read, filled, encoded, scaled, and with its sets.


class ChunkedSource:
    """A Dask collection, or dense rows in memory that workers are to share. See HeldSource."""

    table: Prepared | None = None

    def __init__(
        self, runner: InProcess | OnCluster, X: Any, sample_weight: Any, options: TableOptions
    ) -> None:
        if is_sparse(X):
            raise TypeError("a tree takes no client for sparse rows, which stay in one process")
        self._runner, self._X, self._options = runner, X, options
        if not is_lazy(X):
            is_table = frames.is_frame(X) or asks_for_table(*options) or frames.may_have_text(X)
            X = frames.as_frame(X).infer_objects() if is_table else to_host(check_tree_points(X))
        self._blocks = blocks = dask_blocks.blocks_of(X, runner.compute)
        self.template, self.backend = blocks.template, ChunkedBackend(runner)
        self._outline = in_blocks.outline(blocks, options.categorical, runner.compute)
        self.how = None
        if asks_for_table(*options) or self._outline.categories:
            self.how = Preparation(
                self._outline.names, blocks.shape[1], self._outline.categories, {}
            )

        self._read: Callable[[Any], np.ndarray]
        if options.categorical is not None or blocks.may_have_text:
            self._read = in_blocks.block_reader(self._outline)
        else:
            self._read = partial(dask_blocks.as_floats, dtype=blocks.dtype)
        self._dtype = self._read(blocks.template).dtype

        self._weights = dask_blocks.weight_blocks(sample_weight, blocks, runner.compute)
        self.n_counted = int(self._weights.counts.sum())

    def load(self, objective: Objective, n_center_costs: int, n_centers: int) -> WeightedRows:
        groups = dask_blocks.chunk_groups(self._blocks)
        sizes = np.array([self._blocks.lengths[group].sum() for group in groups])
        self._runner.start(self._plan(groups, sizes, n_center_costs))
        chunks = Chunks(self._runner, sizes)
        values, given = (Chunked(chunks, Step(None, (), key), sizes) for key in (POINTS, WEIGHTS))
        self.points: Array = ChunkedPoints(values, self._blocks.shape[1], self._dtype)
        weights = None if self._weights.parts is None else given
        self._check_values()

        counted = None
        if self.n_counted < len(self.points):
            counted = self.backend.xp.flatnonzero(weights)
            counted.sizes = np.array([self._weights.counts[group].sum() for group in groups])
        if self.how:
            table = self._outline._replace(values=self.points)
            self.table = prepare_table(
                table, self._options.scale, self._options.missing, weights, counted
            )
            self.points = self.table.points
        backend: Any = self.backend
        return ChunkedRows(
            backend, chosen(self.points, counted), chosen(weights, counted), objective
        )

    def labels(self, fitted: FittedTree) -> Array:
        if not is_lazy(self._X):
            return fitted.tree.predict(self._X)
        return dask_blocks.map_rows(
            fitted.tree.predict, self._X, np.dtype(int), self._blocks.lengths
        )

    def _plan(self, groups: list[np.ndarray], sizes: np.ndarray, n_center_costs: int) -> Plan:
        from dask import delayed

        n_rows, n_columns = self._blocks.shape
        parts, weights = self._blocks.parts, self._weights.parts
        width, copies = (len(self.how.columns), TABLE_COPIES) if self.how else (n_columns, 1)
        per_entry = BYTES_PER_ENTRY + copies * self._dtype.itemsize
        needs = sizes * (row_bytes(n_center_costs) + width * per_entry)
        chunks = [
            delayed(dask_blocks.load_chunk)(
                number,
                [parts[at] for at in group],
                weights and [weights[at] for at in group],
                self._read,
                int(needs[number]),
            )
            for number, group in enumerate(groups)
        ]
        return Plan(chunks, needs, f"a tree on {n_rows:,} x {n_columns:,} points")

    def _check_values(self) -> None:
        """Refuse the first infinity, or NaN if it is not to be filled."""
        find, sizes = partial(_first_fault, self._options.missing != "error"), self.points.sizes
        faults = combined(list.__add__, find, self.points)
        for first, fault in zip(sizes.cumsum() - sizes, faults, strict=True):
            if fault:
                row, column, value = fault
                advice = "; pass missing='median' or missing='mean'" * bool(np.isnan(value))
                raise ValueError(
                    not_finite("X", first + row, column, self._outline.names, value) + advice
                )


def _first_fault(takes_missing: bool, X: np.ndarray) -> list[tuple[int, int, float] | None]:
    if (is_good := ~np.isinf(X) if takes_missing else np.isfinite(X)).all():
        return [None]
    row, column = divmod(int(is_good.argmin()), X.shape[1])
    return [(row, column, X[row, column])]


def scores_by_block(
    runner: InProcess | OnCluster, score: Callable[..., float], X: Any, sample_weight: Any
) -> list[float]:
    """Score each block of a Dask collection that has rows of some weight."""
    blocks = dask_blocks.blocks_of(X, runner.compute)
    weights = dask_blocks.weight_blocks(sample_weight, blocks, runner.compute)
    pairs = list(zip_longest(blocks.parts, weights.parts or []))
    found = dask_blocks.over_parts(partial(_score, score), pairs, runner.compute)
    return [each for each in found if each is not None]


def _score(score: Callable[..., float], pair: tuple[Any, Any]) -> float | None:
    block, weights = pair
    counts = len(block) and (weights is None or weights.any())
    with dask_blocks.within_a_block():
        return score(block, sample_weight=weights) if counts else None
