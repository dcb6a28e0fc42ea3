"""Let a sweep go on past a job that fails, under any of Hydra's launchers.

Hydra ends a sweep with the first batch in which a job raises an error. So a job notes its failure
in the sweep's folder instead, and the command raises the first of those once Hydra has returned.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gpuclust
from gpuclust.app import run_folder
from gpuclust.app.errors import JobError
from gpuclust.writing import write_whole

STAMP = "GPUCLUST_SWEEP"  # conf/config.yaml sets it to the moment when the command began.


class Launch:
    """One command's jobs, as the command and each job see them in Hydra's config."""

    def __init__(self, hydra: Any) -> None:
        self.sweep, self.launcher = Path(str(hydra.sweep.dir)).absolute(), hydra.launcher._target_
        self._failures = self.sweep / run_folder.SHARED / f"failures-{hydra.job.env_set[STAMP]}"
        self._tasks_folder = str(hydra.launcher.get("submitit_folder", ""))
        self._earlier_tasks: set[str] = set()

    def begin(self) -> None:
        self._earlier_tasks = self._tasks()

    @contextmanager
    def noting_failure(self, number: int) -> Iterator[None]:
        """A mistake in the command itself is no failure of one job, and ends the sweep."""
        try:
            yield
        except (JobError, OSError) as error:  # It may lack its input, or room for its folder.
            write_whole(self._failures / str(number), str(error).encode(errors="backslashreplace"))

    def first_failure(self, error: Exception | None) -> JobError | None:
        """Say why the sweep is not whole, given any error that ended its launcher."""
        if isinstance(error, BrokenExecutor):  # joblib then gives up its whole queue.
            why = ["a process of the launcher was killed; run the sweep again for the rest"]
        elif error is not None:
            self._wait_for_tasks()
            why = [f"a task ended early; the logs are in {self._tasks_folder.replace('%j', '*')}"]
        else:
            why = []
        for file in sorted(self._failures.glob("[0-9]*"), key=lambda own: int(own.name)):
            why.append(file.read_text("utf-8"))
            file.unlink()
        with suppress(OSError):
            self._failures.rmdir()
        return JobError(why[0]) if why else None

    def _tasks(self) -> set[str]:
        """Return the ids of submitit's tasks, each of which has left its input in a file."""
        root = Path(self._tasks_folder.partition("%")[0]) if self._tasks_folder else None
        files = root.rglob("*_submitted.pkl") if root else ()
        return {file.name.removesuffix("_submitted.pkl") for file in files}

    def _wait_for_tasks(self) -> None:
        """Hydra stops waiting at the first task that dies, while the others go on."""
        from submitit import SlurmJob

        for task in self._tasks() - self._earlier_tasks:
            if "Slurm" in self.launcher:
                SlurmJob(self._tasks_folder, task).wait()
            else:
                with suppress(ChildProcessError):  # A local task's id is that of its process.
                    os.waitpid(int(task), 0)


def is_death(error: BaseException) -> bool:
    """Tell whether a launcher has lost one of its processes."""
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "UncompletedJobError"


@contextmanager
def safe_imports() -> Iterator[None]:
    """Keep the current folder off the path of every Python process that a launcher starts.

    They start with -m, so a user's select.py there would be run in the place of Python's own.
    """
    variables = {"PYTHONSAFEPATH": "1"}
    home = Path(gpuclust.__file__).resolve().parents[1]
    if home == Path.cwd() and any(Path(entry).resolve() == home for entry in sys.path):
        # A checkout that is not installed is found only there.
        entries = filter(None, [str(home), os.environ.get("PYTHONPATH")])
        variables["PYTHONPATH"] = os.pathsep.join(entries)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
