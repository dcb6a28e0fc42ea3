"""Array functions, with no argument that CuPy lacks."""

import numpy as np

from .arrays import allocate, computed, converted, count_download, on_device, operand, store

__all__ = [
    "arange",
    "argsort",
    "ascontiguousarray",
    "concatenate",
    "cumsum",
    "empty",
    "empty_like",
    "exp",
    "flatnonzero",
    "full",
    "isfinite",
    "ldexp",
    "matmul",
    "maximum",
    "minimum",
    "ones",
    "rint",
    "searchsorted",
    "sort",
    "sqrt",
    "take",
    "where",
    "zeros",
]


def empty(shape, dtype=float):
    return allocate(shape, dtype, poisoned=True)


def empty_like(prototype):
    return empty(on_device(prototype).shape, prototype.dtype)


def take(a, indices):
    return store(on_device(a).take(on_device(indices)))


def full(shape, fill_value, dtype=None):
    return store(np.full(shape, operand(fill_value), dtype))


def zeros(shape, dtype=float):
    return allocate(shape, dtype)


def ones(shape, dtype=float):
    return full(shape, 1, dtype)


def arange(start, stop=None, step=1, dtype=None):
    return store(np.arange(start, stop, step, dtype=dtype))


def ascontiguousarray(a, dtype=None):
    host = np.ascontiguousarray(converted(on_device(a), dtype))
    return a if host is a.host else store(host)


def concatenate(tup, axis=0):
    dtype = np.result_type(*map(on_device, tup))
    return store(np.concatenate([converted(on_device(part), dtype) for part in tup], axis))


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    if a.ndim != 1:
        raise ValueError("sorting a matrix can take six times its size in scratch memory")
    return store(np.argsort(on_device(a), axis, "stable"))


def sort(a, axis=-1):
    if a.ndim != 1 and a.shape[axis] > 2**16:
        raise ValueError("sorting a matrix can take six times its size, so only a sample may be")
    return store(np.sort(on_device(a), axis))


def searchsorted(a, v, side="left"):
    return store(computed(np.searchsorted, on_device(a), on_device(v), side=side))


def cumsum(a, axis=None, dtype=None):
    if a.size >= 2**31:
        raise ValueError("CuPy's scans have been wrong past 32-bit sizes")
    if a.dtype.kind == "f":
        raise TypeError("a device's prefix sum of floats may differ from run to run")
    return store(np.cumsum(on_device(a), axis, dtype))


def flatnonzero(a):
    count_download(8)
    return store(computed(np.flatnonzero, on_device(a)))


def where(condition, x, y):
    dtype = np.result_type(operand(x), operand(y))
    return store(np.where(on_device(condition), *(converted(operand(v), dtype) for v in (x, y))))


def _elementwise(function):
    def apply(*values, out=None):
        result = computed(function, *map(operand, values))
        if out is None:
            return store(result)
        np.copyto(on_device(out), result)
        return out

    return apply


exp, isfinite, sqrt = map(_elementwise, (np.exp, np.isfinite, np.sqrt))
ldexp, rint = map(_elementwise, (np.ldexp, np.rint))
matmul, maximum, minimum = map(_elementwise, (np.matmul, np.maximum, np.minimum))
