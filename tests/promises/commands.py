"""Run the commands of whichever gpuclust is imported, and read what they leave."""

import contextlib
import importlib
import io
import json
import os
import re
import shlex
import sys
import tempfile
import tomllib
from pathlib import Path
from unittest.mock import patch

import gpuclust

SOURCE = Path(gpuclust.__file__).resolve().parents[1]
ENTRY_POINTS = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]["scripts"]


def run(line, may_exit=False):
    """Run a command line in this process, and return what it printed."""
    words = shlex.split(line)
    module, function = ENTRY_POINTS[words[0]].split(":")
    with (
        patch.object(sys, "argv", words),
        patch.dict(os.environ),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.suppress(SystemExit) if may_exit else contextlib.nullcontext(),
    ):
        getattr(importlib.import_module(module), function)()
    return printed.getvalue()


def usage(command):
    """List the arguments in a command's usage line, the optional ones in brackets.

    The Hydra command has no such line. Its arguments are config keys.
    """
    text = run(f"{command} --help", may_exit=True)
    line = re.match(rf"usage: {command}(.*?)\n\n", text, re.S)
    return re.findall(r"\[[^\]]*\]|\S+", line[1]) if line else []


def config_choices():
    """List every group=option that the config offers."""
    files = (file.relative_to(SOURCE / "conf") for file in SOURCE.glob("conf/*/**/*.yaml"))
    return sorted(f"{file.parent.as_posix()}={file.stem}" for file in files)


def planned_jobs(arguments):
    """List the dotted config keys of each job of a sweep, without running it.

    With no time allowed each job is stopped at once, and its status.json has them.
    """
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as said:
        run(f"gpuclust -m {arguments} time_limit=0 hydra.sweep.dir={folder}", may_exit=True)
        files = sorted(Path(folder).glob("*/status.json"), key=lambda file: int(file.parent.name))
        jobs = [json.loads(file.read_bytes()) for file in files]
    assert jobs, f"{arguments} made no job: {said.getvalue()}"
    return [{"keys": _dotted(job["config"])} for job in jobs]


def _dotted(config, prefix=""):
    keys = {}
    for key, value in config.items():
        is_group = isinstance(value, dict)
        keys |= _dotted(value, f"{prefix}{key}.") if is_group else {f"{prefix}{key}": value}
    return keys
