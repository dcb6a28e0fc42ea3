"""CuPy's allocators and pools. They only keep the accounts: each array has a mapping of its own."""

import threading
import weakref
from contextlib import contextmanager

from .state import emulation

_scoped = threading.local()


class _Allocation:
    """Bytes that count as used for as long as it lives. Without a pool, they then go back."""

    def __init__(self, pool, size):
        key, used, taken = (pool, emulation.device), emulation.used, emulation.taken
        if used[key] + size > taken[key] + free_memory():
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        used[key] += size
        if used[key] > taken[key]:
            emulation.counts["cudaMalloc"] += 1
            taken[key] = used[key]
        for account in [used] if pool else [used, taken]:
            weakref.finalize(self, account.subtract, {key: size})


def _malloc(size):
    return _Allocation(None, size)


def free_memory():
    """What the driver has left. A pool over another allocator takes nothing from it directly."""
    return emulation.memory - sum(
        size
        for (pool, device), size in emulation.taken.items()
        if device == emulation.device and not (pool and pool._allocator)
    )


class MemoryPool:
    def __init__(self, allocator=None):
        self._allocator, self._blocks = allocator, []

    def malloc(self, size):
        if self._allocator and (short := size - self.free_bytes()) > 0:
            self._blocks.append(self._allocator(short))
            emulation.taken[self, emulation.device] += short
        return _Allocation(self, size)

    def get_limit(self):
        return 0

    def used_bytes(self):
        return emulation.used[self, emulation.device]

    def total_bytes(self):
        return emulation.taken[self, emulation.device]

    def free_bytes(self):
        return self.total_bytes() - self.used_bytes()

    def free_all_blocks(self):
        emulation.taken[self, emulation.device] = self.used_bytes()
        if not self.used_bytes():
            self._blocks.clear()


_default_pool = MemoryPool()


def get_default_memory_pool():
    return _default_pool


def get_allocator():
    return getattr(_scoped, "allocator", None) or emulation.allocator or _default_pool.malloc


def set_allocator(allocator=None):
    if getattr(_scoped, "allocator", None):
        raise ValueError("Can't change the global allocator inside `using_allocator`")
    emulation.allocator = allocator or _malloc


@contextmanager
def using_allocator(allocator=None):
    previous, _scoped.allocator = getattr(_scoped, "allocator", None), allocator or _malloc
    try:
        yield
    finally:
        _scoped.allocator = previous
