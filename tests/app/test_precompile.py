"""gpuclust-compile."""

import importlib
import pkgutil
from pathlib import Path

import pytest

import gpuclust
from gpuclust.app import precompile
from gpuclust.backends.jit.loop_cache import cache_folders
from tests.test_first_call import run_python

pytestmark = pytest.mark.slow


@pytest.fixture
def command(monkeypatch, capsys):
    def run():
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        monkeypatch.setattr("sys.argv", ["gpuclust-compile", "numpy"])
        precompile.main()
        return capsys.readouterr().out

    return run


def loops():
    for package in (
        "backends.cpu",
        "distributed",
        "metrics",
        "hierarchical",
        "explainable",
        "theory",
    ):
        module = importlib.import_module(f"gpuclust.{package}")
        for each in pkgutil.walk_packages(module.__path__, f"{module.__name__}."):
            yield from vars(importlib.import_module(each.name)).values()
    yield from vars(gpuclust.forests).values()


def test_its_tasks_reach_every_loop(tmp_path):
    """In a process of its own, where no other test has loaded a loop."""
    program = """
from gpuclust.app import precompile
from gpuclust.backends.jit.loop_cache import LoopCache
from tests.app.test_precompile import loops
for task in precompile.tasks("numpy").values():
    task()
found = [each for each in loops() if isinstance(getattr(each, "_cache", None), LoopCache)]
print(len(found) > 50, sorted({each.__name__ for each in found if not each.signatures}))
"""
    done = run_python("-c", program, cwd=tmp_path)
    assert done.stdout == "True []\n", done.stderr


def test_it_says_where_the_loops_are(command, monkeypatch):
    monkeypatch.setattr(precompile, "tasks", only_theory)
    assert Path(command().partition("saved in ")[2].strip()) in cache_folders()


def test_it_fails_where_nothing_can_be_saved(command, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(precompile, "tasks", only_theory)
    with pytest.raises(SystemExit, match="error: cannot cache compiled loops"):
        command()


def only_theory(backend, tasks=precompile.tasks):
    return {"theory": tasks(backend)["numpy: theory"]}
