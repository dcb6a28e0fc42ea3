"""Check this checkout on a GPU: the doctor, tests, compute-sanitizer, benchmarks and a sweep."""

import argparse
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gpuclust import BackendUnavailableError
from gpuclust.backends import get_backend

ROOT = Path(__file__).parents[1]
PRIMITIVES = [
    f"tests/backends/test_{name}.py"
    for name in ("centers", "cuts", "binned", "tiles", "updates", "float32")
]

Commands = dict[str, list[str]]  # by name; a stage's commands run side by side


class Skipped(Exception):
    """This machine lacks a tool that the stage needs."""


class Outcome(NamedTuple):
    name: str
    status: str  # passed, failed, timed out, cut short or skipped
    seconds: float
    detail: str


def _pytest(options: argparse.Namespace, *arguments: str) -> list[str]:
    chosen = "-m", "gpu", "-k", options.select, "--require-gpu"
    return [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *chosen, *arguments]


def _doctor(options: argparse.Namespace) -> Commands:
    rows = "--rows", str(max(round(3001 * options.scale), 200))
    return {"doctor": [sys.executable, "-m", "gpuclust.app.doctor.command", "cuda", *rows]}


def _tests(options: argparse.Namespace) -> Commands:
    parts = "backends", "explainable", "hierarchical"
    commands = {f"tests-{part}": _pytest(options, f"tests/{part}") for part in parts[1:]}
    # The first takes whatever the others do not, so that no new folder goes unchecked.
    rest = (f"--ignore=tests/{part}" for part in parts[1:])
    return {f"tests-{parts[0]}": _pytest(options, "tests", *rest), **commands}


def _sanitizer(options: argparse.Namespace) -> Commands:
    program = shutil.which("compute-sanitizer")
    if program is None:
        raise Skipped("compute-sanitizer is not on PATH")
    tests = _pytest(options, "--no-pool", *PRIMITIVES)
    return {
        tool: [
            program,
            "--tool",
            tool,
            "--error-exitcode",
            "1",
            "--report-api-errors",
            "no",
            *tests,
        ]
        for tool in ("memcheck", "racecheck", "synccheck")
    }


def _benchmarks(options: argparse.Namespace) -> Commands:
    (options.out / "gpu.json").unlink(missing_ok=True)  # or an earlier run's rows would count
    arguments = "gpu", "--out", str(options.out), "--scale", str(options.scale)
    return {"benchmarks": [sys.executable, "-m", "scripts.bench", *arguments]}


def _sweep(options: argparse.Namespace) -> Commands:
    if not all(map(importlib.util.find_spec, ("hydra", "jinja2", "matplotlib"))):
        raise Skipped("Hydra, Jinja or matplotlib is not installed")
    shutil.rmtree(options.out / "sweep", ignore_errors=True)  # or its jobs would count as done
    size = max(round(1e5 * options.scale), 100)
    sweep = "data=blobs", f"data.n={size}", "data.on_device=true", "model=imm,ward", "backend=cuda"
    folder = f"hydra.sweep.dir='{options.out / 'sweep'}'"
    return {"sweep": [sys.executable, "-m", "gpuclust", "-m", *sweep, folder]}


# Each with its share of the time. What a stage leaves over goes to those after it.
STAGES: dict[str, tuple[Callable[[argparse.Namespace], Commands], int]] = {
    "doctor": (_doctor, 5),
    "tests": (_tests, 6),
    "sanitizer": (_sanitizer, 4),
    "benchmarks": (_benchmarks, 8),
    "sweep": (_sweep, 2),
}


def _run_side_by_side(commands: Commands, seconds: float, folder: Path) -> list[Outcome]:
    started, processes = time.monotonic(), {}
    try:
        for name, command in commands.items():
            with (folder / f"{name}.log").open("w") as log:
                processes[name] = subprocess.Popen(
                    command, cwd=ROOT, stdout=log, stderr=log, start_new_session=True
                )
        outcomes = []
        for name, process in processes.items():
            try:
                code = process.wait(max(started + seconds - time.monotonic(), 0))
                status = "failed" if code else "passed"
            except subprocess.TimeoutExpired:
                status = "timed out"
            lines = (folder / f"{name}.log").read_text(errors="replace").strip().splitlines()
            outcomes.append(Outcome(name, status, time.monotonic() - started, "".join(lines[-1:])))
        return outcomes
    finally:
        for process in processes.values():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _excuse_slow_benchmarks(outcome: Outcome, folder: Path) -> Outcome:
    """A slow card is no fault. Each row is saved as it ends, those with targets first."""
    ran_out = (outcome.name, outcome.status) == ("benchmarks", "timed out")
    if not (ran_out and (folder / "gpu.json").exists()):
        return outcome
    advice = "gpu.json has the rows that ended; for more, run this stage alone or raise --seconds"
    return outcome._replace(status="cut short", detail=advice)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(STAGES)}; all by default")
    parser.add_argument("--out", type=Path, default="gpu-check-results", help="for JSON and logs")
    parser.add_argument("--seconds", type=float, default=560, help="the limit for all stages")
    parser.add_argument("--select", default="", help="run only these tests, as with pytest -k")
    parser.add_argument("--scale", type=float, default=1, help="multiply the benchmarks' sizes")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)!r}; choose from {', '.join(STAGES)}")
    options.out = options.out.resolve()
    return options


def main() -> None:
    options = _parse_arguments()
    deadline = time.monotonic() + options.seconds
    try:
        device = get_backend("cuda").device
    except BackendUnavailableError as error:
        sys.exit(f"error: {error}")
    options.out.mkdir(parents=True, exist_ok=True)
    stages = [stage for stage in STAGES if stage in (options.stages or STAGES)]
    outcomes: list[Outcome] = []
    for place, stage in enumerate(stages):
        commands, share = STAGES[stage]
        seconds = (deadline - time.monotonic()) * share / sum(STAGES[s][1] for s in stages[place:])
        print(f"{stage}: up to {seconds:.0f} s", flush=True)
        try:
            ended = _run_side_by_side(commands(options), seconds, options.out)
            outcomes += [_excuse_slow_benchmarks(outcome, options.out) for outcome in ended]
        except Skipped as reason:
            outcomes.append(Outcome(stage, "skipped", 0, str(reason)))
        document = {"device": device, "stages": [outcome._asdict() for outcome in outcomes]}
        (options.out / "gpu-check.json").write_text(json.dumps(document, indent=1))

    if "benchmarks" in stages:
        print(f"\n{(options.out / 'benchmarks.log').read_text().rstrip()}")
    print(f"\n{device}; logs and JSON in {options.out}")
    for name, status, seconds, detail in outcomes:
        print(f"  {name:<20}{status:<11}{seconds:>5.0f} s  {detail.strip()[:90]}")
    sys.exit(any(outcome.status in ("failed", "timed out") for outcome in outcomes))


if __name__ == "__main__":
    main()
