"""Measure the time and the memory that a job's work takes."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from numba.core import event

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.jit import KERNEL_EVENT


class _Compiling(event.Listener):
    """Adds up the time during which any thread compiles, or loads what was compiled."""

    def __init__(self) -> None:
        self.seconds, self._depth, self._since, self._lock = 0.0, 0, 0.0, threading.Lock()

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._since = self._since if self._depth else perf_counter()
            self._depth += 1

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._depth -= 1
            self.seconds += 0 if self._depth else perf_counter() - self._since


class CompileNotice(event.Listener):
    """Prints one line when compiling starts, to explain why a first run is slow."""

    announced = False

    def on_start(self, _: Any) -> None:
        if not self.announced:
            self.announced = True
            print("compiling loops for this CPU; later runs reuse them", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        """Do nothing. Numba requires a listener to have this method."""


class Meter:
    """Records the seconds of each stage of a job, and the peak memory of its fit."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.seconds: Any = Counter({"compile": 0.0})
        self.memory: dict[str, int | None] = {}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Time a stage until the device is done. Any compiling counts as the stage "compile"."""
        compiling = _Compiling()
        self._wait()
        started = perf_counter()
        with (
            event.install_listener("numba:compiler_lock", compiling),
            event.install_listener(KERNEL_EVENT, compiling),
        ):
            yield
            self._wait()
        self.seconds[stage] += perf_counter() - started - compiling.seconds
        self.seconds["compile"] += compiling.seconds

    @contextmanager
    def watching_memory(self) -> Iterator[None]:
        """Record the peak memory of the host and of the device, in bytes."""
        host, device = get_backend("numpy"), self.backend
        for each in (host, device):
            each.reset_peak_memory()
        yield
        on_device = None if device.xp is host.xp else device.peak_memory()
        self.memory = {"peak_host": host.peak_memory(), "peak_device": on_device}

    def _wait(self) -> None:
        with self.backend.activate():
            self.backend.synchronize()
