"""Locks between the jobs of a sweep. The system frees them when a process dies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gpuclust.app.run_folder import SHARED


@contextmanager
def locked(sweep: Path, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Take the named lock, and yield whether it is held. Only `wait=False` can give False."""
    (sweep / SHARED).mkdir(parents=True, exist_ok=True)
    lock = FileLock(sweep / SHARED / f"{name}.lock", blocking=wait)
    with ExitStack() as stack:
        with suppress(Timeout):
            stack.enter_context(lock)
        yield lock.is_locked
