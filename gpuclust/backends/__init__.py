"""The Backend protocol, and the choice of a backend at run time."""

import importlib.util
import logging
import os
import re
import warnings
from pathlib import Path
from typing import Any

from gpuclust.backends.numpy import NumpyBackend
from gpuclust.backends.protocol import Backend

__all__ = [
    "Backend",
    "BackendUnavailableError",
    "backend_holding",
    "get_backend",
    "gpus_to_choose_from",
    "on_device",
    "to_host",
]

log = logging.getLogger(__name__)
_DLPACK_CUDA = (2, 13)  # device and managed memory


class BackendUnavailableError(RuntimeError):
    """The CUDA backend was asked for and cannot run."""


def get_backend(name: str = "auto", data: Any = None) -> Backend:
    """The backend called "auto", "numpy", "cuda" or "cuda:<device>".

    Without a device number, CUDA uses the device that holds `data`, or else the current one.
    """
    name, index = _parse(name)
    if name == "numpy":
        return NumpyBackend()
    try:
        backend = _cuda_backend(index, data)
    except BackendUnavailableError as error:
        if name != "auto":
            raise
        if _gpu_is_present():
            warnings.warn(f"using the CPU although there is a GPU: {error}", stacklevel=3)
        log.info("backend auto is numpy: %s", error)
        return NumpyBackend()
    log.info("backend %s is cuda on %s", name, backend.device)
    return backend


def _parse(name: str) -> tuple[str, int | None]:
    """What the name means here, and its device number."""
    source = "backend"
    if name == "auto":
        name, source = os.environ.get("GPUCLUST_BACKEND") or "auto", "GPUCLUST_BACKEND"
    match = re.fullmatch(r"auto|numpy|cuda(?::(\d+))?", str(name))
    if not match:
        raise ValueError(f"{source} must be 'auto', 'numpy', 'cuda' or 'cuda:<n>', not {name!r}")
    return name, int(match[1]) if match[1] else None


def gpus_to_choose_from(name: str) -> int:
    """How many GPUs a backend of this name could run on, if it names none. Opens none of them."""
    if _parse(name)[0] not in ("auto", "cuda"):
        return 0
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        return 0


def _cuda_backend(index: int | None, data: Any) -> Backend:
    if importlib.util.find_spec("cupy") is None:
        raise BackendUnavailableError(
            "the CUDA backend needs CuPy; install gpuclust with its cuda12 or cuda13 extra"
        )
    try:
        from gpuclust.backends.cuda.device import open_device

        return open_device(index, data if on_device(data) else None)
    except Exception as error:  # CuPy fails late, with errors of many unrelated classes
        reason = str(error).strip().partition("\n")[0]
        raise BackendUnavailableError(
            f"the CUDA backend needs an NVIDIA driver, a GPU and a CuPy that fits them ({reason})"
        ) from error


def _gpu_is_present() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and (any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists())


def on_device(values: Any) -> bool:
    """Whether this is an array in GPU memory."""
    if hasattr(values, "__dlpack_device__"):
        return values.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(values, "__cuda_array_interface__")


def backend_holding(values: Any) -> Backend:
    """The backend on which this array already is."""
    return _cuda_backend(None, values) if on_device(values) else NumpyBackend()


def to_host(values: Any) -> Any:
    """A NumPy copy of a device array; anything else as it is."""
    if not on_device(values):
        return values
    backend = backend_holding(values)
    with backend.activate():
        return backend.to_host(backend.asarray(values))
