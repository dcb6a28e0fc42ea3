"""The process in which one job of a sweep runs. Its argument is the supervisor's request."""

import json
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from gpuclust.app import errors, run_folder
from gpuclust.app.config import parse
from gpuclust.app.run import run


def _end_with_the_supervisor() -> None:
    """Exit when the supervisor dies, since it holds the job's locks.

    The standard input is a pipe from the supervisor, which closes even after kill -9.
    """
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def work(request: dict[str, Any]) -> bool:
    """Run the job, and return whether it finished. If it did not, its folder says why."""
    folder, sweep = Path(request["folder"]), Path(request["sweep"])
    try:
        run(parse(request["job"]["config"]), folder, sweep, request["device"])
    except Exception as error:
        reason, trace = errors.one_line(error), traceback.format_exc()
        run_folder.save_status(folder, request["job"], "failed", reason, traceback=trace)
        return False
    return True


def main() -> None:
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    with errors.as_a_command():
        sys.exit(not work(json.loads(sys.argv[1])))


if __name__ == "__main__":
    main()
