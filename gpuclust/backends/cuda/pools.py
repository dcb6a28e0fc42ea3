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
