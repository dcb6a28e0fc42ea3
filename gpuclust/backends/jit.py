"""Numba, as this project uses it."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.types import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])
KERNEL_EVENT = "gpuclust:kernel"  # among Numba's events, for the compiling of a CUDA kernel


@cache
def _helpers_digest(folder: Path) -> str:
    """Of the files from which the loops in a folder take their helpers."""
    here = Path(__file__).parent
    sources = {here / "layout.py", here / "jit.py", here.parent / "forests.py"}
    sources |= {*(here / "numpy").glob("*.py"), *folder.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:8]


def compiled(function: Function) -> Function:
    """Compile a loop that Python calls: cached on disk, and free of the interpreter lock."""
    # Numba's cache watches only the function's own file, not those of the helpers inlined in it.
    function.__qualname__ += f"_{_helpers_digest(Path(function.__code__.co_filename).parent)}"
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def _helper(function: Function, **options: Any) -> Function:
    # Without Numba's runtime a helper cannot allocate, and pays for no reference counts.
    return numba.njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )(function)


def inlined(function: Function) -> Function:
    """Compile a small helper of compiled loops."""
    return _helper(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Compile a large helper of compiled loops: once, not for each constant passed to it."""
    helper: Any = _helper(function)
    resolve = helper.get_call_template
    helper.get_call_template = lambda types, named: resolve(tuple(map(unliteral, types)), named)
    return helper


def pasted(function: Function) -> Function:
    """Paste a helper's body into its callers, which lets it return a view of an array."""
    return _helper(function, inline="always")


def reassociated(function: Function) -> Function:
    """Compile a helper whose sums may be reordered into vector lanes."""
    return _helper(function, forceinline=True, fastmath={"reassoc", "contract"})
