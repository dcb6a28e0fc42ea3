"""The emulator and the launcher catch the mistakes that a GPU would let pass or make at random."""

import re

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage as scipy_linkage

import gpuclust
from gpuclust.backends import get_backend
from gpuclust.backends.cuda.sources import source
from gpuclust.backends.layout import Norm
from tests.backends import test_centers, test_cuts, test_tiles

pytestmark = pytest.mark.emulated


def run_kernel(body, *arguments):
    import cupy

    code = source("common.cuh") + f"__global__ void probe(float* out, int n) {{ {body} }}"
    module = cupy.RawModule(code=code, name_expressions=["probe"])
    module.get_function("probe")((1,), (128,), arguments)


BARRIERS = {
    "center_distances.cu": lambda *given: test_centers.test_center_distances(
        *given, Norm.SQUARES, 203, 37, 71
    ),
    "column_keys.cu": test_cuts.assert_sorts,
    "pack.cu": test_tiles.test_pack,
    "cluster_medians.cu": test_centers.test_cluster_medians_are_those_of_repeated_rows,
}


@pytest.mark.parametrize(
    ("file", "barrier"),
    [(file, nth) for file in BARRIERS for nth in range(source(file).count("__syncthreads();"))],
)
def test_removing_a_barrier_fails_a_test(emulation, monkeypatch, file, barrier):
    from gpuclust.backends.cuda import launcher, sources

    device, text = get_backend("cuda"), source(file)
    start, end = [found.span() for found in re.finditer(r"__syncthreads\(\);", text)][barrier]
    broken = text[:start] + text[end:]
    monkeypatch.setattr(sources, "source", lambda name: broken if name == file else source(name))
    monkeypatch.setattr(launcher, "_function", launcher._function.__wrapped__)
    with pytest.raises((AssertionError, RuntimeError)) as failure:
        for emulation.reverse in (False, True):
            BARRIERS[file](device, np.float64, np.random.default_rng(0))
    assert "does not compile" not in str(failure.value)


def test_the_launcher_refuses_wrong_arguments(emulation):
    device = get_backend("cuda")
    X, rows = device.asarray(np.ones((64, 4))), device.asarray(np.arange(64), np.int32)
    origin = device.asarray(np.zeros(4))
    with pytest.raises(TypeError, match="rows must hold int, not int64"):
        device.pack(X, rows.astype(np.int64), origin, np.float32)
    with pytest.raises(TypeError, match="origin must hold double, not float32"):
        device.pack(X, rows, origin.astype(np.float32), np.float32)
    for points in (X[:, ::2], np.ones((64, 4))):
        with pytest.raises(TypeError, match="C-contiguous device array"):
            device.pack(points, rows, origin, np.float32)


@pytest.mark.parametrize(
    ("body", "dtype", "count", "message"),
    [
        ("", np.float64, np.int32(1), "was passed"),
        ("", np.float32, 1, "was passed"),
        ("out[n] = 1;", np.float32, np.int32(128), "outside a buffer"),
        ("if (threadIdx.x < n) __syncthreads();", np.float32, np.int32(32), "missed a barrier"),
        ("if (threadIdx.x < n) running_sum(1);", np.float32, np.int32(5), "missed a warp"),
    ],
)
def test_faulty_launches_are_reported(emulation, body, dtype, count, message):
    import cupy

    with pytest.raises((TypeError, RuntimeError), match=message):
        run_kernel(body, cupy.zeros(128, dtype), count)


def test_device_arrays_are_strict(emulation):
    import cupy

    array = cupy.empty(3)
    assert np.isnan(cupy.asnumpy(array)).all()
    for mistake in (np.asarray, list, lambda _: array + np.ones(3), lambda _: np.ones(3) + array):
        with pytest.raises(TypeError):
            mistake(array)
    with cupy.cuda.Device(1), pytest.raises(ValueError, match="device 0"):
        array + 1


@pytest.mark.parametrize("method", ["single", "ward", "average"])
def test_no_launch_or_transfer_per_merge(emulation, random, method):
    X = random.normal(size=(4000, 3))
    Z = gpuclust.linkage(X, method, backend="cuda")
    np.testing.assert_allclose(Z, scipy_linkage(X, method), rtol=1e-9)
    assert emulation.counts["launches"] + emulation.counts["downloads"] < len(X) / 10


def test_a_level_of_the_tree_costs_the_same_launches_for_any_number_of_nodes(emulation, random):
    corners = np.array(np.unravel_index(np.arange(64), (2,) * 6), float).T
    counts = {}
    for depth in (2, 4, 6):
        centers = corners[: 2**depth]
        emulation.counts.clear()
        model = gpuclust.ExplainableClustering(method="imm", centers=centers, backend="cuda")
        assert model.fit(np.repeat(centers, 3, axis=0)).tree_.depth == depth
        counts[depth] = emulation.counts["launches"]
    assert counts[6] - counts[4] <= counts[4] - counts[2] <= 16
