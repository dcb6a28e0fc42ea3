"""A stand-in for CuPy that runs on the host, for tests only.

It has just the names that gpuclust may use, and is as strict as CuPy or stricter. `emulation` holds
its switches and counters.
"""

from . import cuda, random
from .allocators import get_default_memory_pool
from .arrays import asarray, asnumpy, from_dlpack, ndarray
from .functions import *  # noqa: F403
from .raw import RawModule
from .state import emulation

__version__ = "14.2.0+emulated"
__all__ = [
    "RawModule",
    "asarray",
    "asnumpy",
    "cuda",
    "emulation",
    "from_dlpack",
    "get_default_memory_pool",
    "ndarray",
    "random",
]
