"""Sizes in bytes: how much the host has, how users write them, and the limit for a job."""

import math
import numbers
import os
import re
from contextlib import suppress
from pathlib import Path

from gpuclust.backends.protocol import Backend

DEFAULT_SHARE = 0.6
_PREFIXES = "KMGT"


def parse_size(size: float | str) -> int:
    """Bytes, from a number or from text such as "2GB" (powers of 1000) or "512 MiB"."""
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
    """Rounded up, so that a size quoted as needed is enough."""
    power = min(max((len(str(size)) - 1) // 3, 1), len(_PREFIXES))
    return f"{math.ceil(size * 10 / 1000**power) / 10:g}{_PREFIXES[power - 1]}B"


class MemoryLimitError(MemoryError, ValueError):
    """A job was refused before it started, because it cannot fit."""


def budget(backend: Backend, memory_limit: float | str | None, needed: int, job: str) -> int:
    """The bytes that a job may use, which are at least those `needed`."""
    total, free = backend.memory()
    usable = int(0.9 * free)
    if memory_limit is None:
        limit, name = int(DEFAULT_SHARE * total), "the default memory_limit"
    else:
        limit, name = parse_size(memory_limit), "memory_limit"
    problem = f"{job} needs at least {format_size(needed)}"
    if needed > limit:
        raise MemoryLimitError(f"{problem}, but {name} is {format_size(limit)}")
    if needed > usable:
        raise MemoryLimitError(f"{problem}, but {format_size(usable)} is free on {backend.device}")
    return min(limit, usable)


def host_memory(root: Path = Path("/")) -> tuple[int, int]:
    """The bytes that this process may use, cgroup limits included: in all, and free now."""
    total = free = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if available := re.search(r"MemAvailable:\s*(\d+) kB", _read(root / "proc/meminfo")):
        free = int(available[1]) * 1024
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        limit_file = "memory.limit_in_bytes" if controllers else "memory.max"
        # Schedulers set the limit on a parent of the process's own group.
        for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            place = root / "sys/fs/cgroup" / controllers / folder
            limit = _read(place / limit_file).strip()
            if limit.isdigit():
                # Cached files count against the limit too, but give way.
                used = re.search(r"^(?:anon|total_rss) (\d+)", _read(place / "memory.stat"), re.M)
                total = min(total, int(limit))
                free = min(free, int(limit) - (int(used[1]) if used else 0))
    return total, max(free, 0)


def peak_host_memory() -> int | None:
    peak = re.search(r"VmHWM:\s*(\d+) kB", _read(Path("/proc/self/status")))
    return int(peak[1]) * 1024 if peak else None


def reset_peak_host_memory() -> None:
    with suppress(OSError):  # some sandboxes forbid it, and the peak is then the process's own
        Path("/proc/self/clear_refs").write_text("5")


def _read(path: Path) -> str:
    return path.read_text() if path.is_file() else ""
