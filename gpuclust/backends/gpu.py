"""The way to the CUDA backend and to device arrays, which loads CuPy only once it is needed."""

import importlib.util
import re
from typing import Any

from gpuclust.backends.arrays import is_sparse, on_device, stored_values
from gpuclust.backends.protocols import Backend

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
            from gpuclust.backends.cuda.backend import open_device

            return open_device(index, stored_values(data) if on_device(data) else None)
    except Exception as error:  # CuPy fails late, with errors of many unrelated classes
        reason = str(error).strip().partition("\n")[0]
        raise BackendUnavailableError(
            f"the CUDA backend needs an NVIDIA driver, a GPU and a CuPy that fits them ({reason})"
        ) from error
    raise BackendUnavailableError(
        f"the CUDA backend needs CuPy {LEAST_CUPY[0]}.{LEAST_CUPY[1]} or later, and this is "
        f"{cupy.__version__}; install gpuclust with its cuda12 or cuda13 extra"
    )


def to_host(values: Any) -> Any:
    """Return a NumPy or SciPy copy of a device array, and anything else as it is."""
    if not on_device(values):
        return values
    backend = cuda_backend(None, values)
    with backend.activate():
        return values.get() if is_sparse(values) else backend.to_host(backend.asarray(values))
