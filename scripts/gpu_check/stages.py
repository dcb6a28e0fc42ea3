"""The stages of the check, and the turns in which they run."""

import importlib.util
import shutil
import sys
from collections import Counter

from gpuclust.backends.threads import thread_count
from scripts.gpu_check import shared_tests
from scripts.gpu_check.jobs import JOBS
from scripts.gpu_check.running import ROOT, Stage

PYTHON = [sys.executable, "-m"]
SANITIZER_TOOLS = "memcheck", "racecheck", "synccheck"
# Only the primitives' tests: the other folders of tests/backends are about the machinery.
KERNEL_TESTS = "test_*.py", "trees/test_*.py", "linkage/test_*.py"


class Jobs(Stage):
    def commands(self) -> list[list[str]]:
        given = str(self.options.scale), str(self.options.points or "")
        return [[*PYTHON, "scripts.gpu_check.jobs", job, *given] for job in JOBS]


class Doctor(Stage):
    def commands(self) -> list[list[str]]:
        return [[*PYTHON, "gpuclust.app.doctor.command", "cuda"]]


class Benchmarks(Stage):
    def commands(self) -> list[list[str]]:
        out = self.options.out
        (out / "gpu.json").unlink(missing_ok=True)  # An earlier run's rows must not count.
        given = "--out", str(out), "--scale", str(self.options.scale)
        return [[*PYTHON, "scripts.bench", "gpu", *given]]

    def status(self, is_late: bool) -> str:
        """A slow card is no fault. Each row is saved as it ends, those with targets first."""
        status, has_rows = super().status(is_late), (self.options.out / "gpu.json").exists()
        return "cut short" if status == "timed out" and has_rows else status


class Tests(Stage):
    """Processes that each take the next test that no other has. One that dies is replaced."""

    _n_ended_early = 0

    def commands(self) -> list[list[str]]:
        # The sanitizer and the sweep share this turn.
        return [self._pytest("tests", "tests")] * max(thread_count() * 3 // 4, 2)

    def _pytest(self, queue: str, *arguments: str) -> list[str]:
        folder = self.options.scratch / self.name / queue
        folder.mkdir(parents=True)
        chosen = "-m", "gpu", "-k", self.options.select, "--require-gpu"
        plugins = "-p", "no:cacheprovider", "-p", shared_tests.__name__, f"--queue={folder}"
        return [*PYTHON, "pytest", "-qq", "--no-summary", *plugins, *chosen, *arguments]

    def _results(self) -> dict[str, list[str]]:
        return shared_tests.results(self.options.scratch / self.name)

    def wants_another_process(self) -> bool:
        # One that dies before any test, as on a wrong import, would do so for ever.
        results, self._n_ended_early = self._results(), self._n_ended_early + 1
        n_bad = len(results["failed"]) + len(results["unfinished"])
        return bool(results["waiting"]) and self._n_ended_early <= n_bad

    def status(self, is_late: bool) -> str:
        return "failed" if self._results()["failed"] else super().status(is_late)

    def detail(self) -> str:
        counts = +Counter({state: len(tests) for state, tests in self._results().items()})
        return ", ".join(f"{n} {state}" for state, n in counts.items()) or super().detail()

    def report(self) -> str:
        results = self._results()
        states = "failed", "unfinished"
        lines = [f"{state}: {test}\n" for state in states for test in results[state]]
        with self.log.open("a") as log:
            log.writelines(["\n", *lines])
        return "".join(f"  {line}" for line in lines[:20])


class Sanitizer(Tests):
    def why_skipped(self) -> str | None:
        return None if shutil.which("compute-sanitizer") else "compute-sanitizer is not on PATH"

    def commands(self) -> list[list[str]]:
        folder = ROOT / "tests" / "backends"
        files = [str(file) for pattern in KERNEL_TESTS for file in sorted(folder.glob(pattern))]
        program = "compute-sanitizer", "--error-exitcode", "1", "--report-api-errors", "no"
        return [
            [*program, "--tool", tool, *self._pytest(tool, "--no-pool", *files)]
            for tool in SANITIZER_TOOLS
        ]


class Sweep(Stage):
    def why_skipped(self) -> str | None:
        is_ready = all(map(importlib.util.find_spec, ("hydra", "jinja2", "matplotlib")))
        return None if is_ready else "Hydra, Jinja or matplotlib is not installed"

    def commands(self) -> list[list[str]]:
        size = max(round(1e5 * self.options.scale), 100)
        data = "data=blobs", f"data.n={size}"
        folder = f"hydra.sweep.dir='{self.options.scratch / 'sweep'}'"
        return [[*PYTHON, "gpuclust", "-m", *data, "model=imm,ward", "backend=cuda", folder]]


STAGES: dict[str, type[Stage]] = {
    "jobs": Jobs,
    "doctor": Doctor,
    "benchmarks": Benchmarks,
    "tests": Tests,
    "sanitizer": Sanitizer,
    "sweep": Sweep,
}
# The first turn also compiles what the others need. The timings have the card to themselves.
TURNS = [("jobs", "doctor"), ("benchmarks",), ("tests", "sanitizer", "sweep")]
