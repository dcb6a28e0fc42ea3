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
from gpuclust.explainable.weighted_rows import WeightedRows, given_weights
from gpuclust.tables import frames, in_blocks
from gpuclust.tables.preparation import (
    Preparation,
    Prepared,
    TableOptions,
    asks_for_table,
    chosen,
    prepare_table,
)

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
        if options.categorical is not None or frames.may_have_text(blocks.template):
            self._read = in_blocks.block_reader(self._outline)
        else:
            self._read = partial(dask_blocks.as_floats, dtype=blocks.dtype)
        self._dtype = self._read(blocks.template).dtype

        in_memory = None if is_lazy(sample_weight) else sample_weight
        self.weights, self.n_counted = given_weights(in_memory, blocks.shape[0])
        self._weight_parts = dask_blocks.weight_blocks(sample_weight, blocks, runner.compute)

    def load(self, objective: Objective, n_center_costs: int, n_centers: int) -> WeightedRows:
        groups = dask_blocks.chunk_groups(self._blocks)
        sizes = np.array([self._blocks.lengths[group].sum() for group in groups])
        self._runner.start(self._plan(groups, sizes, n_center_costs))
        chunks = Chunks(self._runner, sizes)
        values, given = (Chunked(chunks, Step(None, (), key), sizes) for key in (POINTS, WEIGHTS))
        self.points: Array = ChunkedPoints(values, self._blocks.shape[1], self._dtype)
        weights = None if self._weight_parts is None else given

        n_counted, counted = self._survey(weights), None
        if (n_counted < sizes).any():
            counted = self.backend.xp.flatnonzero(weights)
            counted.sizes = n_counted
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
        parts, weights = self._blocks.parts, self._weight_parts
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

    def _survey(self, weights: Chunked | None) -> np.ndarray:
        """Refuse the first bad value, and count each chunk's rows whose weight is above 0."""
        survey = partial(_survey, self._options.missing != "error")
        found, sizes = combined(list.__add__, survey, self.points, weights), self.points.sizes
        for first, (_, fault) in zip(sizes.cumsum() - sizes, found, strict=True):
            if fault:
                raise ValueError(self._in_words(first + fault[0], *fault[1:]))
        if not (counts := np.array([count for count, _ in found])).any():
            raise ValueError("sample_weight must contain at least one non-zero number")
        return counts

    def _in_words(self, row: int, column: int | None, value: float) -> str:
        if column is None:
            return f"sample_weight must be finite and not negative; row {row} has {value}"
        label = repr(self._outline.names[column]) if self._outline.names else column
        if np.isnan(value):
            return f"X contains NaN in row {row}, column {label}; pass missing='median' or 'mean'"
        return f"X contains infinity in row {row}, column {label}"


def _survey(takes_missing: bool, X: np.ndarray, weights: Any) -> list[tuple[int, Any]]:
    """Count a chunk's rows of some weight, and give the row, column and value of any fault."""
    if not (is_good := ~np.isinf(X) if takes_missing else np.isfinite(X)).all():
        row, column = divmod(int(is_good.argmin()), X.shape[1])
        return [(0, (row, column, X[row, column]))]
    if weights is None:
        return [(len(X), None)]
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        return [(0, (bad[0], None, weights[bad[0]]))]
    return [(int(np.count_nonzero(weights)), None)]


def scores_by_block(
    runner: InProcess | OnCluster, score: Callable[..., float], X: Any, sample_weight: Any
) -> list[float]:
    """Score each block of a Dask collection that has rows of some weight."""
    blocks = dask_blocks.blocks_of(X, runner.compute)
    weights = dask_blocks.weight_blocks(sample_weight, blocks, runner.compute)
    pairs = list(zip_longest(blocks.parts, weights or []))
    found = dask_blocks.over_parts(partial(_score, score), pairs, runner.compute)
    return [each for each in found if each is not None]


def _score(score: Callable[..., float], pair: tuple[Any, Any]) -> float | None:
    block, weights = pair
    counts = len(block) and (weights is None or weights.any())
    return score(block, sample_weight=weights) if counts else None
