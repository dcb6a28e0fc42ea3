"""Sharing a process with other GPU libraries: their arrays, and their allocators."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpuclust
from gpuclust.backends import backend_holding, get_backend, to_host

MB = 10**6


class OnlyInterface:
    """As Numba's arrays are."""

    def __init__(self, array):
        self.__cuda_array_interface__ = array.__cuda_array_interface__


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Tensor(OnlyInterface, OnlyDLPack):
    """As PyTorch's are."""

    def __init__(self, array):
        OnlyInterface.__init__(self, array)
        OnlyDLPack.__init__(self, array)


class Managed(Tensor):
    """DLPack lets managed memory give 0 for its device."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack_device__ = lambda: (13, 0)


def tree():
    return gpuclust.ExplainableClustering(3, method="imm", random_state=0, backend="cuda")


@pytest.mark.parametrize("kind", [OnlyInterface, OnlyDLPack])
def test_their_arrays_give_the_same_results(cupy, random, kind):
    X = random.normal(size=(150, 3))
    array = cupy.asarray(X)
    model = tree().fit(kind(array))
    np.testing.assert_array_equal(cupy.asnumpy(model.predict(kind(array))), model.predict(X))
    assert model.score(kind(array)) == pytest.approx(model.score(X))
    np.testing.assert_allclose(gpuclust.linkage(kind(array), backend="cuda"), gpuclust.linkage(X))


@pytest.mark.emulated
@pytest.mark.parametrize("kind", [OnlyInterface, OnlyDLPack, Tensor, Managed])
def test_their_arrays_stay_on_their_device(emulation, random, kind):
    import cupy

    X = random.normal(size=(150, 3))
    with cupy.cuda.Device(1):
        array = cupy.asarray(X)
    foreign = kind(array)
    model = tree().fit(foreign)
    assert model.labels_.device.id == model.predict(foreign).device.id == 1
    np.testing.assert_array_equal(to_host(foreign), X)
    gpuclust.linkage(foreign, backend="cuda")
    assert emulation.pooled[0] == 0
    with backend_holding(foreign).activate():
        assert np.shares_memory(backend_holding(foreign).asarray(foreign).host, array.host)
    assert tree().set_params(backend="cuda:0").fit(foreign).labels_.device.id == 1
    assert emulation.pooled[0] >= X.nbytes


@pytest.mark.emulated
def test_work_that_their_stream_still_owes_is_waited_for(emulation):
    import cupy

    array = cupy.empty(3)

    def export(stream):
        array[:] = 7
        return array

    foreign = Tensor(array)
    foreign.__dlpack__ = export
    assert list(to_host(foreign)) == [7, 7, 7]


@pytest.mark.emulated
def test_an_array_that_cannot_be_used_does_not_blame_the_driver(emulation):
    import cupy

    def refuse(stream):
        raise BufferError("Can't export tensors that require gradient")

    foreign = Tensor(cupy.ones((9, 2)))
    foreign.__dlpack__ = refuse
    with pytest.raises(BufferError, match="require gradient"):
        tree().fit(foreign)
    with pytest.raises(ValueError, match="at least one row"):
        tree().fit(OnlyInterface(cupy.ones((0, 2))))


def test_their_host_arrays_are_uploaded(cupy):
    class HostTensor(OnlyDLPack):
        def __array__(self, *_, **__):
            return np.from_dlpack(self)

    uploaded = get_backend("cuda").asarray(HostTensor(np.arange(3.0)))
    assert list(cupy.asnumpy(uploaded)) == [0, 1, 2]


@pytest.fixture
def rmm(emulation):
    """An allocator that calls cudaMalloc for each array, installed as importing cuML does."""
    import cupy

    with cupy.cuda.using_allocator(None):
        malloc = cupy.cuda.get_allocator()

    def allocator(size):
        return malloc(size)

    cupy.cuda.set_allocator(allocator)
    return allocator


@pytest.mark.emulated
def test_temporaries_are_pooled_under_their_allocator(emulation, rmm, random):
    import cupy

    X, device = random.normal(size=(300, 3)), get_backend("cuda")
    device.reset_peak_memory()
    emulation.counts.clear()
    gpuclust.linkage(X, "ward", backend="cuda")
    assert emulation.counts["cudaMalloc"] < emulation.counts["operations"] / 4
    assert device.peak_memory() > X.nbytes
    assert cupy.cuda.get_allocator() is rmm
    # Their allocator could not reach what the pool had kept.
    assert cupy.get_default_memory_pool().free_bytes() == 0


@pytest.mark.emulated
@pytest.mark.parametrize("allocator", ["default", "theirs", "own pool", "none"])
def test_the_memory_figures(emulation, rmm, allocator):
    import cupy

    pools = {"default": cupy.get_default_memory_pool(), "own pool": cupy.cuda.MemoryPool()}
    installed = pools[allocator].malloc if allocator in pools else {"theirs": rmm}.get(allocator)
    cupy.cuda.set_allocator(installed)
    emulation.memory, device = 100 * MB, get_backend("cuda")
    arrays = [cupy.empty(10 * MB, np.int8)]
    device.reset_peak_memory()
    with device.activate():
        cupy.empty(30 * MB, np.int8)
        arrays.append(cupy.empty(5 * MB, np.int8))
        assert device.memory() == (100 * MB, 85 * MB)
    assert device.memory() == (100 * MB, 85 * MB)
    # A pool knows only its own arrays. With none, as under --no-pool, nothing is pooled.
    peaks = {"default": 40 * MB, "own pool": 40 * MB, "theirs": 30 * MB, "none": None}
    assert device.peak_memory() == peaks[allocator]
    assert (emulation.pooled[0] == 0) == (allocator == "none")
    arrays.clear()
    device.reset_peak_memory()
    assert not device.peak_memory()


@pytest.mark.emulated
@pytest.mark.parametrize(("is_counted", "free"), [(True, 70), (False, 100)])
def test_an_rmm_pool_counts_as_free_and_is_drawn_on(emulation, monkeypatch, is_counted, free):
    """RMM holds 99 of the card's 100 MB, and has given 30 of those to another library."""
    import cupy

    emulation.memory, asked = 100 * MB, []
    emulation.taken[None, 0] = 99 * MB
    resource = SimpleNamespace(pool_size=lambda: 99 * MB, get_upstream=object)
    if is_counted:
        counts = SimpleNamespace(current_bytes=30 * MB)
        resource = SimpleNamespace(allocation_counts=counts, get_upstream=lambda own=resource: own)
    allocators = SimpleNamespace(rmm_cupy_allocator=lambda size: asked.append(size))
    resources = SimpleNamespace(get_current_device_resource=lambda: resource)
    monkeypatch.setitem(sys.modules, "rmm.allocators.cupy", allocators)
    monkeypatch.setitem(sys.modules, "rmm.mr", resources)
    cupy.cuda.set_allocator(allocators.rmm_cupy_allocator)
    device = get_backend("cuda")
    assert device.memory() == (100 * MB, free * MB)
    with device.activate():
        cupy.empty(40 * MB, np.int8)
        cupy.empty(10 * MB, np.int8)
    assert asked == [40 * MB]


def test_the_real_cupys_allocators_are_told_apart():
    """That needs no driver."""
    code = """
import cupy
from gpuclust.backends.cuda.pools import current_pool
default, own = cupy.get_default_memory_pool(), cupy.cuda.MemoryPool(cupy.cuda.malloc_managed)
for allocator, pool in (default.malloc, default), (own.malloc, own), (abs, default), (None, None):
    cupy.cuda.set_allocator(allocator)
    assert current_pool() is pool
"""
    subprocess.run([sys.executable, "-c", code], check=True)
