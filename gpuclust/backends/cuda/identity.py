"""All that the verdict of a self-check depends on."""

import hashlib
from pathlib import Path

import cupy

from gpuclust.backends.cuda import sources
from gpuclust.version import __version__

DRIVER_RELEASE = Path("/proc/driver/nvidia/version")  # CUDA itself tells only which CUDA it serves.


def identity(index: int) -> str:
    """Digest the card, the driver, CuPy, NVRTC, the kernels and the code that launches them."""
    runtime, card = cupy.cuda.runtime, cupy.cuda.runtime.getDeviceProperties(index)
    facts = [card[key] for key in ("name", "uuid", "major", "minor")]
    facts += [runtime.driverGetVersion(), DRIVER_RELEASE.is_file() and DRIVER_RELEASE.read_text()]
    facts += [cupy.__version__, cupy.cuda.nvrtc.getVersion(), __version__]
    digest = hashlib.sha256(repr(facts).encode())
    for file in [*sources.paths().values(), *sorted(Path(__file__).parent.rglob("*.py"))]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:32]
