"""The Backend protocol, and the choice of a backend at run time."""

import logging
import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.backends.arrays import is_sparse, on_device
from gpuclust.backends.cpu.backend import NumpyBackend
from gpuclust.backends.cpu.small import SmallBackend
from gpuclust.backends.cpu.sparse import SparseBackend
from gpuclust.backends.cpu.sparse.points import SparsePoints
from gpuclust.backends.gpu import BackendUnavailableError, count_gpus, cuda_backend, to_host
from gpuclust.backends.protocols import Backend, LinkageBackend, TreeBackend
from gpuclust.backends.sizes import is_small
from gpuclust.backends.trust import faults, verdicts
from gpuclust.backends.trust.faults import GpuFault, redone_after_a_fault
from gpuclust.backends.trust.jobs import Job

__all__ = [
    "Backend",
    "BackendUnavailableError",
    "GpuFault",
    "Job",
    "LinkageBackend",
    "TreeBackend",
    "backend_for_workers",
    "backend_holding",
    "choose_backend",
    "device_index",
    "get_backend",
    "gpus_to_choose_from",
    "is_sparse",
    "meant_backend",
    "on_device",
    "placed_like",
    "redone_after_a_fault",
    "to_host",
]

log = logging.getLogger(__name__)


def get_backend(
    name: str = "auto", data: Any = None, n_rows: int | None = None, job: Job = Job.NONE
) -> Backend:
    """Return the backend called "auto", "numpy" or "cuda". A device number may follow a colon.

    Without that number, CUDA uses the device that holds `data`, or else the current one. Small
    input on the host, by its `n_rows`, stays there unless CUDA is asked for. A GPU is returned only
    if it has passed its self-check for this `job`.
    """
    backend, why = choose_backend(name, data, n_rows, job)
    log.info("backend %s is %s on %s, because %s", name, backend.name, backend.device, why)
    return backend


def choose_backend(
    name: str, data: Any = None, n_rows: int | None = None, job: Job = Job.NONE
) -> tuple[Backend, str]:
    """Return what get_backend does, and the reason for that choice."""
    meant, index = _parse(name)
    why = "it was asked for" if name.startswith(meant) else f"GPUCLUST_BACKEND is {meant}"
    if meant == "numpy":
        return _host_backend(n_rows), why
    if meant == "auto" and n_rows is not None and is_small(n_rows) and not on_device(data):
        return SmallBackend(), "the input is small"
    try:
        gpu = cuda_backend(index, data)
    except BackendUnavailableError as error:
        if meant != "auto":
            raise
        if _gpu_is_present():
            _warn_of_the_cpu(str(error))
        return NumpyBackend(), str(error)
    if fault := _earlier_fault() or verdicts.fault_of(gpu, job):
        _do_without_a_gpu(meant, fault)
        return _host_backend(n_rows), fault
    return gpu, "there is a GPU" if meant == "auto" else why


def backend_for_workers(name: str) -> str:
    """Return the name to give Dask's workers. Each has a GPU of its own, whatever its number."""
    meant = meant_backend(name)
    if meant != "numpy" and (fault := _earlier_fault()):
        _do_without_a_gpu(meant, fault)
        return "numpy"
    return meant


def _earlier_fault() -> str | None:
    return faults.first_fault and f"a GPU has failed in this process: {faults.first_fault}"


def _do_without_a_gpu(meant: str, fault: str) -> None:
    if meant != "auto":
        raise BackendUnavailableError(fault)
    _warn_of_the_cpu(fault)


def _warn_of_the_cpu(reason: str) -> None:
    warnings.warn(f"using the CPU although there is a GPU: {reason}", stacklevel=1)


def _host_backend(n_rows: int | None) -> Backend:
    return SmallBackend() if n_rows is not None and is_small(n_rows) else NumpyBackend()


def _parse(name: str) -> tuple[str, int | None]:
    """Return "auto", "numpy" or "cuda", and any device number."""
    source = "backend"
    if name == "auto":
        name, source = os.environ.get("GPUCLUST_BACKEND") or "auto", "GPUCLUST_BACKEND"
    if not re.fullmatch(r"numpy|(auto|cuda)(:\d+)?", str(name)):
        raise ValueError(f"{source} must be 'auto', 'numpy', 'cuda' or 'cuda:<n>', not {name!r}")
    meant, _, index = name.partition(":")
    return meant, int(index) if index else None


def meant_backend(name: str) -> str:
    """Check a name, and return which of "auto", "numpy" and "cuda" it means."""
    return _parse(name)[0]


def device_index(name: str) -> int | None:
    """Return the number of the GPU that a backend's name asks for, if it asks for one."""
    return _parse(name)[1]


def gpus_to_choose_from(name: str) -> int:
    """Count the GPUs that a backend of this name could run on, without opening any."""
    meant, index = _parse(name)
    return count_gpus() if meant != "numpy" and index is None else 0


def _gpu_is_present() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and (any(Path("/dev").glob("nvidia[0-9]*")) or Path("/dev/dxg").exists())


def backend_holding(values: Any, job: Job = Job.NONE) -> Backend:
    """Return the backend on which this array already is, or the CPU if that may not run `job`."""
    if on_device(values):
        gpu = cuda_backend(None, values)
        if job and (fault := _earlier_fault() or verdicts.fault_of(gpu, job)):
            _warn_of_the_cpu(fault)
            return _host_backend(len(values))
        return gpu
    if isinstance(values, SparsePoints):
        return SparseBackend(len(values))
    return _host_backend(len(values) if isinstance(values, np.ndarray) and values.ndim else None)


def placed_like(result: Any, X: Any) -> Any:
    """Move a result to X's GPU if X is a device array, and otherwise to the host."""
    backend = backend_holding(X)
    with backend.activate():
        return backend.asarray(result)
