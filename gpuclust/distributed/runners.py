"""Run a program on each chunk: in this process, or on the workers of a cluster.

The first chunks stay in memory, as many as there is room for. This process keeps the others on
disk, and a cluster reads them again for each program. Dask remakes whatever a lost worker held.
"""

import asyncio
import logging
import math
import pickle
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import (
    Job,
    backend_for_workers,
    device_index,
    get_backend,
    threads,
)
from gpuclust.backends.memory import MemoryLimitError, format_size, host_memory, require_free
from gpuclust.distributed.chunked.programs import Chunk, Fold, Program
from gpuclust.distributed.chunked.spill import SpilledChunks
from gpuclust.distributed.clients import connected, default_client, wait_for_workers

HELD_WITHOUT_CLUSTER = 128 * 10**6  # bytes
# Dask starts to spill at 60% of a worker's limit, and to pause it at 80%.
HELD_SHARE, USABLE_SHARE = 0.6, 0.8
LIBRARY_BYTES = 300 * 10**6  # what a worker holds before it has any rows
CHECK_SECONDS = 2
log = logging.getLogger(__name__)


class Plan(NamedTuple):
    """The chunks of a job."""

    chunks: list[Any]  # a Delayed for each Chunk
    needs: np.ndarray  # the bytes that each takes, with all that is computed from it
    job: str


def _n_held(plan: Plan, room: float) -> int:
    return int(plan.needs.cumsum().searchsorted(room, side="right"))


class InProcess:
    """Takes one chunk at a time, on all the cores."""

    def __init__(self, backend: str) -> None:
        self._chosen, index = get_backend(backend, job=Job.TREES), device_index(backend)
        is_numbered = self._chosen.name == "cuda" and index is not None
        self.backend = f"cuda:{index}" if is_numbered else self._chosen.name
        self._held: dict[int, Chunk] = {}
        self._spilled = SpilledChunks(self._read)

    def compute(self, delayed: Any) -> Any:
        return delayed.compute(scheduler="sync")

    def start(self, plan: Plan) -> None:
        with self._chosen.activate():
            require_free(self._chosen, int(plan.needs.max()), f"the largest chunk of {plan.job}")
        self._chunks, self._n_held = plan.chunks, _n_held(plan, HELD_WITHOUT_CLUSTER)

    def run(self, program: Program, numbers: list[int], fold: Fold | None) -> Iterator[Any]:
        # A GPU's values cannot be mapped from a file, so only its rows are spilled.
        for_disk = program if self.backend == "numpy" else program._replace(kept=frozenset())
        for number in numbers:
            if number >= self._n_held:
                yield self._spilled.run(number, for_disk)
                continue
            if number not in self._held:
                self._held[number] = self._read(number)
            yield self._held[number].run(program)

    def _read(self, number: int) -> Chunk:
        return self.compute(self._chunks[number])

    def close(self) -> None:
        self._held.clear()
        self._spilled.close()


def _run(message: bytes, fold: Fold | None, *chunks: Chunk) -> list[bytes]:
    program = pickle.loads(message)
    with threads.at_most(1):  # Dask gives each of a worker's threads a task.
        found = (chunk.run(program) for chunk in chunks)
        return list(map(pickle.dumps, [reduce(fold, found)] if fold else found))


async def _backend_and_memory(backend: str) -> tuple[str, int, int]:
    """Return the worker's backend, and the bytes that are free on its host and on its device."""
    # A self-check on the worker's event loop would make the scheduler take the worker for dead.
    chosen = await asyncio.to_thread(get_backend, backend, job=Job.TREES)
    return chosen.name, host_memory()[1], chosen.memory()[1]


class _Worker(NamedTuple):
    n_threads: int
    memory: int  # bytes


