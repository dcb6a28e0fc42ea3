"""Run a job of a sweep in a process of its own, so that no crash takes other jobs with it."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from gpuclust.app import errors, run_folder
from gpuclust.app.config import Config
from gpuclust.app.inputs import identity, input_files
from gpuclust.app.sweeps import devices, folders

_UNFINISHED = "still running, or killed before it could say why"
_TERMINATED = "stopped by SIGTERM, as when a job is preempted or cancelled"
# After SIGTERM, a task waits this long for the signal on which submitit requeues it.
REQUEUE_SECONDS = 10
PARENT_POLL_SECONDS = 0.2


def run(config: Config, number: int, numbered: Path, sweep: Path, launcher: str) -> None:
    """Run the job unless it is finished already. Raise JobError if it does not finish."""
    tables = sweep / "results.csv", sweep / "growth.csv"
    run_folder.check_inputs_are_safe(tables, input_files(config), "hydra.sweep.dir")
    _end_with_the_pools_parent()
    job = identity(config)
    with folders.claim(sweep, numbered, job["fingerprint"]) as record:
        folder = record.folder
        if record.status == "finished":
            print(f"job {number} is finished already, in {folder}", flush=True)
            return
        run_folder.save_status(folder, job, "unfinished", _UNFINISHED)
        try:
            with devices.free_gpu(sweep, config.backend, launcher) as device:
                request = {"job": job, "folder": str(folder), "sweep": str(sweep), "device": device}
                ending = _run_worker(request, config.time_limit)
        except Exception as error:  # submitit raises here when Slurm is about to end the job.
            ending = errors.one_line(error)
        is_terminated = ending == _TERMINATED
        if run_folder.peek(folder).status == "unfinished":
            run_folder.save_status(folder, job, "unfinished" if is_terminated else "failed", ending)
        record = run_folder.peek(folder)
    if record.status in ("finished", "no data"):
        outcome = record.status.replace("no data", "has no data")
        print(f"job {number} {outcome}, in {folder}", flush=True)
        return
    message = f"job {number} {record.status}: {record.error}"
    print(message, file=sys.stderr, flush=True)
    if is_terminated and "submitit" in launcher:
        _leave_to_be_requeued()
    raise errors.JobError(message)


def _leave_to_be_requeued() -> NoReturn:
    """End the task without a result, so that the sweep waits for the task's next attempt."""
    time.sleep(REQUEUE_SECONDS)
    sys.exit(128 + signal.SIGTERM)


@cache
def _end_with_the_pools_parent() -> None:
    """End a joblib process when its parent dies. After kill -9 it would go on with its queue."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    if multiprocessing.current_process().name.startswith("Loky"):
        threading.Thread(target=watch, daemon=True).start()


def _run_worker(request: dict[str, Any], time_limit: float | None) -> str:
    """Run the worker, and describe how it ended, in case it stored no reason of its own."""
    command = [sys.executable, "-m", "gpuclust.app.sweeps.worker", json.dumps(request)]
    with (
        Path(request["folder"], folders.LOG).open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log) as worker,
    ):
        try:
            code = worker.wait(time_limit)
        except subprocess.TimeoutExpired:
            return f"stopped at its time_limit of {time_limit:g} s"
        finally:
            worker.kill()
    if code == -signal.SIGTERM:
        return _TERMINATED
    if code == -signal.SIGKILL:
        return "killed by SIGKILL, which most often means that memory ran out"
    return f"ended by a signal: {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
