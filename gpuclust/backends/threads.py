"""Run compiled loops on all cores.

Plain threads rather than Numba's parallel loops: they compile faster, balance uneven tasks,
survive a fork, and let Ctrl-C through between two tasks.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import joblib
import numba
import numpy as np

# This many element operations take about half a millisecond, far more than waking a thread does.
TASK_WORK = 2_000_000
_blas_in_use = threading.Lock()  # the limit on its threads holds for the whole process
_most_threads: ContextVar[int | None] = ContextVar("most_threads", default=None)


@cache
def thread_count() -> int:
    """Return NUMBA_NUM_THREADS, or fewer if affinity or a cgroup allows fewer."""
    return max(1, min(numba.config.NUMBA_NUM_THREADS, joblib.cpu_count()))


@contextmanager
def at_most(n_threads: int) -> Iterator[None]:
    """Limit the loops that this thread starts, where other processes share the cores."""
    token = _most_threads.set(n_threads)
    try:
        yield
    finally:
        _most_threads.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="gpuclust", max_workers=thread_count())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, because it rounds differently on different numbers of them."""
    with _blas_in_use, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def in_parallel(loop: Callable[..., Any], count: int, item_work: float, *arguments: Any) -> None:
    """Call loop(start, stop, *arguments) on ranges that cover 0..count.

    `item_work` estimates the operations per item. Results must not depend on the ranges.
    """
    _share_out(loop, count, item_work, arguments, np.zeros(1, np.uint8), caller_works=True)


def interruptibly(loop: Callable[..., Any], count: int, item_work: float, *arguments: Any) -> None:
    """Do as in_parallel does, for a loop in which a single item can take long.

    The loop gets a last argument, `halt`, and must return soon after simd.is_set(halt).
    """
    halt = np.zeros(1, np.uint8)
    # A thread inside a compiled loop cannot notice Ctrl-C.
    is_brief = count * item_work < 100 * TASK_WORK
    _share_out(loop, count, item_work, (*arguments, halt), halt, caller_works=is_brief)


def _share_out(
    loop: Callable[..., Any],
    count: int,
    item_work: float,
    arguments: tuple[Any, ...],
    halt: np.ndarray,
    caller_works: bool,
) -> None:
    least = TASK_WORK / max(item_work, 1)
    # There are enough tasks to balance the threads, and none so long that it would hold up Ctrl-C.
    step = max(1, int(min(max(least, count / (8 * thread_count())), 500 * least)))
    starts = iter(range(0, count, step))

    def drain() -> None:
        for start in starts:
            if halt[0]:
                return
            loop(start, min(start + step, count), *arguments)

    n_threads = max(min(thread_count(), _most_threads.get() or count, count // step), 1)
    helpers = []
    # Once the main thread has ended, Python's pools take no more work.
    with suppress(RuntimeError):
        for _ in range(n_threads - caller_works):
            helpers.append(_pool().submit(drain))
    try:
        if caller_works or not helpers:
            drain()
        for helper in helpers:
            helper.result()
    except BaseException:
        halt[0] = 1
        wait(helpers)
        raise
