"""The index of the columns. Each chunk holds that of its own rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.binned.edges import edge_sample, edges_from
from gpuclust.backends.layout import Array, Columns, Cuts, SplitColumns
from gpuclust.distributed.chunked.arrays import Chunked, lazily, results


class Segments(NamedTuple):
    """One chunk's columns. Every chunk has all the centres among its members."""

    columns: Columns
    offsets: np.ndarray

    def of(self, node: int) -> Columns:
        return self.columns.segment(int(self.offsets[node]), int(self.offsets[node + 1]))


class ChunkedColumns(NamedTuple):
    """What the client knows of the open nodes.

    Every chunk stores the centres, but they are counted once.
    """

    segments: Chunked  # of Segments
    edges: np.ndarray
    centers: np.ndarray
    node_centers: list[np.ndarray]  # the indices of each node's centres
    sizes: np.ndarray  # (n_chunks, n_nodes): the rows of each node

    @property
    def members(self) -> Chunked:
        return lazily(_members, self.segments, sizes=self.sizes.sum(axis=1))

    def segment(self, begin: int, end: int) -> "ChunkedColumns":
        counts = self.sizes.sum(axis=0) + list(map(len, self.node_centers))
        node = int(((counts.cumsum() == end) & (counts == end - begin)).argmax())
        return self._replace(
            segments=lazily(_segment, self.segments, node),
            node_centers=[self.node_centers[node]],
            sizes=self.sizes[:, [node]],
        )


def index_columns(X: Chunked, centers: np.ndarray) -> ChunkedColumns:
    sample = X.at(edge_sample(len(X), len(centers)))
    edges = edges_from(np, np.asarray, sample, len(X), centers)
    segments = lazily(partial(_binned, edges), X, centers)
    return ChunkedColumns(segments, edges, centers, [np.arange(len(centers))], X.sizes[:, None])


def split_columns(
    columns: ChunkedColumns, offsets: np.ndarray, cuts: Cuts, kept: np.ndarray, labels: Array
) -> SplitColumns:
    split = lazily(partial(_split, cuts, kept), columns.segments, labels)
    sides = np.full((len(kept), 2), None)
    for node, own in enumerate(columns.node_centers):
        goes_right = columns.centers[own, cuts.features[node]] > cuts.thresholds[node]
        sides[node, 0], sides[node, 1] = own[~goes_right], own[goes_right]
    n_centers = np.vectorize(len)(sides) * kept

    has_rows = columns.sizes.sum(axis=1) > 0
    sizes, n_parted = np.zeros((len(has_rows), *kept.shape), int), np.zeros(len(has_rows), int)
    counted = results(_counts, split, among=has_rows)
    for number, (n_members, count) in zip(np.flatnonzero(has_rows), counted, strict=True):
        sizes[number], n_parted[number] = n_members - n_centers, count
    children = columns._replace(
        segments=lazily(partial(_children, kept), split),
        node_centers=list(sides.T[kept.T]),
        sizes=sizes.transpose(0, 2, 1)[:, kept.T],
    )
    return SplitColumns(
        children, sizes.sum(axis=0) + n_centers, lazily(_parted, split, sizes=n_parted)
    )


def spread_to_rows(columns: ChunkedColumns, offsets: np.ndarray, by_node: np.ndarray) -> Chunked:
    return lazily(_spread, columns.segments, by_node)


def _binned(edges: np.ndarray, backend: Backend, X: Array, centers: Array) -> Segments:
    return Segments(backend.bin_columns(X, centers, edges), np.array([0, len(X) + len(centers)]))


def _members(_: Backend, segments: Segments) -> Array:
    return segments.columns.members


def _segment(_: Backend, segments: Segments, node: int) -> Segments:
    columns = segments.of(node)
    return Segments(columns, np.array([0, len(columns.members)]))


def _split(
    cuts: Cuts, kept: np.ndarray, backend: Backend, segments: Segments, labels: Array
) -> SplitColumns:
    return backend.split_columns(*segments, cuts, kept, labels)


def _counts(_: Backend, split: SplitColumns) -> tuple[np.ndarray, int]:
    return split.sizes, len(split.parted)


def _children(kept: np.ndarray, _: Backend, split: SplitColumns) -> Segments:
    return Segments(split.columns, np.append(0, split.sizes.T[kept.T].cumsum()))


def _parted(_: Backend, split: SplitColumns) -> Array:
    return split.parted


def _spread(backend: Backend, segments: Segments, by_node: Array) -> Array:
    return backend.spread_to_rows(*segments, by_node)
