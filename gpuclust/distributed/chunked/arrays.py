"""Arrays whose rows are spread over the chunks, with the operations that the trees need.

An operation only notes a step, and the chunks compute it when a result must come to the client.
Each chunk numbers its own rows, so indexing never leaves a chunk. These are supported:

- the OPERATORS and the NumPy FUNCTIONS below, of scalars and of arrays with the same rows;
- `astype`, `copy`, `ravel`, `reshape(-1, 1)`, and `T` where the rows are on the second axis;
- `x[rows]`, `x[rows] = values`, `x.take(rows)` and `xp.take(table, rows)`, for chunked integers;
- indexing that keeps all the rows, as in `x[:, features]`;
- `sum`, `min`, `max`, `any` and `argmax`.

Anything else raises TypeError, since on each chunk alone it could give a wrong answer. So does
`out=`, since a value that a chunk keeps must not change.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NoReturn, Protocol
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

_BINARY_OPERATORS = "add", "sub", "mul", "truediv", "and", "or"
OPERATORS = *_BINARY_OPERATORS, "neg", "abs", "invert", "eq", "ne", "lt", "le", "gt", "ge"
# Each function works entry by entry, on this many operands.
FUNCTIONS = {
    **dict.fromkeys(["absolute", "negative", "sqrt", "rint", "isnan", "isfinite", "empty_like"], 1),
    **dict.fromkeys(["add", "subtract", "multiply", "divide", "ldexp", "minimum", "maximum"], 2),
    **dict.fromkeys(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"], 2),
    "where": 3,
}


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
    """Note a step that calls function(backend, *arguments) on each chunk, and return its value.

    NumPy arrays among the arguments are moved to the chunk's device. Unless `sizes` is given, the
    result has as many rows on a chunk as its shortest argument.
    """
    given = chunked_among(arguments)
    sizes = np.min([each.sizes for each in given], axis=0) if sizes is None else sizes
    return Chunked(given[0].chunks, _step(function, arguments), sizes)


def results(
    function: Callable[..., Any], *arguments: Any, among: Any = None, fold: Fold | None = None
) -> Iterator[Any]:
    """Run `function` now on each non-empty chunk, or on those that `among` selects."""
    given = chunked_among(arguments)
    among = np.min([each.sizes for each in given], axis=0) if among is None else among
    runner, in_use = given[0].chunks.runner, [each.step for each in given[0].chunks.in_use.values()]
    program = program_for(_step(function, arguments), runner.backend, in_use)
    return runner.run(program, np.flatnonzero(among).tolist(), fold)


def folded(fold: Fold, function: Callable[..., Any], *arguments: Any, among: Any = None) -> Any:
    """Run `function` now and join its results by `fold`, whose order must not matter."""
    return reduce(fold, results(function, *arguments, among=among, fold=fold))


class Chunked:
    """An array whose rows lie along `row_axis`. `sizes` counts them on each chunk."""

    row_axis = 0
    __hash__: Any = None

    def __init__(self, chunks: Chunks, step: Step, sizes: np.ndarray) -> None:
        self.chunks, self.step, self.sizes = chunks, step, sizes
        chunks.in_use[id(self)] = self

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise _unsupported("being gathered in memory")

    def __iter__(self) -> NoReturn:
        raise _unsupported("iteration")

    def __bool__(self) -> NoReturn:
        raise _unsupported("a truth value")

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        """Refuse the other methods of NumPy's arrays."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"an array in chunks has no attribute {name!r}")

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise _unsupported(f"the method {name}")

        return refuse

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> "Chunked":
        name = ufunc.__name__ if how == "__call__" else f"{ufunc.__name__}.{how}"
        return _numpy_function(name, inputs, options)

    def __array_function__(
        self, function: Any, _: Any, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> "Chunked":
        return _numpy_function(function.__name__, arguments, options)

    def __getitem__(self, index: Any) -> "Chunked":
        if isinstance(index, Chunked):
            return lazily(_selected, self, self._own_rows(index), sizes=index.sizes)
        if not self._keeps_all_rows(index):
            raise _unsupported(f"the index {index!r:.40}")
        return lazily(partial(_plain, operator.getitem), self, index)

    def _keeps_all_rows(self, index: Any) -> bool:
        if self.row_axis:
            return isinstance(index, int | np.integer)
        if not isinstance(index, tuple) or len(index) != 2 or chunked_among(index):
            return False
        return isinstance(index[0], slice) and index[0] == slice(None)

    def _own_rows(self, rows: Any) -> "Chunked":
        if not isinstance(rows, Chunked):
            raise _unsupported("row numbers that are not in chunks")
        if self.row_axis:
            raise _unsupported("row numbers for an axis that does not hold its rows")
        return rows

    def __setitem__(self, rows: "Chunked", values: Any) -> None:
        if not isinstance(values, Chunked) and np.ndim(values):
            raise _unsupported("an operand in memory that is not a scalar")
        self.step = _step(_assigned, (self, self._own_rows(rows), values))

    def astype(self, dtype: Any, copy: bool = True) -> "Chunked":
        return _elementwise(partial(_method, "astype", {"dtype": dtype, "copy": copy}), self)

    def copy(self) -> "Chunked":
        return _elementwise(partial(_method, "copy", {}), self)

    def zeros(self) -> "Chunked":
        """Return an int32 zero for each row."""
        return lazily(_zeros, self)

    def ravel(self) -> "Chunked":
        """Flatten each chunk's rows. The result is for indexing: `sizes` still counts the rows."""
        if self.row_axis:
            raise _unsupported("ravel with the rows on the second axis")
        return lazily(partial(_method, "ravel", {}), self)

    def reshape(self, *shape: int) -> "Chunked":
        if shape != (-1, 1) or self.row_axis:
            raise _unsupported("any reshape but that of a vector to (-1, 1)")
        return lazily(_as_column, self)

    def take(self, rows: "Chunked", axis: int | None = None) -> "Chunked":
        if axis not in (None, 0):
            raise _unsupported(f"take with axis={axis}")
        own = partial(_method, "take", {"axis": axis})
        return lazily(own, self, self._own_rows(rows), sizes=rows.sizes)

    @property
    def T(self) -> "Chunked":
        if not self.row_axis:
            raise _unsupported("moving its rows to the second axis")
        return lazily(partial(_plain, operator.attrgetter("T")), self)

    def _reduced(self, name: str, fold: np.ufunc, axis: int | None) -> Any:
        if axis not in (None, 0, 1):
            raise _unsupported(f"{name} with axis={axis}")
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
        """Send each entry of `asked` to the chunk that `owners` names, and return their answers.

        A chunk calls function(backend, its entries, its rows of this array, *arguments).
        """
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
        """Keep the width and the dtype known where rows or a list of features are selected."""
        values = super().__getitem__(index)
        if isinstance(index, Chunked):
            return ChunkedPoints(values, self.shape[1], self.dtype)
        if isinstance(index[1], np.ndarray):
            return ChunkedPoints(lazily(_contiguous, values), len(index[1]), self.dtype)
        return values


def item(values: Chunked, index: int) -> Chunked:
    """Select one array from a step that gives each chunk a tuple of them."""
    return lazily(partial(_plain, operator.getitem), values, index)


class Namespace:
    """The `xp` of chunked arrays. It calls NumPy directly unless an argument is Chunked."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def take(table: Any, indices: Any, **options: Any) -> Any:
        # NumPy would not hand this call to the indices.
        if isinstance(table, Chunked):
            return table.take(indices, **options)
        if not isinstance(indices, Chunked):
            return np.take(table, indices, **options)
        if options:
            raise _unsupported(f"take with {min(options)}=")
        return lazily(partial(_in_namespace, "take"), table, indices)


def _unsupported(operation: str) -> TypeError:
    return TypeError(
        f"an array in chunks does not support {operation}; {__name__} lists what it does support"
    )


def _numpy_function(name: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Chunked:
    if name not in FUNCTIONS:
        raise _unsupported(f"numpy.{name}")
    if options:
        raise _unsupported(f"numpy.{name} with {min(options)}=")
    if len(operands) != FUNCTIONS[name]:
        raise _unsupported(f"numpy.{name} of {len(operands)} arguments")
    return _elementwise(partial(_in_namespace, name), *operands)


def _elementwise(function: Callable[..., Any], *operands: Any) -> Chunked:
    given = [each for each in operands if isinstance(each, Chunked)]
    if any(np.ndim(each) for each in operands if not isinstance(each, Chunked)):
        raise _unsupported("an operand in memory that is not a scalar")
    if any(not np.array_equal(each.sizes, given[0].sizes) for each in given):
        raise _unsupported("an operand with other rows")
    values = lazily(function, *operands)
    values.row_axis = max(each.row_axis for each in given)
    return values


def _plain(function: Callable[..., Any], _: Backend, *arguments: Any) -> Any:
    return function(*arguments)


def _in_namespace(name: str, backend: Backend, *arguments: Any) -> Array:
    return getattr(backend.xp, name)(*arguments)


def _method(name: str, options: dict[str, Any], _: Backend, values: Array, *given: Any) -> Array:
    return getattr(values, name)(*given, **options)


def _host_method(name: str, axis: int | None, backend: Backend, values: Array) -> np.ndarray:
    return backend.to_host(getattr(values, name)(axis=axis))


def _contiguous(backend: Backend, values: Array) -> Array:
    return backend.asarray(values)


def _zeros(backend: Backend, like: Array) -> Array:
    return backend.xp.zeros(len(like), np.int32)


def _as_column(_: Backend, values: Array) -> Array:
    if values.size != len(values):
        raise _unsupported("any reshape but that of a vector to (-1, 1)")
    return values.reshape(-1, 1)


def _selected(_: Backend, values: Array, rows: Array) -> Array:
    # Only the chunks know the dtype, and the client could not count the rows that a mask selects.
    if rows.dtype == bool:
        raise _unsupported("a mask as an index")
    return values[rows]


def _assigned(_: Backend, target: Array, rows: Array, values: Array) -> Array:
    target = target.copy()
    target[rows] = values
    return target


def _largest(_: Backend, values: Array) -> tuple[float, int]:
    return float(values.max()), int(values.argmax())


def _taken(backend: Backend, rows: np.ndarray, values: Array) -> np.ndarray:
    return backend.to_host(values[backend.asarray(rows)])


def _for_own(
    function: Any, owners: np.ndarray, asked: np.ndarray, backend: Backend, number: int, *given: Any
) -> np.ndarray:
    return function(backend, asked[owners == number], *given)


def _operator(name: str, *, is_reflected: bool = False) -> Callable[..., Chunked]:
    function = partial(_plain, getattr(operator, f"__{name}__"))
    return lambda *operands: _elementwise(function, *(operands[::-1] if is_reflected else operands))


for _name in OPERATORS:
    setattr(Chunked, f"__{_name}__", _operator(_name))
for _name in _BINARY_OPERATORS:
    setattr(Chunked, f"__r{_name}__", _operator(_name, is_reflected=True))
