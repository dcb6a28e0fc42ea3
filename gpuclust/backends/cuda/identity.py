"""All that the verdict of a self-check depends on."""

import hashlib
from importlib.resources import files
from pathlib import Path

import cupy

import gpuclust

DRIVER_RELEASE = Path("/proc/driver/nvidia/version")  # CUDA itself tells only which CUDA it serves.


def identity(index: int) -> str:
    """Digest the card, the driver, CuPy, NVRTC, the kernels and the code that launches them."""
    runtime, card = cupy.cuda.runtime, cupy.cuda.runtime.getDeviceProperties(index)
    facts = [card[key] for key in ("name", "uuid", "major", "minor")]
    facts += [runtime.driverGetVersion(), DRIVER_RELEASE.is_file() and DRIVER_RELEASE.read_text()]
    facts += [cupy.__version__, cupy.cuda.nvrtc.getVersion(), gpuclust.__version__]
    digest = hashlib.sha256(repr(facts).encode())
    for package in ("gpuclust.kernels", "gpuclust.backends.cuda"):
        for file in sorted(files(package).iterdir(), key=lambda each: each.name):
            if file.is_file():
                digest.update(file.read_bytes())
    return digest.hexdigest()[:32]
