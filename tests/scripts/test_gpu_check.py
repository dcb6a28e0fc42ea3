"""scripts/gpu-check, rehearsed with the emulator in CuPy's place."""

import json
import os
import signal
import subprocess
import sys
import time
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpuclust
from scripts.bench import gpu
from scripts.bench.rows import Row, Timed
from scripts.gpu_check import jobs
from scripts.gpu_check.__main__ import main
from scripts.gpu_check.stages import STAGES, Benchmarks
from tests.emulator.switch import STAND_IN

pytestmark = [pytest.mark.emulated, pytest.mark.slow]
SCRIPT = Path(__file__).parents[2] / "scripts" / "gpu-check"
FEW_TESTS = "test_merge_means or test_weights_as_repeated_rows or test_a_perfect_clustering"
THREE_KERNELS = "test_route_and_cut_intervals or test_merge_means or test_count_values"
# As on a GPU, every call after an illegal address fails too. Another kernel ends its process.
POISONED_CONTEXT = """
import os, time, cupy
launch = cupy.raw.RawKernel.__call__
def fail(*_):
    raise RuntimeError("cudaErrorIllegalAddress")
def faulty(kernel, *arguments):
    if kernel._name.startswith("walk_tree"):
        cupy.raw.RawKernel.__call__ = cupy.cuda.Stream.synchronize = fail
        fail()
    return os.abort() if kernel._name == "merge_means" else launch(kernel, *arguments)
cupy.raw.RawKernel.__call__ = faulty
"""
HIDE_MODULES = """
from functools import partial
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = partial(lambda name, *rest: None if name in {} else find(name, *rest))
"""


def prepared(folder, *arguments, sanitizer=None, missing=(), select=FEW_TESTS, before=""):
    """Popen's arguments. Each Python process first runs the program `before`."""
    (folder / "sitecustomize.py").write_text(HIDE_MODULES.format(missing) + before)
    (folder / "compute-sanitizer").write_text(f"#!/bin/sh\n{sanitizer}\n")
    (folder / "compute-sanitizer").chmod(0o755 if sanitizer else 0o644)
    environment = os.environ | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Hydra has a plugin
        "PYTHON": sys.executable,
        "PYTHONPATH": f"{STAND_IN}:{folder}",
        "PATH": f"{folder}:{os.defpath}",
    }
    command = [SCRIPT, *arguments, "--out", "my results", "--scale", "1e-4", "--select", select]
    return {"args": command, "cwd": folder, "env": environment, "text": True}


def stages_in(folder, field="status"):
    report = folder / "my results" / "gpu-check.json"
    stages = json.loads(report.read_text())["stages"] if report.exists() else []
    return {stage["name"]: stage[field] for stage in stages}


def check(folder, *arguments, **options):
    """The process, and the status of each stage."""
    done = subprocess.run(**prepared(folder, *arguments, **options), capture_output=True)
    return done, stages_in(folder)


