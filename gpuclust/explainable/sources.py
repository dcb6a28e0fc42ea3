"""The rows that a user gives a tree: in the memory of one device, or in chunks."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np

from gpuclust.backends import Backend, to_host
from gpuclust.backends.layout import Array
from gpuclust.distributed import blocks as dask_blocks
from gpuclust.distributed.chunked.arrays import Chunked, ChunkedPoints, Chunks, results
from gpuclust.distributed.chunked.backend import ChunkedBackend
from gpuclust.distributed.chunked.programs import POINTS, WEIGHTS, Step
from gpuclust.distributed.clients import connected, default_client
from gpuclust.distributed.runners import InProcess, OnCluster, Plan
from gpuclust.explainable.chunked_rows import ChunkedRows
from gpuclust.explainable.objectives import Objective
from gpuclust.explainable.problem import BYTES_PER_ENTRY, check_memory, row_bytes
from gpuclust.explainable.weighted_rows import (
    WeightedRows,
    check_value_range,
    given_weights,
    positive_rows,
)


class HeldSource:
    """Checked points, on the host or on the backend's device."""

    def __init__(self, backend: Backend, points: Array, sample_weight: Any) -> None:
        self.backend, self.points, self.shape = backend, points, points.shape
        self.weights, self.n_counted = given_weights(sample_weight, len(points))

    def load(
        self, objective: Objective, n_center_costs: int, n_centers: int, given: Any = None
    ) -> WeightedRows:
        """Check the memory and the values, with any `given` centres. `points` is then all rows."""
        check_memory(self.backend, self.points, n_center_costs, n_centers)
        self.points = self.backend.asarray(self.points)
        data = positive_rows(self.backend, self.points, self.weights, objective)
        check_value_range(data.X, *([] if given is None else [given]))
        return data


class ChunkedSource:
    """A Dask collection, or points in memory that workers are to share. See HeldSource."""

    backend: Any
    points: Any

    def __init__(self, runner: InProcess | OnCluster, X: Any, sample_weight: Any) -> None:
        if dask_blocks.is_lazy(X):
            self.blocks = dask_blocks.blocks_of(X, runner.compute)
        else:
            self.blocks = dask_blocks.blocks_in_memory(to_host(X))
        self._weights = None
        if sample_weight is not None:
            self._weights = dask_blocks.weight_blocks(sample_weight, self.blocks, runner.compute)
        self._runner, self._names = runner, getattr(X, "columns", None)
        self.shape, self.weights, self.n_counted = self.blocks.shape, None, self.blocks.shape[0]
        if not dask_blocks.is_lazy(sample_weight):
            self.weights, self.n_counted = given_weights(sample_weight, self.shape[0])

    def load(
        self, objective: Objective, n_center_costs: int, n_centers: int, given: Any = None
    ) -> WeightedRows:
        blocks, groups = self.blocks, dask_blocks.chunk_groups(self.blocks)
        sizes = np.array([blocks.lengths[group].sum() for group in groups])
        self._runner.start(self._plan(groups, sizes, n_center_costs))
        self.backend, chunks = ChunkedBackend(self._runner.backend), Chunks(self._runner, sizes)
        points, weights = (Chunked(chunks, Step(None, (), key), sizes) for key in (POINTS, WEIGHTS))
        X = self.points = ChunkedPoints(points, blocks.width, blocks.dtype)

        extremes, n_positive = self._survey(X, weights)
        check_value_range(extremes, *([] if given is None else [given]))
        if self._weights is None:
            return ChunkedRows(self.backend, X, None, objective)
        if not n_positive.any():
            raise ValueError("sample_weight must contain at least one non-zero number")
        if (n_positive < sizes).any():
            rows = self.backend.xp.flatnonzero(weights)
            rows.sizes = n_positive
            return ChunkedRows(self.backend, X[rows], weights[rows], objective)
        return ChunkedRows(self.backend, X, weights, objective)

    def _plan(self, groups: list[np.ndarray], sizes: np.ndarray, n_center_costs: int) -> Plan:
        from dask import delayed

        blocks, (n_rows, width) = self.blocks, self.blocks.shape
        needs = sizes * (
            row_bytes(n_center_costs) + width * (BYTES_PER_ENTRY + blocks.dtype.itemsize)
        )
        chunks = [
            delayed(dask_blocks.load_chunk)(
                number,
                [blocks.parts[at] for at in group],
                self._weights and [self._weights[at] for at in group],
                blocks.dtype,
                int(needs[number]),
            )
            for number, group in enumerate(groups)
        ]
        return Plan(chunks, needs, f"a tree on {n_rows:,} x {width:,} points")

    def _survey(self, X: Chunked, weights: Chunked) -> tuple[np.ndarray, np.ndarray]:
        """Refuse the first bad value. Return each chunk's extremes, and its rows of some weight."""
        extremes, counts = [], []
        for first, found in zip(
            X.sizes.cumsum() - X.sizes, results(_survey, X, weights), strict=True
        ):
            own, count, fault = found
            if fault:
                row, column, value = fault
                if column is None:
                    raise ValueError(
                        "sample_weight must be finite and not negative; "
                        f"row {first + row} has {value}"
                    )
                label = column if self._names is None else repr(self._names[column])
                kind = "NaN" if np.isnan(value) else "infinity"
                raise ValueError(f"X contains {kind} in row {first + row}, column {label}")
            extremes.append(own)
            counts.append(count)
        return np.array(extremes), np.array(counts)


def _survey(backend: Backend, X: Array, weights: Array | None) -> tuple[Any, int, Any]:
    """Return a chunk's extremes, its rows of some weight, and the place and value of any fault."""
    extremes = float(X.min()), float(X.max())
    if not np.isfinite(extremes).all():
        row, column = divmod(int(backend.xp.isfinite(X).argmin()), X.shape[1])
        return None, 0, (row, column, float(X[row, column]))
    if weights is None:
        return extremes, len(X), None
    weights = backend.to_host(weights)
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        return None, 0, (bad[0], None, weights[bad[0]])
    return extremes, int(np.count_nonzero(weights)), None


@contextmanager
def chunked_source(
    X: Any, sample_weight: Any, client: Any, backend: str
) -> Iterator[ChunkedSource]:
    """With no `client`, use the cluster that Dask would, or else this process."""
    with ExitStack() as stack:
        client = default_client() if client is None else stack.enter_context(connected(client))
        runner = InProcess(backend) if client is None else OnCluster(client, backend)
        stack.enter_context(closing(runner))
        yield ChunkedSource(runner, X, sample_weight)
