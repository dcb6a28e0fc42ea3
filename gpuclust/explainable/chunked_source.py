"""The rows that a user gives a tree, where they come in chunks or are shared among workers."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from gpuclust.backends import is_sparse, to_host
from gpuclust.backends.layout import Array
from gpuclust.distributed import pieces as dask_pieces
from gpuclust.distributed.chunked.arrays import Chunked, ChunkedPoints, Chunks
from gpuclust.distributed.chunked.backend import ChunkedBackend
from gpuclust.distributed.chunked.on_host import chosen, combined, rows_where
from gpuclust.distributed.chunked.programs import POINTS, WEIGHTS, Step
from gpuclust.distributed.pieces import is_lazy
from gpuclust.distributed.runners import InProcess, OnCluster, Plan
from gpuclust.explainable.chunked_rows import ChunkedRows
from gpuclust.explainable.fitting import FittedTree
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.points import check_tree_points
from gpuclust.explainable.problem import BYTES_PER_ENTRY, row_bytes
from gpuclust.explainable.tree.threshold_tree import ThresholdTree
from gpuclust.explainable.weighted_rows import WeightedRows
from gpuclust.tables import frames, in_pieces
from gpuclust.tables.preparation import Table, TableOptions, announce
from gpuclust.validation import column_names, not_finite

TABLE_COPIES = 5  # A table is held as it was read, filled, encoded, scaled, and with its sets.


class ChunkedSource:
    """A Dask collection, or dense rows in memory that workers are to share. See HeldSource."""

    table: Table | None = None

    def __init__(
        self,
        runner: InProcess | OnCluster,
        X: Any,
        table: Table | None,
        sample_weight: Any,
        options: TableOptions,
        numbers_are_an_array: bool,
    ) -> None:
        """`table` is X already prepared, if X is a table in memory. Dask's are prepared here."""
        if is_sparse(X):
            raise TypeError("a tree takes no client for sparse rows, which stay in one process")
        self._runner, self._X, self._held, self._draft = runner, X, table, None
        self._leaves_out = bool(table and table.kept is not None)
        rows = X
        if not is_lazy(X):
            rows = chosen(table.values, table.kept) if table else to_host(check_tree_points(X))
        self._pieces = pieces = dask_pieces.pieces_of(rows, runner.compute)
        self.backend = ChunkedBackend(runner)
        self.template = frames.named(X if frames.is_frame(X) else pieces.template)
        self.template = table.template if table else self.template
        if is_lazy(X):
            self._draft = in_pieces.draft(pieces, options, numbers_are_an_array, runner.compute)
        self._read: Callable[[Any], np.ndarray] = partial(dask_pieces.as_floats, dtype=pieces.dtype)
        if self._draft:
            self._read = self._draft.schema.read
        self._empty = self._read(pieces.template)

        self._weights = dask_pieces.weight_pieces(sample_weight, pieces, runner.compute)
        self.n_counted = int(self._weights.counts.sum())

    def load(self, objective: Objective, n_center_costs: int, n_centers: int) -> WeightedRows:
        groups = dask_pieces.chunk_groups(self._pieces)
        sizes = np.array([self._pieces.lengths[group].sum() for group in groups])
        self._runner.start(self._plan(groups, sizes, n_center_costs))
        chunks = Chunks(self._runner, sizes)
        values, given = (Chunked(chunks, Step(None, (), key), sizes) for key in (POINTS, WEIGHTS))
        self.points: Array = ChunkedPoints(values, self._empty.shape[1], self._empty.dtype)
        weights = None if self._weights.by_piece is None else given
        if self._draft:
            announce(whole := Table(*self._draft.finish(self.points, weights)))
            self.table, weights = whole.take(whole.kept), chosen(weights, whole.kept)
            self._leaves_out = whole.kept is not None
        elif self._held:
            self.table = Table(self._held.schema, self.points, None)
        else:
            self._check_values()
        self.points = self.table.points if self.table else self.points
        is_all = self.n_counted == self._pieces.shape[0]
        self.counted = None if is_all else rows_where(weights > 0)  # type: ignore[operator]
        backend: Any = self.backend
        rows = chosen(self.points, self.counted), chosen(weights, self.counted)
        return ChunkedRows(backend, *rows, objective)

    def labels(self, fitted: FittedTree) -> Array:
        X = self._X.frame if isinstance(self._X, Table) else self._X
        label = partial(_labels, fitted.tree, self._leaves_out)
        if not is_lazy(X):
            return label(X)
        return dask_pieces.map_rows(label, X, np.dtype(int), self._pieces.lengths)

    def _plan(self, groups: list[np.ndarray], sizes: np.ndarray, n_center_costs: int) -> Plan:
        from dask import delayed

        n_rows, n_columns = self._pieces.shape
        pieces, weights = self._pieces.stored, self._weights.by_piece
        width, copies = n_columns, 1
        if of_table := self._draft or self._held:
            width, copies = len(of_table.schema.owners), TABLE_COPIES
        per_entry = BYTES_PER_ENTRY + copies * self._empty.itemsize
        needs = sizes * (row_bytes(n_center_costs) + width * per_entry)
        chunks = [
            delayed(dask_pieces.load_chunk)(
                number,
                [pieces[at] for at in group],
                weights and [weights[at] for at in group],
                self._read,
                int(needs[number]),
            )
            for number, group in enumerate(groups)
        ]
        return Plan(chunks, needs, f"a tree on {n_rows:,} x {n_columns:,} points")

    def _check_values(self) -> None:
        """Refuse the first infinity or NaN."""
        faults, sizes = combined(list.__add__, _first_fault, self.points), self.points.sizes
        for first, fault in zip(sizes.cumsum() - sizes, faults, strict=True):
            if fault:
                (row, column, value), names = fault, column_names(self.template)
                advice = "; pass missing='median' or missing='mean'" if np.isnan(value) else ""
                raise ValueError(not_finite("X", first + row, column, names, value) + advice)


def _first_fault(X: np.ndarray) -> list[tuple[int, int, float] | None]:
    if (is_good := np.isfinite(X)).all():
        return [None]
    row, column = divmod(int(is_good.argmin()), X.shape[1])
    return [(row, column, X[row, column])]


def _labels(tree: ThresholdTree, leaves_out: bool, X: Any) -> Array:
    labels = tree.predict(X)
    if leaves_out and tree.schema:
        labels[tree.schema.leaves_out(tree.schema.read(X))] = -1
    return labels


def scores_by_piece(
    runner: InProcess | OnCluster, score: Callable[..., float], X: Any, sample_weight: Any
) -> list[float]:
    """Score each piece of a Dask collection that has rows of some weight."""
    pieces = dask_pieces.pieces_of(X, runner.compute)
    weights = dask_pieces.weight_pieces(sample_weight, pieces, runner.compute)
    pairs = list(zip_longest(pieces.stored, weights.by_piece or []))
    found = dask_pieces.over_pieces(partial(_score, score), pairs, runner.compute)
    return [each for each in found if each is not None]


def _score(score: Callable[..., float], pair: tuple[Any, Any]) -> float | None:
    piece, weights = pair
    counts = len(piece) and (weights is None or weights.any())
    with dask_pieces.within_a_piece():
        return score(piece, sample_weight=weights) if counts else None