def test_the_stages_with_no_optional_library(tmp_path):
    """The doctor has a test of its own."""
    missing = "hydra", "omegaconf", "matplotlib", "fastcluster", "quitefastmst", "cuml"
    asked = "sweep", "sanitizer", "tests", "benchmarks", "jobs"
    done, stages = check(
        tmp_path, *asked, "--seconds=2000", sanitizer='shift 6; exec "$@"', missing=missing
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert stages.pop("sweep") == "skipped"
    assert stages == dict.fromkeys(["jobs", "benchmarks", "tests", "sanitizer"], "passed")
    assert list(stages)[:2] == ["jobs", "benchmarks"]
    assert done.stdout.count("as on the CPU") >= 6
    benchmarks = json.loads((tmp_path / "my results" / "gpu.json").read_text())
    assert "emulator" in benchmarks["device"]
    assert "plain CuPy" in done.stdout
    assert {row["met"] for row in benchmarks["rows"]} == {None}
    assert len(list((tmp_path / "my results").rglob("*"))) + len(["doctor.log"]) <= 8


def test_the_sweep(tmp_path):
    done, stages = check(tmp_path, "sweep")
    assert stages == {"sweep": "passed"}
    assert done.stdout.count("backend=cuda") == 2
    assert "2 jobs: 2 finished" in done.stdout


def test_the_jobs_notice_another_tree():
    X = np.random.default_rng(0).normal(size=(30, 2))
    Z, other = gpuclust.linkage(X, "average"), gpuclust.linkage(X, "complete")
    assert jobs.linkage_difference(Z, Z) is None
    assert "clusters are missing" in jobs.linkage_difference(other, Z)
    assert jobs.linkage_difference(Z * [1, 1, 1.001, 1], Z) == "29 heights differ"
    small, large = (
        gpuclust.ExplainableClustering(k, method="imm", random_state=0).fit(X) for k in (2, 3)
    )
    assert jobs.tree_difference(small, small) is None
    assert "another tree" in jobs.tree_difference(small, large)


def test_an_illegal_address_or_a_crash_fails_one_test(tmp_path):
    done, stages = check(tmp_path, "tests", select=THREE_KERNELS, before=POISONED_CONTEXT)
    assert (done.returncode, stages) == (1, {"tests": "failed"})
    assert stages_in(tmp_path, "detail") == {"tests": "3 passed, 2 failed, 1 unfinished"}
    log = (tmp_path / "my results" / "tests.log").read_text()
    assert (
        log.count("\nFAILED tests/backends/trees/test_walk.py::test_route_and_cut_intervals") == 2
    )
    assert "unfinished: tests/backends/linkage/test_merge_means.py::test_merge_means" in log


def test_a_kill_loses_no_failure(tmp_path):
    hanging = POISONED_CONTEXT.replace("os.abort()", "time.sleep(600)")
    given = prepared(tmp_path, "tests", select=THREE_KERNELS, before=hanging)
    with subprocess.Popen(**given, start_new_session=True) as process:
        while process.poll() is None and "2 failed" not in str(stages_in(tmp_path, "detail")):
            time.sleep(0.2)
        os.killpg(process.pid, signal.SIGKILL)
    assert stages_in(tmp_path) == {"tests": "failed"}
    assert "cudaErrorIllegalAddress" in (tmp_path / "my results" / "tests.log").read_text()


@pytest.mark.parametrize(
    ("sanitizer", "status"), [("exit 1", "failed"), ("sleep 600", "timed out")]
)
def test_a_bad_stage_fails_the_check(tmp_path, sanitizer, status):
    seconds = "1" if status == "timed out" else "600"
    done, stages = check(tmp_path, "sanitizer", "--seconds", seconds, sanitizer=sanitizer)
    assert (done.returncode, stages["sanitizer"]) == (1, status)


@pytest.mark.parametrize(("saves", "status"), [(True, "cut short"), (False, "timed out")])
def test_benchmarks_that_run_out_of_time(emulation, monkeypatch, tmp_path, saves, status):
    class Endless(Benchmarks):
        def commands(self):
            super().commands()
            if saves:
                (tmp_path / "gpu.json").write_text("{}")
            return [["sleep", "600"]]

    (tmp_path / "gpu.json").write_text("an earlier run's")
    monkeypatch.setitem(STAGES, "benchmarks", Endless)
    monkeypatch.setattr(
        sys, "argv", ["gpu-check", "benchmarks", f"--out={tmp_path}", "--seconds=0"]
    )
    with pytest.raises(SystemExit) as ended:
        main()
    (stage,) = json.loads((tmp_path / "gpu-check.json").read_text())["stages"]
    assert (stage["status"], ended.value.code) == (status, not saves)


def test_targets_come_first_and_a_failed_peer_loses_no_row(emulation, monkeypatch):
    def fail(*_, **__):
        raise MemoryError("std::bad_alloc\nand a long trace")

    cuml = SimpleNamespace(__spec__=ModuleSpec("cuml", None), AgglomerativeClustering=fail)
    for name in ("cuml", "cuml.cluster"):
        monkeypatch.setitem(sys.modules, name, cuml)
    monkeypatch.setattr(gpu, "plain_cupy_heights", fail)
    # The test of all stages runs our side of the rows.
    monkeypatch.setattr(gpu, "_ours", lambda *_: Timed(1.0, None))
    monkeypatch.setattr(gpu, "_large_trees", lambda *_: [Row("imm", 1.0, most_seconds=1)])
    monkeypatch.setattr(gpu, "_tree_row", lambda _: Row("IMM", 1.0))
    asked = []
    rows = list(gpu.gpu(lambda n: asked.append(n) or 20))
    assert [row.met is not None for row in rows] == [True] * 8 + [False] * 6
    assert "plain CuPy failed" in rows[-2].name
    assert rows[-1] == Row("single, 20 x 32 (cuML failed: MemoryError: std::bad_alloc)", 1.0)
    assert asked[-1] ** 2 < 2**31


def test_no_gpu_is_a_failure(tmp_path):
    done, stages = check(tmp_path, missing=["cupy"])
    assert (done.returncode, stages) == (1, {})
    assert "needs CuPy" in done.stderr
