"""Use a second core for a first call's compiling. Numba compiles on one thread in a process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event

from gpuclust.backends.jit.loop_cache import LoopCache
from gpuclust.backends.threads import thread_count


@contextmanager
def compiling_ahead(module: str, *arguments: str) -> Iterator[None]:
    """Run `python -m module arguments` beside this block, from the first loop that must compile.

    That program should call the loops which the block needs last, so that they are cached in time.
    Only time depends on it: whatever it has not finished is compiled here, and it is then stopped.
    """
    starter = _StartOnCompile([sys.executable, "-P", "-m", module, *arguments])
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.process:
            starter.process.kill()
            starter.process.wait()


def is_worthwhile() -> bool:
    # In a frozen application, sys.executable is the application itself.
    return thread_count() > 1 and bool(sys.executable) and not hasattr(sys, "frozen")


class _StartOnCompile(event.Listener):
    def __init__(self, command: list[str]) -> None:
        self._command, self._has_tried = command, False
        self.process: subprocess.Popen[bytes] | None = None

    def on_start(self, compiling: Any) -> None:
        is_ours = isinstance(compiling.data["dispatcher"]._cache, LoopCache)
        if self._has_tried or not is_ours or not is_worthwhile():
            return
        self._has_tried = True
        # With one thread, the new process starts no other in its turn.
        variables = {"NUMBA_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with suppress(OSError):
            self.process = subprocess.Popen(self._command, env=os.environ | variables, **quiet)

    def on_end(self, _: Any) -> None:
        """The process outlives the loop that started it."""
