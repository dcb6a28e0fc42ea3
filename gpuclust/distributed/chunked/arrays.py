"""Arrays that have a piece on each chunk, with as much of an array's interface as the trees use.

An operation only notes a step. The chunks compute it when a result must come to the client. Indices
of rows are each chunk's own, so indexing never leaves a chunk.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, Protocol
from weakref import WeakValueDictionary

import numpy as np

from gpuclust.backends import Backend
from gpuclust.backends.layout import Array
from gpuclust.distributed.chunked.programs import (
    NUMBER,
    Fold,
    Program,
    Step,
    leaves_of,
    program_for,
    replaced,
)


class Runner(Protocol):
    """Where the chunks are."""

    backend: str  # the name of the backend that every chunk uses

    def run(self, program: Program, numbers: list[int], fold: Fold | None) -> Iterator[Any]:
        """Yield the program's result on each of these chunks, in order.

        With a `fold`, any of the results may come already joined by it.
        """


class Chunks:
    """What the arrays of one fit share."""

    def __init__(self, runner: Runner, sizes: np.ndarray) -> None:
        self.runner = runner
        # The chunks keep just the values that an algorithm still holds, as one process would.
        self.in_use: WeakValueDictionary[int, Chunked] = WeakValueDictionary()
        self.numbers = Chunked(self, Step(None, (), NUMBER), sizes)


def _step(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Step:
    def noted(argument: Any) -> Any:
        if isinstance(argument, Chunked):
            return argument.step
        # The caller may change its array before the step is computed.
        return argument.copy() if isinstance(argument, np.ndarray) else argument

    return Step(function, replaced(arguments, noted))


def chunked_among(arguments: tuple[Any, ...]) -> list["Chunked"]:
    return [each for each in leaves_of(arguments) if isinstance(each, Chunked)]


def lazily(function: Callable[..., Any], *arguments: Any, sizes: Any = None) -> "Chunked":
    """Stand for function(backend, *arguments) on each chunk, with NumPy arrays on its device.

    Unless `sizes` is given, the result has as many rows on a chunk as its shortest argument.
    """
    given = chunked_among(arguments)
    sizes = np.min([each.sizes for each in given], axis=0) if sizes is None else sizes
    return Chunked(given[0].chunks, _step(function, arguments), sizes)


def results(
    function: Callable[..., Any], *arguments: Any, among: Any = None, fold: Fold | None = None
) -> Iterator[Any]:
    """Compute as `lazily` would, on the chunks where `among`, or else every argument, has rows."""
    given = chunked_among(arguments)
    among = np.min([each.sizes for each in given], axis=0) if among is None else among
    runner, in_use = given[0].chunks.runner, [each.step for each in given[0].chunks.in_use.values()]
    program = program_for(_step(function, arguments), runner.backend, in_use)
    return runner.run(program, np.flatnonzero(among).tolist(), fold)


def folded(fold: Fold, function: Callable[..., Any], *arguments: Any, among: Any = None) -> Any:
    """Join the chunks' results, partly on the workers. The order must not change the answer."""
    return reduce(fold, results(function, *arguments, among=among, fold=fold))


