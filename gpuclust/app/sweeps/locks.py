"""Locks between the jobs of a sweep. The system frees them when a process dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuclust.app.run_folder import SHARED


@contextmanager
def locked(sweep: Path, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Take the named lock, and yield whether it is held. Only `wait=False` can give False."""
    try:
        import fcntl  # Windows lacks it, and single runs and reports must work there.
    except ImportError:
        raise OSError("a sweep needs flock, which this system lacks; run without -m") from None
    (sweep / SHARED).mkdir(parents=True, exist_ok=True)
    with (sweep / SHARED / f"{name}.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held
