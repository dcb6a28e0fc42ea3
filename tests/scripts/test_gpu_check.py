"""scripts/gpu-check, rehearsed with the emulator in CuPy's place."""

import json
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import pytest

from scripts import gpu_check
from scripts.bench import gpu
from scripts.bench.rows import Row, Timed
from tests.emulator.switch import STAND_IN

pytestmark = [pytest.mark.emulated, pytest.mark.slow]
SCRIPT = Path(__file__).parents[2] / "scripts" / "gpu-check"
FEW_TESTS = "test_merge_means or test_weights_as_repeated_rows or test_a_perfect_clustering"
HIDE_MODULES = """
from functools import partial
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = partial(lambda name, *rest: None if name in {} else find(name, *rest))
"""


def check(folder, *arguments, sanitizer=None, missing=()):
    """The process, and the status of each stage."""
    (folder / "sitecustomize.py").write_text(HIDE_MODULES.format(missing))
    (folder / "compute-sanitizer").write_text(f"#!/bin/sh\n{sanitizer}\n")
    (folder / "compute-sanitizer").chmod(0o755 if sanitizer else 0o644)
    environment = os.environ | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Hydra has a plugin
        "PYTHON": sys.executable,
        "PYTHONPATH": f"{STAND_IN}:{folder}",
        "PATH": f"{folder}:{os.defpath}",
    }
    command = [SCRIPT, *arguments, "--out", "my results", "--scale", "1e-4", "--select", FEW_TESTS]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    report = folder / "my results" / "gpu-check.json"
    stages = json.loads(report.read_text())["stages"] if report.exists() else []
    return done, {stage["name"]: stage["status"] for stage in stages}


def test_all_stages_with_no_optional_library(tmp_path):
    missing = "hydra", "omegaconf", "tqdm", "matplotlib", "fastcluster", "quitefastmst", "cuml"
    done, stages = check(tmp_path, sanitizer='shift 6; exec "$@"', missing=missing)
    assert done.returncode == 0, done.stdout + done.stderr
    assert stages.pop("sweep") == "skipped"
    assert set(stages.values()) == {"passed"}
    assert {"tests-backends", "racecheck", "benchmarks"} <= set(stages)
    benchmarks = json.loads((tmp_path / "my results" / "gpu.json").read_text())
    assert "emulator" in benchmarks["device"]
    assert "plain CuPy" in done.stdout
    assert {row["met"] for row in benchmarks["rows"]} == {None}


def test_the_sweep(tmp_path):
    assert check(tmp_path, "sweep")[1] == {"sweep": "passed"}
    results = (tmp_path / "my results" / "sweep").glob("*/result.json")
    assert [json.loads(path.read_text())["backend"] for path in results] == ["cuda"] * 2


@pytest.mark.parametrize(
    ("sanitizer", "status"), [("exit 1", "failed"), ("sleep 600", "timed out")]
)
def test_a_bad_stage_fails_the_check(tmp_path, sanitizer, status):
    seconds = "1" if status == "timed out" else "600"
    done, stages = check(tmp_path, "sanitizer", "--seconds", seconds, sanitizer=sanitizer)
    assert (done.returncode, stages["memcheck"]) == (1, status)


@pytest.mark.parametrize(("saves", "status"), [(True, "cut short"), (False, "timed out")])
def test_benchmarks_that_run_out_of_time(emulation, monkeypatch, tmp_path, saves, status):
    def endless(options):
        (name,) = gpu_check._benchmarks(options)
        if saves:
            (options.out / "gpu.json").write_text("{}")
        return {name: ["sleep", "600"]}

    (tmp_path / "gpu.json").write_text("an earlier run's")
    monkeypatch.setitem(gpu_check.STAGES, "benchmarks", (endless, 1))
    monkeypatch.setattr(
        sys, "argv", ["gpu-check", "benchmarks", f"--out={tmp_path}", "--seconds=0"]
    )
    with pytest.raises(SystemExit) as ended:
        gpu_check.main()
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
