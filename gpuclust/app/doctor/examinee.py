"""The process of one self-check. Its arguments are a device, a kind of job and a number of rows.

backends/trust/self_check.py starts it, and reads the steps that it prints.
"""

import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from gpuclust.app.doctor.trials import Trial, trials_of
from gpuclust.backends import get_backend
from gpuclust.backends.jit import KERNEL_EVENT
from gpuclust.backends.trust import faults, verdicts
from gpuclust.backends.trust.jobs import Job
from gpuclust.backends.trust.self_check import Verdict, place

# A broken kernel can keep an engine going round, with no silence. A trial may launch this many
# kernels, and one more for each row. The longest needs under half of that.
MOST_LAUNCHES = 700
# More free memory or a repaired install would mend these errors, on the same card.
MENDABLE = "CompileException|NVRTCError|MemoryAllocation|OUT_OF_MEMORY"


class Examinee(event.Listener):
    """Runs trials, and reports each trial, kernel and compilation as it starts."""

    def __init__(self, device: int, n_rows: int) -> None:
        self._name, self._n_rows = f"cuda:{device}", n_rows
        self._state: dict[str, Any] = {}

    def report(self, **step: Any) -> None:
        self._state |= step
        print(f"\n{json.dumps(step)}", flush=True)

    def on_start(self, _: Any) -> None:
        self.report()

    on_end = on_start

    def verdict(self, job: Job) -> Verdict:
        try:
            gpu = get_backend(self._name)
            with gpu.activate():
                gpu.to_host(gpu.xp.arange(2) + 1)
        except Exception as error:  # CuPy's are of many unrelated classes.
            return Verdict(f"it could not be opened ({_summary(error)})", is_lasting=False)
        for trial in trials_of(job, self._n_rows):
            if (verdict := self.attempt(trial)).fault:
                return verdict
        return Verdict(None)

    def attempt(self, trial: Trial) -> Verdict:
        from gpuclust.backends.cuda import launcher

        self.report(trial=trial.name, kernel=None)
        self._gpu = get_backend(self._name)
        self._launches_left = MOST_LAUNCHES + self._n_rows
        try:
            with launcher.watched(self._launching):
                difference = trial.difference(self._name)
        except Exception as error:
            fault = faults.first_fault or _summary(error)
            may_pass = isinstance(error, MemoryError) or re.search(MENDABLE, fault)
            return Verdict(f"{place(self._state)} failed ({fault})", is_lasting=not may_pass)
        return Verdict(difference and f"in {trial.name}, {difference}")

    @contextmanager
    def _launching(self, kernel: str) -> Iterator[None]:
        """Wait for each kernel, so that a crash or a hang is laid to the right one."""
        self._launches_left -= 1
        if self._launches_left < 0:
            raise faults.GpuFault("it does not end")
        self.report(kernel=kernel)
        yield
        self._gpu.synchronize()
        self.report(kernel=None)


def _summary(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {line}"


def _end_with_the_caller() -> None:
    """The standard input is a pipe from the caller, which closes even after kill -9."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    device, job, n_rows = sys.argv[1:]
    verdicts.is_required, examinee = False, Examinee(int(device), int(n_rows))
    with (
        event.install_listener("numba:compile", examinee),
        event.install_listener(KERNEL_EVENT, examinee),
    ):
        examinee.report(verdict=examinee.verdict(Job[job]))


if __name__ == "__main__":
    main()
