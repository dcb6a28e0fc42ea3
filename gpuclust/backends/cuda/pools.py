"""Which memory pool our arrays come from, and how much room it has."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy


def current_pool() -> Any:
    """Return the pool that CuPy allocates from now, or None if the user has turned pooling off.

    Importing cuML or cuDF installs RMM's allocator, which by default calls cudaMalloc for each
    array and gives no figures. CuPy's default pool takes the place of any such allocator. If RMM
    has a pool, the driver cannot hand out that memory, so our pool draws on RMM's.
    """
    allocator = cupy.cuda.get_allocator()
    with cupy.cuda.using_allocator(None):
        if allocator == cupy.cuda.get_allocator():
            return None
    if isinstance(owner := getattr(allocator, "__self__", None), cupy.cuda.MemoryPool):
        return owner
    if allocator is _rmm_allocator() and any(map(_is_pool, _rmm_resources())):
        return _pool_over(allocator)
    return cupy.get_default_memory_pool()


def device_memory() -> tuple[int, int]:
    """Return how many bytes may be used on the current device, and how many of them are free."""
    free, total = cupy.cuda.runtime.memGetInfo()
    if (pool := current_pool()) is None:
        return total, free
    if (rmm := _rmm_allocator()) and pool is _pool_over(rmm):
        free += _free_in_rmm(pool.total_bytes())
    limit = pool.get_limit() or total
    return min(total, limit), min(free + pool.free_bytes(), limit - pool.used_bytes())


@cache
def _pool_over(allocator: Callable[[int], Any]) -> Any:
    return cupy.cuda.MemoryPool(allocator)


def _rmm_allocator() -> Any:
    return getattr(sys.modules.get("rmm.allocators.cupy"), "rmm_cupy_allocator", None)


def _rmm_resources() -> list[Any]:
    """List the current device's memory resource, and then each that the one before draws on."""
    resources = [sys.modules["rmm.mr"].get_current_device_resource()]
    while hasattr(resources[-1], "get_upstream"):
        resources.append(resources[-1].get_upstream())
    return resources


def _is_pool(resource: Any) -> bool:
    return hasattr(resource, "pool_size")


def _free_in_rmm(ours: int) -> int:
    """RMM's pool tells only its size. What others hold of it is known if an adaptor counts that."""
    used = ours
    for resource in _rmm_resources():
        if _is_pool(resource):
            return max(resource.pool_size() - used, 0)
        if hasattr(resource, "allocation_counts"):
            used = max(used, resource.allocation_counts.current_bytes)
    return 0
