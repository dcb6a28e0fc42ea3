import json
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, with its folder `out`. It writes no page unless told to, since that is slow."""
    pytest.importorskip("hydra", reason="GPU machines run their tests from a bare checkout")
    from gpuclust.app.main import main

    monkeypatch.chdir(tmp_path)

    def command(*arguments, page=False, out="out"):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        folders = f"hydra.run.dir={out}", f"hydra.sweep.dir={out}"
        monkeypatch.setattr(
            sys, "argv", ["gpuclust", *arguments, f"report.enabled={page}", *folders]
        )
        main()
        return capsys.readouterr().out

    return command


@pytest.fixture
def worked(run, monkeypatch):
    """Runs a sweep's jobs in this process, which is quicker, and lists the folders of those run."""
    from gpuclust.app.sweeps import supervisor, worker

    folders = []

    def work(request, _):
        folders.append(Path(request["folder"]).name)
        worker.work(request)

    monkeypatch.setattr(supervisor, "_run_worker", work)
    return folders


@pytest.fixture
def result():
    return lambda folder="out": json.loads(Path(folder, "result.json").read_text())
