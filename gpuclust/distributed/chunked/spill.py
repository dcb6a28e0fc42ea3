"""Keep on disk the chunks that do not fit in memory, with the values computed from them.

A chunk comes back with its large arrays mapped, so a pass reads only the pages that it touches and
writes only the arrays that are new. All share one temporary file. It has no name, so nobody else
can open it, and the system frees it however the process ends.
"""

import copy
import errno
import io
import logging
import mmap
import os
import pickle
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuclust.distributed.chunked.programs import Chunk, Program, last_readers

DISK_SHARE = 0.5  # of the space that is free at the start
LEAST_MAPPED = 1024  # bytes; a smaller array stays in memory
LARGE_TEMPORARY_FOLDER = "/var/tmp"  # for systems that keep /tmp in memory
MOUNTS = Path("/proc/self/mounts")
_ROWS = -1  # the key under which a chunk itself is stored, with its rows and without its values
log = logging.getLogger(__name__)


class _Extent(NamedTuple):
    """The bytes of one array in the file."""

    start: int
    size: int


class _Reference(NamedTuple):
    """An array that lies within an extent."""

    extent: _Extent
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype


class _Record(NamedTuple):
    """A value on disk."""

    outline: bytes  # its pickle, in which a _Reference stands for each large array
    extents: set[_Extent]


def _is_in_memory(folder: str) -> bool:
    path = Path(folder).resolve()
    lines = MOUNTS.read_text(errors="replace").splitlines() if MOUNTS.exists() else []
    mounts = (line.split()[1:3] for line in lines)
    kinds = {point: kind for point, kind in mounts if path.is_relative_to(point)}
    return bool(kinds) and kinds[max(kinds, key=len)] in ("tmpfs", "ramfs")


def _folder_on_disk() -> str:
    folder = tempfile.gettempdir()
    if _is_in_memory(folder) and "TMPDIR" not in os.environ:
        folder = LARGE_TEMPORARY_FOLDER
    if _is_in_memory(folder):
        raise OSError(f"the temporary folder {folder} is in memory")
    return folder


class _File:
    """Stores the chunks' arrays, and reuses the room of those that are freed."""

    def __init__(self) -> None:
        self._folder = _folder_on_disk()
        self._reserve = (1 - DISK_SHARE) * shutil.disk_usage(self._folder).free
        self._file = tempfile.TemporaryFile(prefix="gpuclust-", dir=self._folder)  # noqa: SIM115
        self._end, self._free = 0, defaultdict[int, list[int]](list)
        self._by_chunk = defaultdict[int, set[_Extent]](set)

    @staticmethod
    def _room_for(size: int) -> int:
        # Rounding up lets freed room fit later arrays. What is not written takes no disk.
        return max(1 << (size - 1).bit_length(), mmap.ALLOCATIONGRANULARITY)

    def write(self, number: int, array: np.ndarray) -> _Extent:
        if starts := self._free[room := self._room_for(array.nbytes)]:
            start = starts.pop()
        elif shutil.disk_usage(self._folder).free - array.nbytes < self._reserve:
            raise OSError(errno.ENOSPC, f"too little space is left in {self._folder}")
        else:
            start, self._end = self._end, self._end + room
        self._by_chunk[number].add(extent := _Extent(start, array.nbytes))
        self._file.seek(start)
        self._file.write(array.ravel("K").view(np.uint8).data)
        self._file.flush()
        return extent

    def mapped(self, extent: _Extent) -> np.ndarray:
        pages = mmap.mmap(self._file.fileno(), extent.size, offset=extent.start)
        return np.frombuffer(pages, np.uint8)

    def keep_only(self, number: int, extents: set[_Extent]) -> None:
        """Free the other extents of this chunk."""
        for start, size in self._by_chunk[number] - extents:
            self._free[self._room_for(size)].append(start)
        self._by_chunk[number] = extents

    def close(self) -> None:
        with suppress(OSError):  # After a failed write, closing tries the same write again.
            self._file.close()


class _Reader(pickle.Unpickler):
    """Loads a value, and adds the bytes of its extents to `mapped`."""

    def __init__(self, file: _File, record: _Record, mapped: dict[_Extent, np.ndarray]) -> None:
        super().__init__(io.BytesIO(record.outline))
        mapped |= {extent: file.mapped(extent) for extent in record.extents - mapped.keys()}
        self._mapped = mapped

    def persistent_load(self, reference: Any) -> np.ndarray:
        extent, offset, shape, strides, dtype = reference
        return np.ndarray(shape, dtype, self._mapped[extent].data, offset, strides)


