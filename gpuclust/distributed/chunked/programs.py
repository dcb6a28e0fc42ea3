"""How a value is computed from one chunk of the rows, and the chunk that computes it.

A program holds every step from the chunk's rows to its result. So a chunk may keep the values that
are still in use, but any worker can also start from the rows alone.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gpuclust.backends import Backend, Job, get_backend
from gpuclust.validation import flagged_writable

# The keys of what a chunk starts with. Later keys ascend in the order that steps were made.
NUMBER, POINTS, WEIGHTS = range(3)
_keys = count(WEIGHTS + 1)
Fold = Callable[[Any, Any], Any]


class Step:
    """Calls function(backend, *arguments). An argument that is a Step stands for its value."""

    def __init__(self, function: Any, arguments: tuple[Any, ...], key: int | None = None) -> None:
        self.function, self.arguments = function, arguments
        self.key, self.has_run = next(_keys) if key is None else key, False


class _Key(int):
    """In a Program, this stands for the value of a step."""


class Program(NamedTuple):
    """The steps from a chunk's rows to a result, which is the value of the last."""

    backend: str
    steps: dict[int, tuple[Any, tuple[Any, ...]]]  # by key, ascending: a function and arguments
    kept: frozenset[int]  # the values that a later program may read


def replaced(arguments: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to each argument, inside plain and named tuples too."""
    if not isinstance(arguments, tuple):
        return change(arguments)
    return tuple.__new__(type(arguments), [replaced(each, change) for each in arguments])


def leaves_of(arguments: Any) -> Iterator[Any]:
    if isinstance(arguments, tuple):
        for each in arguments:
            yield from leaves_of(each)
    else:
        yield arguments


def program_for(last: Step, backend: str, in_use: Iterable[Step]) -> Program:
    """List the steps that lead to `last`, and count them as run."""
    steps = {}
    for step in _ancestors([last], stop=lambda _: False):
        step.has_run = True
        if step.function:
            steps[step.key] = step.function, replaced(step.arguments, _as_key)
    # A value that is in use but not yet computed still needs its inputs.
    kept = frozenset(step.key for step in _ancestors(in_use, stop=lambda step: step.has_run))
    return Program(backend, dict(sorted(steps.items())), kept)


def _as_key(argument: Any) -> Any:
    return _Key(argument.key) if isinstance(argument, Step) else argument


def _ancestors(steps: Iterable[Step], stop: Callable[[Step], bool]) -> list[Step]:
    found, waiting = {}, list(steps)
    while waiting:
        if (step := waiting.pop()).key not in found:
            found[step.key] = step
            if not stop(step):
                waiting += [each for each in leaves_of(step.arguments) if isinstance(each, Step)]
    return list(found.values())


class Chunk:
    """Some of the rows, on the host, with the values that earlier programs left."""

    def __init__(self, number: int, X: np.ndarray, weights: np.ndarray | None, size: int) -> None:
        # Arrays that Dask has moved may be read-only.
        weights = None if weights is None else flagged_writable(weights)
        self._given: tuple[Any, ...] = number, flagged_writable(X), weights
        self._size, self.values = size, dict[int, Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle leaves the values behind, since they can be computed again.
        return Chunk, (*self._given, self._size)

    def __sizeof__(self) -> int:
        # Dask asks only once, so this counts the values that will come.
        return self._size

    def run(self, program: Program) -> Any:
        backend = get_backend(program.backend, job=Job.TREES)
        readers, values = last_readers(program, self.values), self.values
        for key in values.keys() - program.kept - readers.keys():
            del values[key]
        with backend.activate():
            for key in sorted(readers.keys() - values.keys()):
                values[key] = self._value(key, program, backend, values)
                for read in _read_by(key, program):
                    if readers[read] == key and read not in program.kept:
                        del values[read]
        return values.pop(max(program.steps))

    def _value(self, key: int, program: Program, backend: Backend, values: dict[int, Any]) -> Any:
        def placed(argument: Any) -> Any:
            if isinstance(argument, _Key):
                return values[argument]
            return backend.asarray(argument) if isinstance(argument, np.ndarray) else argument

        if key not in program.steps:
            return placed(self._given[key])
        function, arguments = program.steps[key]
        return function(backend, *replaced(arguments, placed))


def last_readers(program: Program, known: Container[int]) -> dict[int, int | None]:
    """Find the values that the result needs, each with the last step that reads it.

    A `known` value needs no others.
    """
    readers: dict[int, int | None] = {max(program.steps): None}
    for key in reversed(program.steps):
        if key in readers and key not in known:
            for read in _read_by(key, program):
                readers.setdefault(read, key)
    return readers


def _read_by(key: int, program: Program) -> set[int]:
    arguments = program.steps[key][1] if key in program.steps else ()
    return {int(each) for each in leaves_of(arguments) if isinstance(each, _Key)}
