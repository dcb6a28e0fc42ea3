"""The one way to start a kernel.

A raw kernel checks no argument, so each is held to the kernel's own signature here. The arrays'
dtypes also choose the instantiation.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

import cupy
import numpy as np
from numba.core.event import trigger_event

from gpuclust.backends.cuda import sources
from gpuclust.backends.jit import KERNEL_EVENT

THREADS = 128
WARP = 32
BUSY_BLOCKS = 2048  # about four waves on a large GPU

_DTYPES: dict[str, Any] = {
    "float": np.float32,
    "double": np.float64,
    "i8": np.int8,
    "int": np.int32,
    "i64": np.int64,
    "u64": np.uint64,
}
_FLOATS = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}

Watcher = Callable[[str], AbstractContextManager[Any]]
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=nullcontext)


def blocks_for(n_threads: int) -> int:
    return -(-n_threads // THREADS)


def warps(count: int) -> int:
    """Return the number of blocks that hold this many warps."""
    return blocks_for(count * WARP)


def slices_for(n_blocks: int, most: int) -> int:
    """Choose how many ways to split each block's work, up to `most`, so that the device is full."""
    return max(1, min(BUSY_BLOCKS // max(n_blocks, 1), most))


def launch(name: str, grid: int | tuple[int, int], *arguments: Any, **constants: int) -> None:
    """Queue a kernel on blocks of THREADS. `constants` are its int and bool template arguments."""
    kernel = sources.kernels()[name]
    if len(arguments) != len(kernel.parameters):
        raise TypeError(f"{name} takes {len(kernel.parameters)} arguments, not {len(arguments)}")
    chosen = {
        constant: str(value).lower() if isinstance(value, bool) else str(int(value))
        for constant, value in constants.items()
    }
    passed = []
    for parameter, value in zip(kernel.parameters, arguments, strict=True):
        if parameter.is_array:
            passed.append(_checked_array(name, parameter, value, chosen))
        else:
            dtype = _DTYPES[chosen.get(parameter.type, parameter.type)]
            passed.append(dtype(value if np.dtype(dtype).kind == "f" else operator.index(value)))
    grid = grid if isinstance(grid, tuple) else (grid, 1)
    if min(grid) > 0:
        expression = kernel.expression(chosen)
        function = _function(cupy.cuda.Device().id, kernel.file, expression)
        with _watcher.get()(expression):
            function(tuple(map(int, grid)), (THREADS,), tuple(passed))


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Run each launch inside watcher(the name of the kernel's instantiation)."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def _checked_array(
    kernel: str, parameter: sources.Parameter, array: Any, chosen: dict[str, str]
) -> Any:
    place = f"{kernel}'s {parameter.name}"
    if not isinstance(array, cupy.ndarray) or not array.flags.c_contiguous:
        raise TypeError(f"{place} must be a C-contiguous device array")
    if array.size and array.device.id != cupy.cuda.Device().id:
        raise TypeError(f"{place} is on device {array.device.id}, not on the current one")
    wanted = parameter.type
    if wanted not in _DTYPES:
        wanted = chosen.setdefault(wanted, _FLOATS.get(array.dtype, "double"))
    if array.dtype != _DTYPES[wanted]:
        raise TypeError(f"{place} must hold {wanted}, not {array.dtype}")
    return array


@cache
def _function(device: int, file: str, expression: str) -> Any:
    """Compile this one instantiation for the current device, on first use."""
    with trigger_event(KERNEL_EVENT):
        module = cupy.RawModule(
            code=sources.source(file), options=sources.OPTIONS, name_expressions=[expression]
        )
        return module.get_function(expression)
