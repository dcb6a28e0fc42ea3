"""Run stages side by side until a deadline, and keep what each has finished."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[2]
POLL_SECONDS = 0.5


class Outcome(NamedTuple):
    name: str
    status: str  # running, passed, failed, timed out, cut short or skipped
    seconds: float
    detail: str


class Stage:
    """Some processes, which all append to one log as they go."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.options, self.log = name, options, options.out / f"{name}.log"
        self.log.write_text("")
        self._processes: list[subprocess.Popen[bytes]] = []
        self._has_failed = False

    def commands(self) -> list[list[str]]:
        raise NotImplementedError

    def why_skipped(self) -> str | None:
        return None

    def start(self) -> None:
        self._processes = list(map(self._started, self.commands()))

    def _started(self, command: list[str]) -> subprocess.Popen[bytes]:
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        with self.log.open("ab") as log:
            return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log)

    def is_running(self) -> bool:
        for process in [each for each in self._processes if each.poll() is not None]:
            self._processes.remove(process)
            self._has_failed |= process.returncode != 0
            if process.returncode and self.wants_another_process():
                self._processes.append(self._started(process.args))  # type: ignore[arg-type]
        return bool(self._processes)

    def wants_another_process(self) -> bool:
        """Whether a process that has just failed leaves work that a new one could do."""
        return False

    def stop(self) -> None:
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                for each in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()

    def status(self, is_late: bool) -> str:
        if self._has_failed:
            return "failed"
        return ("timed out" if is_late else "running") if self._processes else "passed"

    def detail(self) -> str:
        return "".join(self.log.read_text(errors="replace").strip().splitlines()[-1:])

    def report(self) -> str:
        """Return what to print once the stage is over."""
        return "".join(f"  {line}\n" for line in self.log.read_text(errors="replace").splitlines())


def run_side_by_side(
    stages: list[Stage], deadline: float, save: Callable[[list[Outcome]], None]
) -> None:
    """`save` is given the outcomes so far again and again, so that a kill loses nothing."""
    save([Outcome(each.name, "skipped", 0, why) for each in stages if (why := each.why_skipped())])
    running, began = [each for each in stages if not each.why_skipped()], time.monotonic()
    try:
        for stage in running:
            stage.start()
        while running:
            time.sleep(POLL_SECONDS)
            now, still = time.monotonic(), [stage for stage in running if stage.is_running()]
            is_late = now >= deadline
            save([Outcome(s.name, s.status(is_late), now - began, s.detail()) for s in running])
            running = still
            if is_late:
                break
    finally:
        for stage in running:
            stage.stop()
