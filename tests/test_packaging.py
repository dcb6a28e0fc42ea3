"""Installed from a wheel or from git, the project runs outside its checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = [pytest.mark.packaging, pytest.mark.slow]
ROOT = Path(__file__).parents[1]
LIST_KERNELS = (
    "from gpuclust.backends.cuda import sources as s; "
    "print(s.__file__, sum(len(s.source(k.file)) for k in s.kernels().values()))"
)


def output(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_runs_the_main_job(tmp_path, form):
    source, prefix = tmp_path / "source", tmp_path / "environment"
    for folder in ("gpuclust", "kernels", "conf"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    if form == "wheel":
        output(sys.executable, "-m", "build", cwd=source)
        (requirement,) = source.glob("dist/*.whl")
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@localhost"
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
            output("git", *author, *step, cwd=source)
        requirement = f"git+{source.as_uri()}"

    # The dependencies are borrowed, without this environment's own gpuclust.
    venv.create(prefix)
    python = prefix / "bin" / "python"
    pip = sys.executable, "-m", "pip", "--python", python
    output(*pip, "install", "--no-deps", requirement, cwd=tmp_path)
    (packages,) = prefix.glob("lib/*/site-packages")
    assert {path.name.partition("-")[0] for path in packages.iterdir()} == {"gpuclust"}
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert "data.path" in output(prefix / "bin" / "gpuclust", "--help", cwd=tmp_path)
    assert "backend" in output(prefix / "bin" / "gpuclust-doctor", cwd=tmp_path)
    if form == "wheel":  # One form is enough, since both install the same files.
        assert "petal" in output(prefix / "bin" / "gpuclust", "data=iris", cwd=tmp_path)
        assert "1.0365" in output(prefix / "bin" / "gpuclust-report", "outputs", cwd=tmp_path)
    place, size = output(python, "-c", LIST_KERNELS, cwd=tmp_path).split()
    assert Path(place).is_relative_to(prefix)
    assert size == output(sys.executable, "-c", LIST_KERNELS, cwd=ROOT).split()[1]