class Chunked:
    """`sizes` counts its rows on each chunk. They run along `row_axis`."""

    row_axis = 0
    __hash__: Any = None

    def __init__(self, chunks: Chunks, step: Step, sizes: np.ndarray) -> None:
        self.chunks, self.step, self.sizes = chunks, step, sizes
        chunks.in_use[id(self)] = self

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __array__(self, *_: Any, **__: Any) -> None:
        raise TypeError("an array by chunk is never gathered")

    def __iter__(self) -> None:
        self.__array__()

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *inputs: Any) -> "Chunked":
        return elementwise(partial(_in_namespace, ufunc.__name__), *inputs)

    def __getitem__(self, index: Any) -> "Chunked":
        return lazily(partial(_plain, operator.getitem), self, index)

    def __setitem__(self, index: Any, values: Any) -> None:
        self.step = _step(_assigned, (self, index, values))

    def _method(self, name: str, *arguments: Any, **options: Any) -> "Chunked":
        return elementwise(partial(_method, name, options), self, *arguments)

    def astype(self, dtype: Any, copy: bool = True) -> "Chunked":
        return self._method("astype", dtype, copy=copy)

    def copy(self) -> "Chunked":
        return self._method("copy")

    def zeros(self) -> "Chunked":
        """Return an int32 zero for each row."""
        return lazily(_zeros, self)

    def ravel(self) -> "Chunked":
        return self._method("ravel")

    def reshape(self, *shape: int) -> "Chunked":
        return self._method("reshape", *shape)

    def take(self, rows: "Chunked", axis: int | None = None) -> "Chunked":
        return self._method("take", rows, axis=axis)

    @property
    def T(self) -> "Chunked":
        flipped = lazily(partial(_plain, operator.attrgetter("T")), self)
        flipped.row_axis = 1 - self.row_axis
        return flipped

    def _reduced(self, name: str, fold: np.ufunc, axis: int | None) -> Any:
        if axis not in (None, self.row_axis):
            return lazily(partial(_method, name, {"axis": axis}), self)
        return reduce(fold, self.by_chunk(name, axis))

    def by_chunk(self, name: str, axis: int | None = None) -> list[Any]:
        """Apply a reduction, such as "sum", to each chunk that has rows."""
        return [each[()] for each in results(partial(_host_method, name, axis), self)]

    def sum(self, axis: int | None = None) -> Any:
        return self._reduced("sum", np.add, axis)

    def max(self, axis: int | None = None) -> Any:
        return self._reduced("max", np.maximum, axis)

    def min(self, axis: int | None = None) -> Any:
        return self._reduced("min", np.minimum, axis)

    def any(self) -> bool:
        return bool(self._reduced("any", np.logical_or, None))

    def argmax(self) -> int:
        """Return the first position of the largest entry, among the rows of all the chunks."""
        largest, places = zip(*results(_largest, self), strict=True)
        best, starts = int(np.argmax(largest)), (self.sizes.cumsum() - self.sizes)[self.sizes > 0]
        return int(starts[best] + places[best])

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Copy a few entries to the client, by their positions among the rows of all the chunks."""
        ends = self.sizes.cumsum()
        owners = ends.searchsorted(positions, side="right")
        return self.from_owners(_taken, owners, positions - (ends - self.sizes)[owners])

    def from_owners(
        self, function: Callable[..., Any], owners: np.ndarray, asked: np.ndarray, *arguments: Any
    ) -> np.ndarray:
        """Have chunk owners[i] answer asked[i], by function(backend, asked, piece, *arguments)."""
        among = np.bincount(owners, minlength=len(self.sizes))
        own = partial(_for_own, function, owners, asked)
        found = np.concatenate(
            list(results(own, self.chunks.numbers, self, *arguments, among=among))
        )
        return found[np.argsort(np.argsort(owners, kind="stable"))]


class ChunkedPoints(Chunked):
    """A matrix whose width and dtype the client knows."""

    def __init__(self, values: Chunked, width: int, dtype: np.dtype) -> None:
        super().__init__(values.chunks, values.step, values.sizes)
        self.shape, self.dtype, self.size = (len(self), width), dtype, len(self) * width

    def __getitem__(self, index: Any) -> Chunked:
        """X[rows] and X[:, features] are points too."""
        values = super().__getitem__(index)
        if isinstance(index, Chunked):
            return ChunkedPoints(values, self.shape[1], self.dtype)
        if isinstance(index[1], np.ndarray):
            return ChunkedPoints(lazily(_contiguous, values), len(index[1]), self.dtype)
        return values


def elementwise(function: Callable[..., Any], *arguments: Any) -> Chunked:
    values = lazily(function, *arguments)
    values.row_axis = max(each.row_axis for each in chunked_among(arguments))
    return values


class Namespace:
    """The `xp` of chunked arrays. It is NumPy where no argument is one."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if not chunked_among(arguments):
                return getattr(np, name)(*arguments, **options)
            options.pop("out", None)  # A value that a chunk keeps must not change.
            return elementwise(partial(_in_namespace, name, **options), *arguments)

        return call


def _plain(function: Callable[..., Any], _: Backend, *arguments: Any) -> Any:
    return function(*arguments)


def _in_namespace(name: str, backend: Backend, *arguments: Any, **options: Any) -> Array:
    return getattr(backend.xp, name)(*arguments, **options)


def _method(name: str, options: dict[str, Any], _: Backend, values: Array, *given: Any) -> Array:
    return getattr(values, name)(*given, **options)


def _host_method(name: str, axis: int | None, backend: Backend, values: Array) -> np.ndarray:
    return backend.to_host(getattr(values, name)(axis=axis))


def _contiguous(backend: Backend, values: Array) -> Array:
    return backend.asarray(values)


def _zeros(backend: Backend, like: Array) -> Array:
    return backend.xp.zeros(len(like), np.int32)


def _assigned(_: Backend, target: Array, index: Array, values: Array) -> Array:
    target = target.copy()
    target[index] = values
    return target


def _largest(_: Backend, values: Array) -> tuple[float, int]:
    return float(values.max()), int(values.argmax())


def _taken(backend: Backend, rows: np.ndarray, values: Array) -> np.ndarray:
    return backend.to_host(values[backend.asarray(rows)])


def _for_own(
    function: Any, owners: np.ndarray, asked: np.ndarray, backend: Backend, number: int, *given: Any
) -> np.ndarray:
    return function(backend, asked[owners == number], *given)


def _operator(name: str) -> Callable[..., Chunked]:
    function = partial(_plain, getattr(operator, name))
    return lambda *operands: elementwise(function, *operands)


for _name in ("add", "sub", "mul", "truediv", "abs", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Chunked, f"__{_name}__", _operator(_name))
