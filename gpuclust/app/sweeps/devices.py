"""One job to a GPU."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuclust.app.sweeps.locks import locked
from gpuclust.backends import gpus_to_choose_from
from gpuclust.backends.threads import thread_count

MOST_CPU_JOBS = 4  # each uses its share of the cores well, but needs memory of its own
POLL_SECONDS = 0.2
# The others run one job at a time, or leave the GPUs to a scheduler.
_SIDE_BY_SIDE = ("JoblibLauncher", "LocalLauncher")


def jobs_at_once(backend: str) -> int:
    if str(backend).startswith("cuda:"):
        return 1
    return gpus_to_choose_from(backend) or min(thread_count(), MOST_CPU_JOBS)


@contextmanager
def free_gpu(sweep: Path, backend: str, launcher: str) -> Iterator[str | None]:
    """Waits for a GPU that no other job has, and names it. None if there is no choice."""
    n_gpus = gpus_to_choose_from(backend) if launcher.endswith(_SIDE_BY_SIDE) else 0
    while n_gpus:
        for index in range(n_gpus):
            with locked(sweep, f"gpu-{platform.node()}-{index}", wait=False) as is_had:
                if is_had:
                    yield f"cuda:{index}"
                    return
        time.sleep(POLL_SECONDS)
    yield None
