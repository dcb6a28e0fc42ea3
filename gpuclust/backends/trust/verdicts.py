"""The verdicts of the self-checks, kept beside the compiled loops so that each is run only once."""

import json
import threading
from contextlib import suppress
from typing import Any

from gpuclust.backends.jit.loop_cache import cache_folders
from gpuclust.backends.trust import self_check
from gpuclust.backends.trust.jobs import Job
from gpuclust.backends.trust.self_check import Verdict
from gpuclust.writing import write_whole

is_required = True  # Only the self-check's own process, and tests of the kernels, go without.
_known: dict[str, Verdict] = {}  # by the name of its file
_lock = threading.Lock()


def fault_of(gpu: Any, jobs: Job) -> str | None:
    """Say why a CudaBackend must not run these jobs. The first time, that takes a self-check."""
    for job in jobs if is_required else ():
        with _lock:
            if (name := _file_name(gpu, job)) not in _known:
                if stored := _stored(name):
                    _known[name] = stored
                else:
                    keep(gpu, job, self_check.examine(gpu.index, job))
        if fault := _known[name].fault:
            return (
                f"{gpu.device} did not pass its self-check for {job.title}: {fault}; "
                "gpuclust-doctor checks it again"
            )
    return None


def keep(gpu: Any, job: Job, verdict: Verdict) -> None:
    """Remember a verdict, and store one that lasts for later processes."""
    name = _file_name(gpu, job)
    _known[name] = verdict
    for folder in cache_folders() if verdict.is_lasting else ():
        with suppress(OSError):
            return write_whole(folder / name, json.dumps({"fault": verdict.fault}).encode())


def _file_name(gpu: Any, job: Job) -> str:
    return f"{str(job.name).lower()}-{gpu.identity}.verdict"


def _stored(name: str) -> Verdict | None:
    for folder in cache_folders():
        with suppress(OSError, ValueError, KeyError, TypeError):
            return Verdict(json.loads((folder / name).read_bytes())["fault"])
    return None
