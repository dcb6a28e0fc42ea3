"""Device memory: counted, and mapped against a page that no kernel may touch."""

import ctypes
import mmap
import weakref

import numpy as np

from .state import emulation

MARGIN = 256  # bytes that no kernel may write, on the side away from the guard page
_NO_RESERVE = 0x4000  # Linux then lets a test map far more than it touches
_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded_bytes(size):
    """Zeros, and their margin. The guard page is after them, or in reverse order before them."""
    held, device, page = emulation.held, emulation.device, mmap.PAGESIZE
    if held[device] + size > emulation.memory:
        raise MemoryError(f"Out of memory allocating {size:,} bytes")
    length = -(-(size + MARGIN) // page) * page + page
    sharing = mmap.MAP_PRIVATE if emulation.processes == 1 else mmap.MAP_SHARED
    raw = np.frombuffer(mmap.mmap(-1, length, sharing | _NO_RESERVE), np.uint8)
    held[device] += size
    emulation.pooled[device] = max(emulation.pooled[device], held[device])
    weakref.finalize(raw, held.subtract, {device: size})

    guard = 0 if emulation.reverse else length - page
    if _protect(raw.ctypes.data + guard, page, 0):
        raise OSError("cannot set a guard page")
    if emulation.reverse:
        return raw[page:][:size], raw[page + size :][:MARGIN]
    return raw[guard - size : guard], raw[guard - size - MARGIN : guard - size]
