"""An array in chunks gives NumPy's answer for the operations that it lists, and refuses others."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust.distributed.chunked.arrays import (
    FUNCTIONS,
    OPERATORS,
    Chunked,
    Chunks,
    Namespace,
    results,
)
from gpuclust.distributed.chunked.on_host import rows_where
from gpuclust.distributed.chunked.programs import POINTS, Chunk, Step

X = np.random.default_rng(0).integers(1, 9, (12, 3)).astype(float)
xp = Namespace()


class InMemory:
    backend = "numpy"

    def __init__(self, pieces):
        self.chunks = [Chunk(number, piece, None, 0) for number, piece in enumerate(pieces)]

    def run(self, program, numbers, fold):
        return (self.chunks[number].run(program) for number in numbers)


@pytest.fixture
def x():
    pieces = np.split(X, [3, 3, 8])
    sizes = np.array(list(map(len, pieces)))
    return Chunked(Chunks(InMemory(pieces), sizes), Step(None, (), POINTS), sizes)


def gathered(values):
    return np.concatenate(list(results(lambda _, own: own, values)))


def whole_columns(matrix):
    return [matrix[:, at].astype(int) for at in range(3)]


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"empty_like"}))
def test_the_listed_functions(name, x):
    count = FUNCTIONS[name]
    found = getattr(xp, name)(*whole_columns(x)[:count])
    assert_array_equal(gathered(found), getattr(np, name)(*whole_columns(X)[:count]), strict=True)


@pytest.mark.parametrize("name", OPERATORS)
def test_the_listed_operators(name, x):
    apply, ours, numpys = getattr(operator, f"__{name}__"), whole_columns(x), whole_columns(X)
    count = 1 if name in ("neg", "abs", "invert") else 2
    assert_array_equal(gathered(apply(*ours[:count])), apply(*numpys[:count]))
    if count == 2:
        assert_array_equal(gathered(apply(5, ours[0])), apply(5, numpys[0]))


@pytest.mark.parametrize("name", ["sum", "min", "max"])
def test_reductions(name, x):
    assert getattr(x, name)() == getattr(X, name)()
    assert_array_equal(getattr(x, name)(axis=0), getattr(X, name)(axis=0))
    assert_array_equal(gathered(getattr(x, name)(axis=1)), getattr(X, name)(axis=1))


def test_positions_count_the_rows_of_all_the_chunks(x):
    assert x[:, 1].argmax() == X[:, 1].argmax()
    assert_array_equal(x.at(np.array([11, 0, 3])), X[[11, 0, 3]])


def test_selecting_and_assigning_rows(x):
    rows, mask = rows_where(x[:, 0] > 4), X[:, 0] > 4
    assert len(x[rows]) == mask.sum()
    assert_array_equal(gathered(x[rows]), X[mask])
    assert_array_equal(gathered(x.take(rows, axis=0)), X[mask])
    changed = xp.empty_like(x)
    changed[rows_where(x[:, 0] <= 4)], changed[rows] = 0, x[rows]
    assert_array_equal(gathered(changed), X * mask[:, None])


def test_looking_up_a_table(x):
    table = np.arange(9) ** 2
    assert_array_equal(gathered(xp.take(table, whole_columns(x)[0])), X[:, 0] ** 2)


REFUSED = {
    "out= of a ufunc": lambda x: np.minimum(x, 1, out=x),
    "out= through xp": lambda x: xp.minimum(x, 1, out=x),
    "out by position": lambda x: np.sqrt(x, x),
    "out in memory": lambda x: operator.iadd(X.copy(), x),
    "out= of take": lambda x: xp.take(X, x, out=x),
    "where=": lambda x: np.add(x, 1, where=True),
    "cumsum": xp.cumsum,
    "sort": xp.sort,
    "median": np.median,
    "unique": xp.unique,
    "concatenate": lambda x: xp.concatenate([x, x]),
    "where as nonzero": xp.where,
    "matmul": lambda x: np.matmul(x, x),
    "reduce": np.add.reduce,
    "accumulate": np.add.accumulate,
    "outer": lambda x: np.add.outer(x, x),
    "a method": lambda x: x.mean(),
    "an axis from the end": lambda x: x.sum(axis=-1),
    "one row": lambda x: x[0],
    "a slice of the rows": lambda x: x[:2],
    "a slice of the rows and a column": lambda x: x[::2, 0],
    "row numbers in memory": lambda x: x[np.arange(2)],
    "take of row numbers in memory": lambda x: x.take(np.arange(2), axis=0),
    "a mask": lambda x: x[x[:, 0] > 4].sum(),
    "assigning to one row": lambda x: operator.setitem(x, 0, 1),
    "rows in memory": lambda x: x + X,
    "other rows": lambda x: x + x[rows_where(x[:, 0] > 4)],
    "reshape": lambda x: x.reshape(2, -1),
    "a matrix as a column": lambda x: x.reshape(-1, 1).sum(),
    "transposing": lambda x: x.T,
    "gathering": np.asarray,
    "iteration": list,
    "truth": bool,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused(name, x):
    with pytest.raises(TypeError, match="an array in chunks does not support"):
        REFUSED[name](x)
