"""A file of arrays by key, to which records are added whole or not at all.

See docs/reference/formats.md.
"""

import hashlib
import io
import os
import struct
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from gpuclust.writing import write_whole

MAGIC = b"gpuclust checkpoint 1\n"
HEADER_BYTES = len(MAGIC) + 32
_RECORD = struct.Struct("<32s32sQ")  # a record's key, and the digest and length of its content


def check_path(given: Any) -> Path:
    """Return the file that `checkpoint` names. A link is followed, so that it is never replaced."""
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a file; got {given!r}")
    path = Path(given).expanduser().resolve()
    if str(given).endswith("/") or (path.exists() and not path.is_file()):
        raise ValueError(f"checkpoint must name an ordinary file; got {str(given)!r}")
    return path


def holds_work(path: Path) -> bool:
    return path.exists() and path.stat().st_size > HEADER_BYTES


class CheckpointFile:
    """Locked from now until `close`. A write that fails costs a warning, and never the run."""

    def __init__(self, path: Path, identity: bytes) -> None:
        self._path, self._header = path, MAGIC + identity
        self._offsets: dict[bytes, int] = {}
        self._is_writable = True
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_name(f".{path.name}.lock")
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(lock, blocking=False))
                stack.callback(_remove, lock)
            except Timeout:
                raise ValueError(f"another run is using the checkpoint {path}") from None
            except (OSError, NotImplementedError):
                pass  # Some shared file systems have no locks.
            self._file = stack.enter_context(path.open("a+b", buffering=0))
            self._index()
            self._held = stack.pop_all()

    def close(self) -> None:
        if not holds_work(self._path):
            self._path.unlink(missing_ok=True)
        self._held.close()

    def read(self, key: bytes) -> list[np.ndarray] | None:
        if key not in self._offsets:
            return None
        with self._buffered() as file:
            file.seek(self._offsets[key])
            length = _RECORD.unpack(file.read(_RECORD.size))[2]
            return list(np.load(io.BytesIO(file.read(length))).values())

    def add(self, key: bytes, arrays: tuple[Any, ...]) -> None:
        if not self._is_writable:
            return
        try:
            with self._buffered("ab") as file:
                _write(file, _record(key, arrays))
        except OSError as error:
            self._give_up(error)

    def keep_only(self, key: bytes, arrays: tuple[Any, ...]) -> None:
        try:
            write_whole(self._path, self._header + _record(key, arrays))
        except OSError as error:
            self._give_up(error)

    def _buffered(self, mode: str = "rb") -> Any:
        """Reach the file that was opened, whatever has since happened to its name."""
        return os.fdopen(self._file.fileno(), mode, closefd=False)

    def _give_up(self, error: OSError) -> None:
        self._is_writable = False
        warnings.warn(f"cannot save to {self._path}: {error.strerror}", stacklevel=2)

    def _index(self) -> None:
        """Find the whole records, and cut off one that was being written when the run ended."""
        with self._buffered() as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            header = file.read(HEADER_BYTES)
            if size < HEADER_BYTES and self._header.startswith(header):
                self._file.write(self._header[size:])
                return
            if not header.startswith(MAGIC):
                raise ValueError(f"{self._path} is not a checkpoint; name another file")
            if header != self._header:
                raise ValueError(
                    f"{self._path} is the checkpoint of other points, weights, method or metric; "
                    "name another file, or delete it"
                )
            end = HEADER_BYTES
            while end + _RECORD.size <= size:
                key, digest, length = _RECORD.unpack(file.read(_RECORD.size))
                if length > size - end or hashlib.sha256(file.read(length)).digest() != digest:
                    break
                self._offsets[key], end = end, file.tell()
        self._file.truncate(end)


def _remove(lock: Path) -> None:
    with suppress(OSError):  # Windows removes no open file.
        lock.unlink()


def _record(key: bytes, arrays: tuple[Any, ...]) -> bytes:
    content = io.BytesIO()
    np.savez(content, *arrays)
    view = content.getbuffer()
    return _RECORD.pack(key, hashlib.sha256(view).digest(), len(view)) + view


def _write(file: Any, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())