class _Writer(pickle.Pickler):
    """Saves values, and writes those of their large arrays that are not among the `mapped`."""

    def __init__(
        self, write: Callable[[np.ndarray], _Extent], mapped: dict[_Extent, np.ndarray]
    ) -> None:
        self._write, self._outline, self._extents = write, io.BytesIO(), set[_Extent]()
        super().__init__(self._outline)
        # Each array is held with its address, so that no other can be given the same memory.
        self._known = [(extent, whole.ctypes.data, whole) for extent, whole in mapped.items()]

    def record(self, value: Any) -> _Record:
        start, self._extents = self._outline.tell(), set()
        self.clear_memo()  # Each value must load without the others.
        self.dump(value)
        return _Record(self._outline.getvalue()[start:], self._extents)

    def persistent_id(self, value: Any) -> _Reference | None:
        if type(value) is not np.ndarray or value.nbytes < LEAST_MAPPED or value.dtype.hasobject:
            return None
        reference = self._known_reference(value) or self._new_reference(value)
        self._extents.add(reference.extent)
        return reference

    def _known_reference(self, array: np.ndarray) -> _Reference | None:
        """Find the extent that already holds this array, since values share arrays and views."""
        reaches = [step * (n - 1) for step, n in zip(array.strides, array.shape, strict=True)]
        address, below = array.ctypes.data, sum(reach for reach in reaches if reach < 0)
        above = sum(reaches) - below + array.itemsize
        for extent, start, _ in self._known:
            if -below <= (offset := address - start) <= extent.size - above:
                return _Reference(extent, offset, array.shape, array.strides, array.dtype)
        return None

    def _new_reference(self, array: np.ndarray) -> _Reference:
        # The order in memory stays, since it decides how a sum is rounded.
        dense = array if array.flags.forc else array.copy("K")
        extent = self._write(dense)
        self._known.append((extent, dense.ctypes.data, dense))
        return _Reference(extent, 0, dense.shape, dense.strides, dense.dtype)


class SpilledChunks:
    """Runs programs on chunks that wait on disk. Those that find no room are read for each pass."""

    def __init__(self, read: Callable[[int], Chunk]) -> None:
        """`read` makes a chunk from its rows, given its number."""
        self._read = read
        self._records: dict[int, dict[int, _Record]] = {}  # by chunk, and then by a value's key
        self._has_failed = False

    @cached_property
    def _file(self) -> _File:
        return _File()

    def run(self, number: int, program: Program) -> Any:
        chunk, mapped = None, dict[_Extent, np.ndarray]()
        if number in self._records:
            with self._dropping_on_failure(number):
                chunk = self._load(number, program, mapped)
        if chunk is None and self._has_failed:
            return self._read(number).run(program._replace(kept=frozenset()))
        chunk = chunk or self._read(number)
        result = chunk.run(program)
        # The result may be a view of the file, whose room another array will take.
        result = copy.deepcopy(result) if mapped else result
        with self._dropping_on_failure(number):
            self._save(number, chunk, program, mapped)
        return result

    def _load(self, number: int, program: Program, mapped: dict[_Extent, np.ndarray]) -> Chunk:
        """Load just the values that the program reads, and add their bytes to `mapped`."""
        records = self._records[number]
        values = {
            key: _Reader(self._file, records[key], mapped).load()
            for key in {_ROWS, *last_readers(program, records)} & records.keys()
        }
        chunk = values.pop(_ROWS)
        chunk.values = values
        return chunk

    def _save(
        self, number: int, chunk: Chunk, program: Program, mapped: dict[_Extent, np.ndarray]
    ) -> None:
        """Write the chunk's new values, and free those that no later program will read."""
        writer = _Writer(partial(self._file.write, number), mapped)
        records = self._records.setdefault(number, {})
        for key, value in {_ROWS: chunk, **chunk.values}.items():
            if key not in records:
                records[key] = writer.record(value)
        for key in records.keys() - program.kept - {_ROWS}:
            del records[key]
        self._file.keep_only(number, {each for own in records.values() for each in own.extents})

    @contextmanager
    def _dropping_on_failure(self, number: int) -> Iterator[None]:
        """Take the chunk off the disk if that fails. The disk only saves time."""
        try:
            yield
        except OSError as error:
            if self._records.pop(number, None) is not None:
                self._file.keep_only(number, set())
            if not self._has_failed:
                log.warning(
                    "some chunks cannot be kept on disk (%s), so each pass reads them again, which "
                    "is slower; TMPDIR can name another folder",
                    error,
                )
            self._has_failed = True

    def close(self) -> None:
        self._records.clear()
        if file := vars(self).pop("_file", None):
            file.close()
