"""Device arrays, which neither mix with NumPy's nor turn into them unasked."""

import math
import operator

import numpy as np

from .cuda import Device
from .memory import guarded_bytes
from .state import emulation

_SCALARS = (bool, int, float, np.generic)


def _poison(dtype):
    """NaN as a float, and as an index far out of range."""
    return 0xFF if dtype.kind == "f" else 0x7B


def allocate(shape, dtype, poisoned=False):
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {dtype}")
    count = math.prod(map(operator.index, shape if isinstance(shape, tuple) else [shape]))
    data, margin = guarded_bytes(count * dtype.itemsize)
    margin[:] = _poison(dtype)
    if poisoned:
        data[:] = _poison(dtype)
    return ndarray(data.view(dtype).reshape(shape), margin, emulation.device)


def store(values):
    """A NumPy result, in new device memory. CuPy too keeps a Fortran order."""
    values = np.asarray(values)
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return store(values.T).T
    emulation.counts.update({"operations": 1, "result bytes": values.nbytes})
    array = allocate(values.shape, values.dtype)
    array.host[...] = values
    return array


def count_download(size):
    """Each one waits for the device."""
    emulation.counts.update({"waits": 1, "downloaded bytes": size})


def operand(value):
    """What NumPy should compute with, in the place of a device array or a scalar."""
    if isinstance(value, ndarray):
        if value.device.id != emulation.device:
            raise ValueError(f"the array is on device {value.device.id}, not on the current one")
        return value.host
    if isinstance(value, _SCALARS):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


