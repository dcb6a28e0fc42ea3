"""Which of CuPy's memory pools our arrays come from."""

from typing import Any

import cupy


def current_pool() -> Any:
    """Return the pool that CuPy allocates from now, or None if the user has turned pooling off.

    Importing cuML or cuDF installs RMM's allocator, which by default calls cudaMalloc for each
    array and gives no figures. CuPy's default pool takes the place of any such allocator.
    """
    allocator = cupy.cuda.get_allocator()
    with cupy.cuda.using_allocator(None):
        if allocator == cupy.cuda.get_allocator():
            return None
    owner = getattr(allocator, "__self__", None)
    return owner if isinstance(owner, cupy.cuda.MemoryPool) else cupy.get_default_memory_pool()


def device_memory() -> tuple[int, int]:
    """Return how many bytes may be used on the current device, and how many of them are free."""
    free, total = cupy.cuda.runtime.memGetInfo()
    if (pool := current_pool()) is None:
        return total, free
    limit = pool.get_limit() or total
    return min(total, limit), min(free + pool.free_bytes(), limit - pool.used_bytes())
