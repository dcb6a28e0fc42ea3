"""The way to the CUDA backend and to device arrays, which loads CuPy only once it is needed."""

import importlib.util
import re
import sys
from typing import Any

import scipy.sparse

from gpuclust.backends.protocols import Backend

DLPACK_CUDA, DLPACK_MANAGED = 2, 13  # DLPack's codes for device and managed memory
LEAST_CUPY = 14, 2  # Earlier ones compile every template kernel again in every process.


class BackendUnavailableError(RuntimeError):
    """The CUDA backend was asked for and cannot run, or cannot be trusted.

    The message gives the reason, such as a failed self-check. With backend="auto", the CPU takes
    over instead.

    Examples
    --------
    >>> import gpuclust
    >>> try:
    ...     gpuclust.linkage([[0], [1]], backend="cuda:99")
    ... except gpuclust.BackendUnavailableError as error:
    ...     print(str(error).partition(" needs")[0])
    the CUDA backend
    """


def count_gpus() -> int:
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        return 0


def cuda_backend(index: int | None, data: Any) -> Backend:
    if importlib.util.find_spec("cupy") is None:
        raise BackendUnavailableError(
            "the CUDA backend needs CuPy; install gpuclust with its cuda12 or cuda13 extra"
        )
    try:
        import cupy

        if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) >= LEAST_CUPY:
            from gpuclust.backends.cuda.device import open_device

            return open_device(index, _stored_values(data) if on_device(data) else None)
    except Exception as error:  # CuPy fails late, with errors of many unrelated classes
        reason = str(error).strip().partition("\n")[0]
        raise BackendUnavailableError(
            f"the CUDA backend needs an NVIDIA driver, a GPU and a CuPy that fits them ({reason})"
        ) from error
    raise BackendUnavailableError(
        f"the CUDA backend needs CuPy {LEAST_CUPY[0]}.{LEAST_CUPY[1]} or later, and this is "
        f"{cupy.__version__}; install gpuclust with its cuda12 or cuda13 extra"
    )


def is_sparse(values: Any) -> bool:
    """Whether this is a sparse matrix of SciPy's or of CuPy's."""
    return scipy.sparse.issparse(values) or _is_cupy_sparse(values)


def _is_cupy_sparse(values: Any) -> bool:
    module = sys.modules.get("cupyx.scipy.sparse")
    return module is not None and module.issparse(values)


def _stored_values(values: Any) -> Any:
    return values.data if _is_cupy_sparse(values) else values


def on_device(values: Any) -> bool:
    """Whether this is an array or a sparse matrix in GPU memory."""
    values = _stored_values(values)
    if hasattr(values, "__dlpack_device__"):
        return values.__dlpack_device__()[0] in (DLPACK_CUDA, DLPACK_MANAGED)
    return hasattr(values, "__cuda_array_interface__")


def to_host(values: Any) -> Any:
    """Return a NumPy or SciPy copy of a device array, and anything else as it is."""
    if not on_device(values):
        return values
    backend = cuda_backend(None, values)
    with backend.activate():
        return values.get() if is_sparse(values) else backend.to_host(backend.asarray(values))
