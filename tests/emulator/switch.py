"""Put the stand-in in CuPy's place for a while, under the real CUDA backend."""

import sys
from contextlib import contextmanager
from pathlib import Path

STAND_IN = str(Path(__file__).with_name("stand_in"))
_emulated_modules = {}


def _take_modules():
    """Those of CuPy, and those that hold on to it."""
    packages = ("cupy.", "gpuclust.backends.cuda.")
    names = [name for name in sys.modules if f"{name}.".startswith(packages)]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def emulated_cuda(reverse=False):
    """Yields the stand-in's switches and counters."""
    real_modules = _take_modules()
    sys.modules.update(_emulated_modules)
    sys.path.insert(0, STAND_IN)
    try:
        from cupy import emulation

        emulation.__init__(reverse=reverse)
        yield emulation
    finally:
        sys.path.remove(STAND_IN)
        _emulated_modules.update(_take_modules())
        sys.modules.update(real_modules)
