"""Make the fixtures of a release, by running that release's own code.

    python tests/promises/make_fixtures.py COMMIT

Run it once for each release and commit the new folder under releases/. Every test beside this file
then covers that release too. Never edit a release's folder to make a test pass: it stands for what
users have on their disks.
"""

import argparse
import getpass
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
SHIPPED = ("gpuclust", "kernels", "conf", "pyproject.toml")


def unpack(commit, folder):
    """Copy what the commit ships into a folder."""
    archive = subprocess.check_output(["git", "archive", commit, *SHIPPED], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def record(source, target):
    """Run record.py in the target folder, with the gpuclust that is in the source folder."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(source), str(REPOSITORY)]),
        "GPUCLUST_BACKEND": "numpy",
        "MPLBACKEND": "agg",
    }
    command = [sys.executable, "-m", "tests.promises.record", source]
    subprocess.run(command, cwd=target, env=environment, check=True)


def check_is_anonymous(source, target):
    """Refuse fixtures that hold a path of this machine, its name or the user's."""
    folders = source, REPOSITORY, Path.home(), sys.prefix, tempfile.gettempdir()
    traces = [f"{folder}/" for folder in folders] + [platform.node(), getpass.getuser()]
    # A very short name would turn up by chance inside an image or a hash.
    traces = [trace for trace in traces if len(trace) > 4]
    for file in filter(Path.is_file, target.rglob("*")):
        if found := [trace for trace in traces if trace.encode() in file.read_bytes()]:
            sys.exit(f"{file} contains {found[0]!r}; do not commit it")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", help="the released commit or tag, which names the new folder")
    parser.add_argument("--source", type=Path, help="a copy of that commit, if you have one")
    options = parser.parse_args()
    target = HERE / "releases" / options.commit
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        source = (options.source or Path(scratch)).resolve()
        if options.source is None:
            unpack(options.commit, source)
        record(source, target)
        check_is_anonymous(source, target)


if __name__ == "__main__":
    main()
