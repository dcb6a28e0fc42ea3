"""The Backend protocol, and the choice of a backend at run time."""

import logging
import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.backends.gpu import (
    BackendUnavailableError,
    count_gpus,
    cuda_backend,
    is_sparse,
    on_device,
    to_host,
)
from gpuclust.backends.numpy import NumpyBackend
from gpuclust.backends.numpy.small import SmallBackend
from gpuclust.backends.numpy.sparse import SparseBackend
from gpuclust.backends.numpy.sparse.points import SparsePoints
from gpuclust.backends.protocols import Backend
from gpuclust.backends.sizes import is_small

__all__ = [
    "Backend",
    "BackendUnavailableError",
    "backend_holding",
    "choose_backend",
    "device_index",
    "get_backend",
    "gpus_to_choose_from",
    "is_sparse",
    "meant_backend",
    "on_device",
    "to_host",
]

log = logging.getLogger(__name__)


def get_backend(name: str = "auto", data: Any = None, n_rows: int | None = None) -> Backend:
    """Return the backend called "auto", "numpy", "cuda" or "cuda:<device>".

    Without a device number, CUDA uses the device that holds `data`, or else the current one. Small
    input on the host, by its `n_rows`, stays there unless CUDA is asked for.
    """
    backend, why = choose_backend(name, data, n_rows)
    log.info("backend %s is %s on %s, because %s", name, backend.name, backend.device, why)
    return backend


def choose_backend(name: str, data: Any = None, n_rows: int | None = None) -> tuple[Backend, str]:
    """Return what get_backend does, and the reason for that choice."""
    meant, index = _parse(name)
    why = "it was asked for" if meant == name else f"GPUCLUST_BACKEND is {meant}"
    if meant == "numpy":
        return _host_backend(n_rows), why
    if meant == "auto" and n_rows is not None and is_small(n_rows) and not on_device(data):
        return SmallBackend(), "the input is small"
    try:
        return cuda_backend(index, data), "a GPU works" if meant == "auto" else why
    except BackendUnavailableError as error:
        if meant != "auto":
            raise
        if _gpu_is_present():
            warnings.warn(f"using the CPU although there is a GPU: {error}", stacklevel=4)
        return NumpyBackend(), str(error)


def _host_backend(n_rows: int | None) -> Backend:
    return SmallBackend() if n_rows is not None and is_small(n_rows) else NumpyBackend()


def _parse(name: str) -> tuple[str, int | None]:
    """Return the backend that the name stands for, and its device number."""
    source = "backend"
    if name == "auto":
        name, source = os.environ.get("GPUCLUST_BACKEND") or "auto", "GPUCLUST_BACKEND"
    match = re.fullmatch(r"auto|numpy|cuda(?::(\d+))?", str(name))
    if not match:
        raise ValueError(f"{source} must be 'auto', 'numpy', 'cuda' or 'cuda:<n>', not {name!r}")
    return name, int(match[1]) if match[1] else None


def meant_backend(name: str) -> str:
    """Check a backend's name, and return what it stands for under GPUCLUST_BACKEND."""
    return _parse(name)[0]


def device_index(name: str) -> int | None:
    """Return the number of the GPU that a backend's name asks for, if it asks for one."""
    return _parse(name)[1]


def gpus_to_choose_from(name: str) -> int:
    """Count the GPUs that a backend of this name could run on, without opening any."""
    return count_gpus() if _parse(name)[0] in ("auto", "cuda") else 0


def _gpu_is_present() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and (any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists())


def backend_holding(values: Any) -> Backend:
    """Return the backend on which this array already is."""
    if on_device(values):
        return cuda_backend(None, values)
    if isinstance(values, SparsePoints):
        return SparseBackend(len(values))
    return _host_backend(len(values) if isinstance(values, np.ndarray) and values.ndim else None)
