"""Save a linkage's long searches as they end, so that a run that was cut off need not redo them.

The merges follow from the searches' results, and cost far less. So a run that goes on starts from
the points again, and reads each result that it finds here. docs/formats.md describes the file.
"""

import hashlib
import io
import logging
import os
import struct
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.backends import Backend, is_sparse
from gpuclust.backends.layout import WHOLE, Part
from gpuclust.backends.threads import thread_count
from gpuclust.backends.tiled.neighbor_search import Report
from gpuclust.backends.tiled.parts import Found, join_parts
from gpuclust.hierarchical.clusters.shared import Alone, Change, Recipe, Request
from gpuclust.hierarchical.problem import LinkageProblem

log = logging.getLogger(__name__)

MAGIC = b"gpuclust checkpoint 1\n"
# Raise this when a search's result comes to mean something else. Old results are then not found.
SEARCHES_VERSION = 1
# A search is saved if it took this long, and far longer than its result takes to write.
LEAST_SECONDS, MOST_BYTES_PER_SECOND = 0.1, 50e6
PART_WORK, MOST_PARTS = 2**40, 16  # A search of more than a CPU's minute is saved in parts.
_RECORD = struct.Struct("<32s32sQ")  # a record's key, and the digest and length of its content
_TREE = bytes(32)  # the key of the finished tree


def _digest(*values: Any) -> bytes:
    total = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray):
            total.update(f"{value.dtype}{value.shape}".encode())
            total.update(np.ascontiguousarray(value).data)
        else:
            total.update(repr(value).encode())
    return total.digest()


def _identity(problem: LinkageProblem) -> bytes:
    """Digest all that decides the tree. The title holds the method."""
    values, metric = problem.data.on_host().values, problem.data.metric
    points = (values.indptr, values.indices, values.data) if is_sparse(values) else (values,)
    params = (np.asarray(value, np.float64) for value in (metric.params or {}).values())
    options = problem.title, metric.name, float(metric.p), values.shape
    return _digest(*points, problem.weights, *options, *params)


def _record(key: bytes, arrays: tuple[Any, ...]) -> bytes:
    content = io.BytesIO()
    np.savez(content, *arrays)
    view = content.getbuffer()
    return _RECORD.pack(key, hashlib.sha256(view).digest(), len(view)) + view


class Checkpoint:
    """The Crew that reads a search's result from a file, or else has it computed and saves it."""

    def __init__(self, path: str | os.PathLike[str], problem: LinkageProblem) -> None:
        """Open the file or make it. The problem's own crew, if any, does the searches."""
        self._path, self._crew = Path(path).expanduser(), problem.crew
        self._header = MAGIC + _identity(problem)
        self._history = b""  # digests the clusters as they are now
        self._offsets: dict[bytes, int] = {}
        if self._path.exists() and self._path.stat().st_size:
            self._open()
        else:
            self._replace(b"")

    def finished_tree(self) -> np.ndarray | None:
        return self._read(_TREE)[0] if _TREE in self._offsets else None

    def finish(self, Z: np.ndarray) -> None:
        """Keep only the tree, for a caller that is cut off before it has stored that."""
        self._replace(_record(_TREE, (Z,)))

    def start(self, recipe: Recipe, backend: Backend) -> None:
        self._history = _digest(SEARCHES_VERSION, backend.name, backend.to_host(recipe.rows))
        if self._crew:
            self._crew.start(recipe, backend)

    def note(self, change: Change) -> None:
        self._history = _digest(self._history, *change)
        if self._crew:
            self._crew.note(change)

    def search(self, request: Request, work: float, alone: Alone, report: Report) -> Found:
        key = _digest(self._history, *request)
        if self._crew:
            return self._saved(key, partial(self._crew.search, request, work, alone, report))
        if (n_parts := min(int(work // PART_WORK), MOST_PARTS)) < 2:
            return self._saved(key, partial(alone, WHOLE, report))

        return self._saved(key, partial(self._in_parts, key, n_parts, request, alone, report))

    def _in_parts(
        self, key: bytes, n_parts: int, request: Request, alone: Alone, report: Report
    ) -> Found:
        def report_part(number: int, share: float) -> None:
            report((number + share) / n_parts)

        def parts() -> Iterator[Found]:
            for number in range(n_parts):
                part = Part(number, n_parts, n_parts * thread_count())
                compute = partial(alone, part, partial(report_part, number))
                yield self._saved(_digest(key, part), compute)

        return join_parts(parts(), request.queries)

    def _saved(self, key: bytes, compute: Callable[[], Found]) -> Found:
        if key in self._offsets:
            rows, neighbors, values, pairs = self._read(key)
            return Found(rows, neighbors, values, int(pairs))
        began = time.monotonic()
        found = compute()
        size = found.neighbors.nbytes + found.values.nbytes
        if time.monotonic() - began >= max(LEAST_SECONDS, size / MOST_BYTES_PER_SECOND):
            _write(self._path, "ab", _record(key, found))
        return found

    def _open(self) -> None:
        """Find the whole records, and cut off one that was being written when the run ended."""
        with self._path.open("r+b") as file:
            header = file.read(len(self._header))
            if not header.startswith(MAGIC):
                raise ValueError(f"{self._path} is not a checkpoint; name another file")
            if header != self._header:
                raise ValueError(
                    f"{self._path} is the checkpoint of other points, weights, method or metric; "
                    "name another file, or delete it"
                )
            end, size = file.tell(), self._path.stat().st_size
            while end + _RECORD.size <= size:
                key, digest, length = _RECORD.unpack(file.read(_RECORD.size))
                if length > size - end or hashlib.sha256(file.read(length)).digest() != digest:
                    break
                self._offsets[key], end = end, file.tell()
            file.truncate(end)
        log.info("%s holds %d saved results", self._path, len(self._offsets))

    def _read(self, key: bytes) -> list[np.ndarray]:
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            length = _RECORD.unpack(file.read(_RECORD.size))[2]
            return list(np.load(io.BytesIO(file.read(length))).values())

    def _replace(self, records: bytes) -> None:
        draft = self._path.with_name(f".{self._path.name}.part")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        _write(draft, "wb", self._header + records)
        draft.replace(self._path)


def _write(path: Path, mode: str, content: bytes) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
