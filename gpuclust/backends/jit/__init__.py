"""Numba, as this project uses it: loops that Python calls, and the helpers of those loops."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar

import numba
from numba.core import types

from gpuclust.backends.jit.loop_cache import LoopCache
from gpuclust.backends.jit.pipeline import HelperCompiler, LoopCompiler
from gpuclust.backends.sizes import is_small

Function = TypeVar("Function", bound=Callable[..., Any])
KERNEL_EVENT = "gpuclust:kernel"  # among Numba's events, for the compiling of a CUDA kernel
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a loop that Python calls: cached on disk, and free of the interpreter lock."""
    loop = numba.njit(nogil=True, pipeline_class=LoopCompiler, **_OPTIONS)(function)
    loop._cache = LoopCache(function)
    return loop


def by_size(loop: Function, n_rows: int, plain: Function | None = None) -> Function:
    """Return what compiles, or for small input its `plain` form, by default the loop's source."""
    return (plain or _interpreted(loop)) if is_small(n_rows) else loop


@cache
def _interpreted(loop: Any) -> Any:
    source = loop.py_func
    helpers = {
        name: _interpreted(value)
        for name, value in source.__globals__.items()
        if name in source.__code__.co_names and hasattr(value, "py_func")
    }
    return FunctionType(source.__code__, source.__globals__ | helpers)


def _helper(function: Function, plain_type: Callable[[Any], Any], **options: Any) -> Function:
    # Without Numba's runtime a helper cannot allocate, and pays for no reference counts.
    options = {"_nrt": False, "no_cpython_wrapper": True, **_OPTIONS, **options}
    helper = numba.njit(pipeline_class=HelperCompiler, **options)(function)
    # Numba would compile it again for each constant that it is passed.
    resolve = helper.get_call_template
    helper.get_call_template = lambda given, named: resolve(tuple(map(plain_type, given)), named)
    return helper


def _widened(given: Any) -> Any:
    return types.int64 if given == types.int32 else types.unliteral(given)


def inlined(function: Function) -> Function:
    """Compile a small helper of compiled loops."""
    return _helper(function, types.unliteral, forceinline=True)


def subroutine(function: Function) -> Function:
    """Compile a large helper of compiled loops, once for both widths of integer."""
    return _helper(function, _widened)


def allocating(function: Function) -> Function:
    """Compile a helper that makes arrays."""
    return _helper(function, _widened, _nrt=True)


def pasted(function: Function) -> Function:
    """Paste a helper's body into its callers, which lets it return a view of an array."""
    return _helper(function, types.unliteral, inline="always")


def reassociated(function: Function) -> Function:
    """Compile a helper whose sums may be reordered into vector lanes."""
    return _helper(function, types.unliteral, forceinline=True, fastmath={"reassoc", "contract"})
