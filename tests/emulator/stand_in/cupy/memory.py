"""Device memory: counted, and mapped against a page that no kernel may touch."""

import ctypes
import mmap
import weakref

import numpy as np

from .allocators import get_allocator
from .state import emulation

MARGIN = 256  # bytes that no kernel may write, on the side away from the guard page
_NO_RESERVE = 0x4000  # Linux then lets a test map far more than it touches
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded_bytes(size):
    """Zeros, and their margin. The guard page is after them, or in reverse order before them."""
    allocation, page = get_allocator()(size), mmap.PAGESIZE
    length = -(-(size + MARGIN) // page) * page + page
    sharing = mmap.MAP_PRIVATE if emulation.processes == 1 else mmap.MAP_SHARED
    raw = np.frombuffer(mmap.mmap(-1, length, sharing | _NO_RESERVE), np.uint8)
    weakref.finalize(raw, lambda _: None, allocation)  # keeps it for as long as the mapping

    guard = 0 if emulation.reverse else length - page
    if _protect(raw.ctypes.data + guard, page, 0):
        raise OSError("cannot set a guard page")
    if emulation.reverse:
        return raw[page:][:size], raw[page + size :][:MARGIN]
    return raw[guard - size : guard], raw[guard - size - MARGIN : guard - size]
