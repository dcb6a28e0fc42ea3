"""Run a self-check in a process of its own, which may crash or hang without harm to the caller.

The process writes a line of JSON for each step, with any of the keys `trial`, `kernel` and
`verdict`. Each line also shows that it is alive.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from numba.core.event import trigger_event

from gpuclust.backends.jit import KERNEL_EVENT
from gpuclust.backends.trust.jobs import Job
from gpuclust.progress import Progress

PROGRAM = "gpuclust.app.doctor.examinee"
ROWS = 500  # With fewer, some kernels would not run.
# A silence is a hang once it passes these seconds plus this many times the longest before it. So a
# card that is slow at every step is given longer.
PATIENCE_SECONDS, SLOWNESS = 60, 5
TICK_SECONDS = 0.25
_FAULT_SIGNALS = {signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE}


class Verdict(NamedTuple):
    fault: str | None  # what failed
    is_lasting: bool = True  # It is not if the check could not run, as on a card that is full.


def examine(device: int, job: Job, n_rows: int = ROWS) -> Verdict:
    """Give a device the trials of one kind of job."""
    command = [sys.executable, "-P", "-m", PROGRAM, str(device), str(job.name), str(n_rows)]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    try:
        with (
            trigger_event(KERNEL_EVENT),
            tempfile.TemporaryFile("w+", errors="replace") as log,
            subprocess.Popen(command, env=variables, stderr=log, **pipes) as process,
            Progress(f"checking the GPU on {job.title}, once", None, "trials") as progress,
        ):
            try:
                return _follow(process, log, progress)
            finally:
                process.kill()
    except OSError as error:
        return Verdict(f"the check could not start: {error}", is_lasting=False)


def _follow(process: subprocess.Popen[bytes], log: IO[str], progress: Progress) -> Verdict:
    state: dict[str, Any] = {}
    try:
        for step in _steps(process.stdout):
            if "verdict" in step:
                return Verdict(*step["verdict"])
            state |= step
            progress.advance("trial" in step)
    except TimeoutError:
        return Verdict(f"{place(state)} hung", is_lasting="trial" in state)
    code = process.wait()
    log.seek(0)
    last_words = "".join(f": {line}" for line in log.read().strip().splitlines()[-1:])
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    # Any other signal comes from outside, as when the host runs out of memory.
    is_lasting = "trial" in state and (code >= 0 or -code in _FAULT_SIGNALS)
    return Verdict(f"{place(state)} crashed ({how}){last_words}", is_lasting)


def place(state: dict[str, Any]) -> str:
    """Say which trial was running, and which kernel if one was."""
    trial, kernel = state.get("trial", "the check"), state.get("kernel")
    return f"the kernel {kernel} in {trial}" if kernel else trial


def _steps(output: Any) -> Iterator[dict[str, Any]]:
    """Yield the steps until the output ends, and raise TimeoutError if it falls silent."""
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read() -> None:
        for line in output:
            lines.put(line)
        lines.put(b"")

    threading.Thread(target=read, daemon=True).start()
    # Counting ticks, and not the clock's time, leaves out any while that the job was suspended.
    silence = longest = 0.0
    while silence < PATIENCE_SECONDS + SLOWNESS * longest:
        try:
            line = lines.get(timeout=TICK_SECONDS)
        except queue.Empty:
            silence += TICK_SECONDS
            continue
        if not line:
            return
        silence, longest = 0.0, max(longest, silence)
        if line.startswith(b"{"):  # Libraries may print too.
            yield json.loads(line)
    raise TimeoutError