def on_device(value):
    if not isinstance(value, ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    return operand(value)


def flushed(values):
    """CuPy compiles its own kernels with -ftz=true, so they take a subnormal float32 for zero."""
    if getattr(values, "dtype", None) != np.float32:
        return values
    return np.where(abs(values) < np.finfo(np.float32).tiny, values * 0, values)


def computed(function, *values, **options):
    """What one of CuPy's kernels gives: it flushes both what it reads and what it writes."""
    with np.errstate(all="ignore"):
        return flushed(function(*map(flushed, values), **options))


def converted(values, dtype):
    """A copy keeps every bit, and a cast computes."""
    if dtype is None or np.asarray(values).dtype == dtype:
        return values
    return computed(lambda own: np.asarray(own).astype(dtype), values)


def _index(key):
    if isinstance(key, tuple):
        parts = tuple(map(_index, key))
        masks = [part for part in parts if isinstance(part, np.ndarray) and part.dtype == bool]
        if masks and len(parts) > 1:
            raise IndexError("a mask must be the only index")
        return parts
    if isinstance(key, slice):
        if any(isinstance(bound, ndarray) for bound in (key.start, key.stop, key.step)):
            raise TypeError("slice bounds must be on the host")
        return key
    if key is None or key is Ellipsis:
        return key
    if isinstance(key, ndarray) and key.dtype == bool:
        count_download(8)  # the size of the result
    return operand(key)


class ndarray:
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, host, margin, device):
        self.host, self._margin, self.device = host, margin, Device(device)

    def check_margin(self):
        if (self._margin != _poison(self.dtype)).any():
            raise RuntimeError("a kernel wrote outside a buffer")

    def _view(self, host):
        return ndarray(host, self._margin, self.device.id)

    def _view_or_copy(self, host):
        is_view = isinstance(host, np.ndarray) and np.may_share_memory(host, self.host)
        return self._view(host) if is_view else store(host)

    shape = property(lambda self: self.host.shape)
    dtype = property(lambda self: self.host.dtype)
    ndim = property(lambda self: self.host.ndim)
    size = property(lambda self: self.host.size)
    itemsize = property(lambda self: self.host.itemsize)
    flags = property(lambda self: self.host.flags)
    T = property(lambda self: self._view(self.host.T))

    @property
    def __cuda_array_interface__(self):
        data = self.host.ctypes.data if self.size else 0, False
        return {**self.host.__array_interface__, "data": data, "version": 3, "emulated": self}

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, **_):
        return self

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __iter__(self):
        raise TypeError("iterating over a device array would transfer it an item at a time")

    def __reduce__(self):
        raise TypeError("a pickled device array would need a GPU to load")

    def __len__(self):
        return len(self.host)

    def __getitem__(self, key):
        return self._view_or_copy(operand(self)[_index(key)])

    def __setitem__(self, key, value):
        is_on_device = isinstance(value, ndarray)
        key, value = _index(key), converted(operand(value), self.dtype if is_on_device else None)
        emulation.counts["operations"] += 1
        operand(self)[key] = value
        parts = key if isinstance(key, tuple) else [key]
        if any(isinstance(part, np.ndarray) for part in parts):
            stored = self.host[key]
            wanted = np.broadcast_to(value, stored.shape).astype(self.dtype)
            if not np.array_equal(stored, wanted, equal_nan=True):
                raise ValueError("which value a repeated index gets is undefined on a device")

    def _item(self):
        if self.ndim:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        count_download(self.itemsize)
        return self.host.item()

    def __bool__(self):
        return bool(self._item())

    def __int__(self):
        return int(self._item())

    def __float__(self):
        return float(self._item())

    def astype(self, dtype, order="K", casting=None, subok=None, copy=True):
        if casting is not None or subok is not None:
            raise TypeError("casting and subok are not supported")
        return self._view_or_copy(converted(operand(self), dtype).astype(dtype, order, copy=copy))

    def set(self, arr):
        if not isinstance(arr, np.ndarray) or (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise TypeError("set takes a NumPy array of the same shape and dtype")
        emulation.counts.update({"uploads": 1, "uploaded bytes": arr.nbytes})
        operand(self)[...] = arr

    def copy(self):
        return store(operand(self).copy())

    def take(self, indices, axis=None):
        return store(operand(self).take(on_device(indices), axis))

    def view(self, dtype=None):
        return self._view(operand(self).view(dtype))

    def ravel(self):
        return self._view_or_copy(operand(self).ravel())

    def reshape(self, *shape):
        return self._view_or_copy(operand(self).reshape(*shape))


def _reduction(name):
    def method(self, axis=None):
        return store(computed(getattr(np, name), operand(self), axis=axis))

    return method


def _operator(function, reflected=False, in_place=False):
    def method(self, *others):
        values = [operand(value) for value in (self, *others)]
        result = computed(function, *(values[::-1] if reflected else values))
        if not in_place:
            return store(result)
        self.host[...] = result
        return self

    return method


for _name in ("sum", "min", "max", "argmin", "argmax", "any", "all"):
    setattr(ndarray, _name, _reduction(_name))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "invert", "abs"):
    setattr(ndarray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "pow", "matmul"):
    _plain, _in_place = getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")
    setattr(ndarray, f"__{_name}__", _operator(_plain))
    setattr(ndarray, f"__r{_name}__", _operator(_plain, reflected=True))
    setattr(ndarray, f"__i{_name}__", _operator(_in_place, in_place=True))


def asarray(a, dtype=None, order=None):
    """On the current device. An array on another is copied, whichever library it is from."""
    if hasattr(a, "__cuda_array_interface__"):
        a = a.__cuda_array_interface__["emulated"]
        host = np.asarray(converted(a.host, dtype), dtype, order)
        return a if host is a.host and a.device.id == emulation.device else store(host)
    emulation.counts["uploads"] += 1
    array = store(np.asarray(a, dtype, order))
    emulation.counts.update(dict.fromkeys(["uploaded bytes", "pinned bytes"], array.host.nbytes))
    return array


def from_dlpack(array):
    """On the array's own device, which need not be the current one."""
    kind, device = array.__dlpack_device__()
    if kind not in (2, 13):
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    with Device(device):
        return array.__dlpack__(stream=1)


def asnumpy(a):
    host = np.array(a.host if isinstance(a, ndarray) else a, order="C")
    count_download(host.nbytes)
    return host
