"""Print the devices, the versions and the chosen backend; and check a GPU against the CPU."""

import argparse
import importlib.metadata
import platform
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import gpuclust
from gpuclust.app import errors
from gpuclust.backends import Job, choose_backend, get_backend, gpus_to_choose_from
from gpuclust.backends.memory import format_size
from gpuclust.backends.threads import thread_count
from gpuclust.backends.trust import self_check, verdicts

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
        from gpuclust.backends.cuda.backend import describe

        lines += map(describe, range(n_gpus))
    return lines


def check(gpu: Any, n_rows: int) -> list[Job]:
    """Run every self-check anew, print and keep each verdict, and return the kinds that failed."""
    print(f"\nSmall jobs on {gpu.device}, against the CPU, with up to {n_rows:,} rows:", flush=True)
    examine, failed = partial(self_check.examine, gpu.index, n_rows=n_rows), []
    # Most of a first check is compiling, which each process does on one core.
    with ThreadPoolExecutor(thread_count()) as pool:
        found = dict(zip(Job, pool.map(examine, Job), strict=True))
    for job, verdict in found.items():
        # A card may have room for only one process at a time.
        verdict = verdict if verdict.is_lasting else examine(job)
        print(f"  {job.title:<23}{f'FAILED: {verdict.fault}' if verdict.fault else 'ok'}")
        if verdict.fault or n_rows >= self_check.ROWS:
            verdicts.keep(gpu, job, verdict)
        failed += [job] if verdict.fault else []
    return failed


def main() -> None:
    parser = argparse.ArgumentParser("gpuclust-doctor", description=__doc__)
    parser.add_argument("backend", nargs="?", default="auto", help="auto, cuda or cuda:<device>")
    parser.add_argument("--rows", type=int, default=self_check.ROWS, help="the size of the checks")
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
        if failed := check(backend, options.rows):
            titles = ", ".join(job.title for job in failed)
            sys.exit(f"error: this GPU failed on {titles}; backend=auto does those on the CPU")
        print(f"All {len(Job)} kinds of job agree, in {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