class OnCluster:
    """The client's side. `close` takes everything off the workers."""

    def __init__(self, client: Any, backend: str) -> None:
        self._client, self.backend = client, backend_for_workers(backend)
        self._held: list[Any] = []
        self._running: list[Any] = []
        self._figures = {"passes": 0, "seconds": 0.0, "sent": 0, "received": 0}

    def compute(self, delayed: Any) -> Any:
        self._release(self._running)
        self._running = self._submit([delayed])
        return self._awaited(self._running[0]).result()

    def _awaited(self, future: Any) -> Any:
        """Wait for a task without fetching its result, as long as the cluster has workers."""
        while True:
            try:
                future.exception(timeout=CHECK_SECONDS)
                return future
            except TimeoutError:
                wait_for_workers(self._client)

    def _submit(self, tasks: list[Any]) -> list[Any]:
        with warnings.catch_warnings():
            # Rows from memory go by the scheduler, so that it can give them to another worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.compute(tasks, optimize_graph=False) if tasks else []

    def start(self, plan: Plan) -> None:
        self._plan, workers = plan, self._survey()
        # Dask deals out the chunks by threads, so the thread with least room decides for all.
        room = min(self._room(name, worker) / worker.n_threads for name, worker in workers.items())
        n_threads = sum(worker.n_threads for worker in workers.values())
        self._held = self._submit(plan.chunks[: _n_held(plan, room * n_threads)])
        self._teams = self._teams_of_held(workers, max(room, 1))

    def _survey(self) -> dict[str, _Worker]:
        """Ask each worker what it has, and settle the backend."""
        while True:
            known = wait_for_workers(self._client)
            found = self._client.run(
                _backend_and_memory, self.backend, workers=list(known), on_error="return"
            )
            errors = [each for each in found.values() if isinstance(each, Exception)]
            # An OSError means that a worker has just gone.
            if faults := [error for error in errors if not isinstance(error, OSError)]:
                raise faults[0]
            if not errors:
                break
        # The two backends round differently, and a chunk may move from any worker to any other.
        self.backend = "cuda" if all(each[0] == "cuda" for each in found.values()) else "numpy"
        workers = {}
        for name, (_, on_host, on_device) in sorted(found.items()):
            limit = min(known[name]["memory_limit"] or on_host, on_host)
            limit = min(limit, on_device) if self.backend == "cuda" else limit
            workers[name] = _Worker(known[name]["nthreads"], limit)
        return workers

    def _room(self, name: str, worker: _Worker) -> float:
        """Return the bytes of chunks that a worker may hold. Refuse if it cannot work on one."""
        plan = self._plan
        needed = LIBRARY_BYTES + min(worker.n_threads, len(plan.needs)) * int(plan.needs.max())
        if needed > USABLE_SHARE * worker.memory:
            raise MemoryLimitError(
                f"{plan.job} needs at least {format_size(int(needed / USABLE_SHARE))} on each "
                f"worker, but {name} has {format_size(worker.memory)}; smaller chunks or fewer "
                "threads need less"
            )
        return max(HELD_SHARE * worker.memory - needed, 0)

    def _teams_of_held(self, workers: dict[str, _Worker], room: float) -> list[list[int]]:
        """Group the held chunks by worker and thread, since a task for each would take long."""
        for chunk in self._held:
            self._awaited(chunk)
        places, by_worker = self._client.who_has(self._held), defaultdict(list)
        for number, chunk in enumerate(self._held):
            by_worker[min(places.get(chunk.key) or [""])].append(number)
        teams = []
        for name, own in by_worker.items():
            # A team must be in memory all at once, even on a worker that got more than its share.
            least = math.ceil(self._plan.needs[own].sum() / room)
            count = max(workers[name].n_threads if name in workers else 1, least)
            teams += [own[at::count] for at in range(min(count, len(own)))]
        return teams

    def run(self, program: Program, numbers: list[int], fold: Fold | None) -> Iterator[Any]:
        from dask import delayed

        self._release(self._running)
        began, wanted = time.perf_counter(), set(numbers)
        teams = [own for team in self._teams if (own := [at for at in team if at in wanted])]
        read = [number for number in numbers if number >= len(self._held)]
        message = pickle.dumps(program)
        for team in teams:
            held = [self._held[number] for number in team]
            self._running.append(self._client.submit(_run, message, fold, *held, pure=False))
        if read:
            once = partial(_run, pickle.dumps(program._replace(kept=frozenset())), None)
            self._running += self._submit([delayed(once)(self._plan.chunks[at]) for at in read])
        self._figures["passes"] += 1
        self._figures["sent"] += len(message) * len(self._running)

        answers: dict[int, bytes] = {}
        for team in teams:
            answers |= dict(zip(team, self._next_result(), strict=False))
        for number in [*sorted(answers), *read]:
            answer = answers.pop(number) if number in answers else self._next_result()[0]
            self._figures["received"] += len(answer)
            self._figures["seconds"] += time.perf_counter() - began
            yield pickle.loads(answer)
            began = time.perf_counter()

    def _next_result(self) -> list[bytes]:
        from distributed import KilledWorker

        try:
            found = self._awaited(self._running[0]).result()
        except KilledWorker as error:
            raise RuntimeError(
                f"{self._plan.job} lost several workers on one chunk; each needs "
                f"{format_size(int(self._plan.needs.max()))} for each of its threads, and their "
                "logs may say why they ended"
            ) from error
        self._running.pop(0).release()
        return found

    def _release(self, futures: list[Any]) -> None:
        # A traceback may keep a Future alive for long, so this is not left to its destructor.
        while futures:
            futures.pop().release()

    def close(self) -> None:
        self._release(self._running)
        self._release(self._held)
        log.info(
            "workers did %(passes)d passes in %(seconds).2f s; besides the rows, %(sent)d bytes "
            "went to them and %(received)d came back",
            self._figures,
        )


@contextmanager
def runner_for(client: Any, backend: str) -> Iterator[InProcess | OnCluster]:
    """With no `client`, use the cluster that Dask would, or else this process."""
    with ExitStack() as stack:
        client = default_client() if client is None else stack.enter_context(connected(client))
        runner = InProcess(backend) if client is None else OnCluster(client, backend)
        stack.callback(runner.close)
        yield runner
