"""Give each running job a GPU of its own."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuclust.app.sweeps.locks import locked
from gpuclust.backends import gpus_to_choose_from, meant_backend
from gpuclust.backends.threads import thread_count

MAX_CPU_JOBS = 4  # A job uses several cores well, so more jobs would only take more memory.
POLL_SECONDS = 0.2
# These launchers run several jobs at once on one machine. The others run one job at a time, or
# leave the GPUs to a scheduler.
_SIDE_BY_SIDE = ("JoblibLauncher", "LocalLauncher")


def jobs_at_once(backend: str) -> int:
    """Choose how many jobs the local launcher runs at a time."""
    if ":" in str(backend):
        return 1
    return gpus_to_choose_from(backend) or min(thread_count(), MAX_CPU_JOBS)


@contextmanager
def free_gpu(sweep: Path, backend: str, launcher: str) -> Iterator[str | None]:
    """Wait for a GPU that no other job has, and yield its name, or None if there is no choice."""
    n_gpus = gpus_to_choose_from(backend) if launcher.endswith(_SIDE_BY_SIDE) else 0
    while n_gpus:
        for index in range(n_gpus):
            with locked(sweep, f"gpu-{platform.node()}-{index}", wait=False) as is_held:
                if is_held:
                    yield f"{meant_backend(backend)}:{index}"
                    return
        time.sleep(POLL_SECONDS)
    yield None
