"""Numba, as this project uses it."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _shared_sources_digest() -> str:
    here = Path(__file__).parent
    sources = [here / "layout.py", here / "jit.py", *sorted((here / "numpy").glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


_DIGEST = _shared_sources_digest()


def compiled(function: Function) -> Function:
    """Compile a loop that Python calls: cached on disk, and free of the interpreter lock."""
    # Numba's cache watches only the function's own file, not those of the helpers inlined in it.
    function.__qualname__ += f"_{_DIGEST}"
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
    """Compile a large helper of compiled loops."""
    return _helper(function)


def reassociated(function: Function) -> Function:
    """Compile a helper whose sums may be reordered into vector lanes."""
    return _helper(function, forceinline=True, fastmath={"reassoc", "contract"})
