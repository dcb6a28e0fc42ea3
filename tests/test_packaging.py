"""Installed from a wheel or from git, the project runs outside its checkout.

Its requirements admit the versions that are being tested, and no later Numba or Hydra.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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


def requirement_on(name):
    """Find the one requirement on a package that holds for this Python."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["slurm"]
    [found] = [
        each
        for each in map(Requirement, lines)
        if each.name == name and (each.marker is None or each.marker.evaluate())
    ]
    return found.specifier


@pytest.mark.parametrize(
    "name", ["numba", "hydra-core", "hydra-joblib-launcher", "hydra-submitit-launcher"]
)
def test_a_library_whose_internals_are_used_has_a_cap(name):
    allowed = requirement_on(name)
    assert any(clause.operator == "<" for clause in allowed)
    try:
        installed = metadata.version(name)
    except metadata.PackageNotFoundError:
        pytest.skip("GPU machines run their tests from a bare checkout")
    assert allowed.contains(installed, prereleases=True)


def test_the_numba_that_admits_any_numpy_is_refused():
    assert not requirement_on("numba").contains("0.63.0b1", prereleases=True)


@pytest.mark.packaging
@pytest.mark.slow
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
