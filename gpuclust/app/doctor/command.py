"""Print the devices, the versions and the chosen backend; and check a GPU against the CPU."""

import argparse
import importlib.metadata
import platform
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import event

import gpuclust
from gpuclust.app import errors
from gpuclust.app.doctor.probes import PROBES, Case
from gpuclust.app.meter import CompileNotice
from gpuclust.backends import Backend, choose_backend, get_backend, gpus_to_choose_from, to_host
from gpuclust.backends.memory import format_size

PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "pandas", "hydra-core")
GPU_PACKAGES = ("cupy", "cuml", "nvidia-cuda-nvrtc")  # whose names go on with CUDA's version
LEAST_ROWS = 200


def versions() -> str:
    found = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    names = [name for name in PACKAGES if name in found]
    names += sorted(name for name in found if name.startswith(GPU_PACKAGES))
    own = [f"gpuclust {gpuclust.__version__}", f"Python {platform.python_version()}"]
    return ", ".join([*own, *(f"{name} {found[name]}" for name in names)])


def devices() -> list[str]:
    host = get_backend("numpy")
    lines = [f"{host.device}, {format_size(host.memory()[0])}"]
    if n_gpus := gpus_to_choose_from("cuda"):
        from gpuclust.backends.cuda.device import describe

        lines += map(describe, range(n_gpus))
    return lines


def disagreement(name: str, device: Backend, n_rows: int) -> str | None:
    """How a primitive differs from its NumPy form, in either precision."""
    for dtype in (np.float32, np.float64):
        expected = _results(name, get_backend("numpy"), dtype, n_rows)
        try:
            found = _results(name, device, dtype, n_rows)
        except Exception as error:  # CuPy's are of many unrelated classes
            return errors.one_line(error)
        for ours, right in zip(found, expected, strict=True):
            if ours.shape != right.shape:
                return f"shape {ours.shape} instead of {right.shape}, with {dtype.__name__}"
            tolerance = 500 * np.finfo(right.dtype).eps if right.dtype.kind == "f" else 0
            if n_wrong := np.count_nonzero(~np.isclose(ours, right, tolerance, 0)):
                return f"{n_wrong:,} of {right.size:,} values differ, with {dtype.__name__}"
    return None


def _results(name: str, device: Backend, dtype: type, n_rows: int) -> list[np.ndarray]:
    with device.activate():
        return list(_arrays(PROBES[name](Case(device, dtype, n_rows))))


def _arrays(result: Any) -> Iterator[np.ndarray]:
    if isinstance(result, list | tuple):
        for part in result:
            yield from _arrays(part)
    else:
        yield to_host(result)


def check(device: Backend, n_rows: int) -> list[str]:
    """Prints a line for each primitive, and returns those that are wrong."""
    print(f"\nEach primitive on {device.device}, against the CPU, with {n_rows:,} rows:")
    wrong = []
    with event.install_listener("numba:compile", CompileNotice()):
        for name in PROBES:
            print(f"  {name:<23}", end="", flush=True)  # first, in case it hangs
            problem = disagreement(name, device, n_rows)
            print(f"FAILED: {problem}" if problem else "ok", flush=True)
            wrong += [name] * bool(problem)
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser("gpuclust-doctor", description=__doc__)
    parser.add_argument("backend", nargs="?", default="auto", help="auto, cuda or cuda:<device>")
    parser.add_argument("--rows", type=int, default=3001, help="the size of the checks")
    options = parser.parse_args()
    with errors.as_a_command():
        if options.rows < LEAST_ROWS:
            raise ValueError(f"--rows must be at least {LEAST_ROWS}")
        print(f"versions  {versions()}")
        print("devices   " + "\n          ".join(devices()), flush=True)
        backend, why = choose_backend(options.backend)
        print(f"backend   {backend.name} on {backend.device}, because {why}")
        if backend.xp is np:
            return
        started = time.perf_counter()
        if wrong := check(backend, options.rows):
            sys.exit(f"error: do not trust this GPU with {', '.join(wrong)}; use backend=numpy")
        print(f"All {len(PROBES)} agree, in {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
