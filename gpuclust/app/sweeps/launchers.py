"""Make Hydra's launchers go on past a job that fails or is killed.

Hydra ends a sweep with the first batch that has a failure, and its submitit launcher stops waiting
at the first task that dies. It has no hook for either, and version 1.3 loads no plugin from outside
the package hydra_plugins. So two public methods are wrapped for as long as the command runs.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus

import gpuclust
from gpuclust.app.errors import JobError


@contextmanager
def past_failures() -> Iterator[None]:
    """Let a sweep run all its jobs, and only then raise the JobError of the first failure."""
    failures: list[JobError] = []
    instantiate = Plugins.instantiate_launcher

    def instantiate_tolerant(*arguments: Any, **options: Any) -> _TolerantLauncher:
        return _TolerantLauncher(instantiate(*arguments, **options), failures)

    with patch.object(Plugins, "instantiate_launcher", instantiate_tolerant):
        yield
    if failures:
        raise failures[0]


class _TolerantLauncher:
    """Adds each failed job to `failures`, and tells the sweeper that it completed."""

    def __init__(self, launcher: Any, failures: list[JobError]) -> None:
        self._launcher, self._failures = launcher, failures

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> list[Any]:
        is_submitit = "submitit" in type(self._launcher).__module__
        try:
            with _safe_imports(), self._outlasting_dead_tasks() if is_submitit else nullcontext():
                returns = self._launcher.launch(job_overrides, initial_job_idx)
        except BrokenExecutor:  # joblib then gives up its whole queue.
            error = JobError(
                "a process of the launcher was killed; run the sweep again for the rest"
            )
            return [self._excuse(error)] * len(job_overrides)
        return list(map(self._checked, returns))

    def _checked(self, job: JobReturn) -> JobReturn:
        """Excuse a job that failed, but let a mistake in the command itself end the sweep."""
        try:
            _ = job.return_value
        except JobError as error:
            return self._excuse(error)
        except OSError as error:  # The job could not read its input, or make its folder.
            return self._excuse(JobError(str(error)))
        return job

    def _excuse(self, error: JobError) -> JobReturn:
        self._failures.append(error)
        return JobReturn(status=JobStatus.COMPLETED)

    def _outlasting_dead_tasks(self) -> AbstractContextManager[Any]:
        from submitit import Job
        from submitit.core.utils import UncompletedJobError

        results = Job.results

        def results_or_excuse(task: Any) -> list[Any]:
            task.wait()
            # submitit allows a missing result 15 s to appear, which over a cancelled array adds up
            # to hours. Once the sweep has failed anyway, that wait decides nothing.
            if task.paths.result_pickle.exists() or not self._failures:
                with suppress(UncompletedJobError):
                    return results(task)
            log = task.paths.stderr
            return [self._excuse(JobError(f"task {task.job_id} ended early; its log is {log}"))]

        return patch.object(Job, "results", results_or_excuse)


def _safe_imports() -> AbstractContextManager[Any]:
    """Keep the current folder off the path of every Python process that a launcher starts.

    They start with -m, so a user's select.py there would be run in the place of Python's own.
    """
    variables = {"PYTHONSAFEPATH": "1"}
    home = Path(gpuclust.__file__).resolve().parents[1]
    if home == Path.cwd() and any(Path(entry).resolve() == home for entry in sys.path):
        # A checkout that is not installed is found only there.
        entries = filter(None, [str(home), os.environ.get("PYTHONPATH")])
        variables["PYTHONPATH"] = os.pathsep.join(entries)
    return patch.dict(os.environ, variables)
