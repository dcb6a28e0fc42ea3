"""Sizes in bytes: how much the host has, how users write them, and the limit for a job."""

import math
import numbers
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpuclust.backends.protocols.device import Device

DEFAULT_SHARE = 0.6  # of all the memory
USABLE_SHARE = 0.9  # of the free memory
_PREFIXES = "KMGT"
# For the limit file of each cgroup version, these entries of memory.stat cannot be freed. Cached
# files count against the limit too, but the system drops them when memory is needed.
_HELD = {"memory.max": "anon|shmem", "memory.limit_in_bytes": "total_rss|total_shmem"}


def parse_size(size: float | str) -> int:
    """Return bytes, from a number or from text such as "2GB" (powers of 1000) or "512 MiB"."""
    amount = math.nan
    if isinstance(size, str):
        match = re.fullmatch(r"\s*(\d*\.?\d+(?:E\d+)?)\s*(?:([KMGT])(I)?)?B?\s*", size.upper())
        if match:
            power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
            amount = float(match[1]) * (1024 if match[3] else 1000) ** power
    elif isinstance(size, numbers.Real) and not isinstance(size, bool):
        amount = float(size)
    if not 1 <= amount < math.inf:
        raise ValueError(
            f"memory_limit must be a positive number of bytes or text such as '2GB', not {size!r}"
        )
    return int(amount)


def format_size(size: int) -> str:
    """Write a size for people. It is rounded up, so that a size quoted as needed is enough."""
    power = min(max((len(str(size)) - 1) // 3, 1), len(_PREFIXES))
    return f"{math.ceil(size * 10 / 1000**power) / 10:g}{_PREFIXES[power - 1]}B"


class MemoryLimitError(MemoryError, ValueError):
    """A job was refused before it started, because it cannot fit.

    The message says how much memory the job needs.

    Examples
    --------
    >>> import gpuclust
    >>> X = gpuclust.data.blobs(50_000)
    >>> try:
    ...     gpuclust.linkage(X, "ward", memory_limit="1MB")
    ... except gpuclust.MemoryLimitError as error:
    ...     print(str(error).partition(" needs")[0])
    ward linkage of 50,000 x 16 points
    """


def budget(backend: Device, memory_limit: float | str | None, needed: int, job: str) -> int:
    """Return the bytes that a job may use, or refuse it if those are fewer than `needed`."""
    total, free = backend.memory()
    if memory_limit is None:
        limit, name = int(DEFAULT_SHARE * total), "the default memory_limit"
    else:
        limit, name = parse_size(memory_limit), "memory_limit"
    if needed > limit:
        raise _refusal(job, needed, f"{name} is {format_size(limit)}")
    return min(limit, _usable(backend, free, needed, job))


def require_free(backend: Device, needed: int, job: str) -> None:
    """Refuse a job that has no memory_limit, if it needs more than is free."""
    _usable(backend, backend.memory()[1], needed, job)


def _usable(backend: Device, free: int, needed: int, job: str) -> int:
    usable = int(USABLE_SHARE * free)
    if needed > usable:
        raise _refusal(job, needed, f"{format_size(usable)} is free on {backend.device}")
    return usable


def _refusal(job: str, needed: int, shortage: str) -> MemoryLimitError:
    return MemoryLimitError(f"{job} needs at least {format_size(needed)}, but {shortage}")


def host_memory(root: Path = Path("/")) -> tuple[int, int]:
    """Return the bytes that this process may use in all, and those free now, under any cgroup."""
    installed, free = _machine_memory(root)
    total = installed
    for file in _cgroup_limit_files(root):
        limit = _read(file).strip()
        if limit.isdigit() and int(limit) < installed:
            stat = _read(file.with_name("memory.stat"))
            held = sum(map(int, re.findall(rf"^(?:{_HELD[file.name]}) (\d+)", stat, re.MULTILINE)))
            total, free = min(total, int(limit)), min(free, int(limit) - held)
    return total, max(free, 0)


def _machine_memory(root: Path) -> tuple[int, int]:
    sizes = dict(re.findall(r"Mem(Total|Available):\s*(\d+) kB", _read(root / "proc/meminfo")))
    if len(sizes) == 2:
        return int(sizes["Total"]) * 1024, int(sizes["Available"]) * 1024
    import psutil  # only here, so that a bare checkout on Linux runs without it

    memory = psutil.virtual_memory()
    return memory.total, memory.available


def _cgroup_limit_files(root: Path) -> Iterator[Path]:
    """Yield the limit files of the process's cgroup and its parents. Schedulers set either."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mounts, name = {""}, "memory.max"
        elif "memory" in controllers.split(","):
            # Controllers that share a mount give it all their names, or each has a link to it.
            mounts, name = {controllers, "memory"}, "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            yield from (root / "sys/fs/cgroup" / mount / folder / name for mount in mounts)


def peak_host_memory() -> int | None:
    peak = re.search(r"VmHWM:\s*(\d+) kB", _read(Path("/proc/self/status")))
    return int(peak[1]) * 1024 if peak else None


def reset_peak_host_memory() -> None:
    with suppress(OSError):  # some sandboxes forbid it, and the peak is then the process's own
        Path("/proc/self/clear_refs").write_text("5")


def _read(path: Path) -> str:
    return path.read_text() if path.is_file() else ""
