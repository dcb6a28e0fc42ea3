"""scripts/environment.sh picks the CuPy that fits the driver."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("driver", "extras"),
    [
        ("exit 9", "[dev,nvrtc]"),
        ("echo '| Driver Version: 550.54  CUDA Version: 12.4 |'", "[dev,cuda12]"),
        ("echo '| Driver Version: 580.65  CUDA Version: 13.0 |'", "[dev,cuda13]"),
        ("echo '| Driver Version: 470.82  CUDA Version: 11.4 |'", "[dev,nvrtc]"),
    ],
)
def test_extras_are_installed_once(tmp_path, driver, extras):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    tools = tmp_path / ".venv" / "bin"
    tools.mkdir(parents=True)
    for name, body in {"nvidia-smi": driver, "pip": "", "python": 'echo "$@"'}.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    environment = {"PATH": f"{tools}:{os.environ['PATH']}"}
    first, second = (
        subprocess.run([tmp_path / "scripts/test"], env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert f"--editable {tmp_path}{extras}" in first.stderr
    assert "pip install" not in second.stderr
    assert "pytest" in second.stdout
