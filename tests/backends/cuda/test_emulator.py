"""The emulator and the launcher catch the mistakes that a GPU would let pass or make at random."""

import re

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage as scipy_linkage

import gpuclust
from gpuclust.backends import get_backend
from gpuclust.backends.cuda.sources import source
from gpuclust.backends.layout import Norm, SplitCriterion
from tests.backends import test_center_distances, test_count_values
from tests.backends.linkage import test_pack
from tests.backends.trees import test_best_split, test_cluster_medians, test_columns, test_cut_costs

pytestmark = [pytest.mark.emulated, pytest.mark.slow]


def run_kernel(body, *arguments):
    import cupy

    code = source("common.cuh") + f"__global__ void probe(float* out, int n) {{ {body} }}"
    module = cupy.RawModule(code=code, name_expressions=["probe"])
    module.get_function("probe")((1,), (128,), arguments)


def assert_medians_of_many_features(device, dtype, random):
    X, labels = random.normal(size=(101, 40)).astype(dtype), device.xp.zeros(101, np.int32)
    found = device.cluster_medians(device.asarray(X), labels, device.equal_weights(1, 101), 1)
    np.testing.assert_array_equal(device.to_host(found)[0], np.median(X, axis=0))


BARRIERS = {
    "center_distances.cu": lambda *given: test_center_distances.test_center_distances(
        *given, Norm.SQUARES, 203, 37, 71
    ),
    "cluster_medians_keys.cu": assert_medians_of_many_features,
    "columns.cu": lambda _, dtype, random: test_columns.assert_encodes(dtype, random, k=7),
    "cut_costs.cu": lambda device, _, random: test_cut_costs.test_cheapest_cuts_in_every_segment(
        device, "roomy", random, 0, 1, 300
    ),
    "best_split.cu": lambda *given: test_best_split.test_best_split(
        *given, SplitCriterion.LEFT_SUM, 2101, 1, 900, (1, 1)
    ),
    "count_values.cu": lambda device, _, random: test_count_values.test_count_values(
        device, random, 20_001, 700
    ),
    "pack.cu": test_pack.test_pack,
    "cluster_medians.cu": test_cluster_medians.test_cluster_medians_are_those_of_repeated_rows,
}


def own_barriers(file):
    """Those of bin_sums.cuh come first in a source, and only best_split.cu here calls them."""
    n_unused = 2 if file in ("columns.cu", "cut_costs.cu") else 0
    return range(n_unused, source(file).count("__syncthreads();"))


@pytest.mark.parametrize(
    ("file", "barrier"), [(file, nth) for file in BARRIERS for nth in own_barriers(file)]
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
    with get_backend("cuda:1").activate(), pytest.raises(TypeError, match="on device 0"):
        device.pack(X, rows, origin, np.float32)


@pytest.mark.parametrize(
    ("body", "dtype", "count", "message"),
    [
        ("", np.float64, np.int32(1), "was passed"),
        ("", np.float32, 1, "was passed"),
        ("out[n] = 1;", np.float32, np.int32(128), "outside a buffer"),
        ("if (threadIdx.x < n) __syncthreads();", np.float32, np.int32(32), "missed a barrier"),
        ("if (threadIdx.x < n) running_sum(1);", np.float32, np.int32(5), "missed a warp"),
        ("out[0] = n * n;", np.float32, np.int32(2**16), "undefined behaviour"),
        ("out[0] = int(n * 1e30f);", np.float32, np.int32(1), "undefined behaviour"),
        ("__shared__ int a[9][9]; out[0] = a[0][n];", np.float32, np.int32(9), "undefined beh"),
        ("out[0] = *(double*)(out + n);", np.float32, np.int32(1), "undefined behaviour"),
        ("while (out[0] < n) __nanosleep(9);", np.float32, np.int32(1), "waits for one"),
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
    with pytest.raises(ValueError, match="repeated index"):
        array[cupy.zeros(3, int)] = cupy.arange(3)
    with pytest.raises(MemoryError):
        cupy.empty(emulation.memory)
    with cupy.cuda.Device(1), pytest.raises(ValueError, match="device 0"):
        array + 1


@pytest.mark.parametrize("reverse", [False, True])
def test_a_read_just_outside_a_buffer_is_caught(emulation, reverse):
    import cupy

    emulation.reverse = reverse
    with pytest.raises(RuntimeError, match="outside a buffer"):
        run_kernel("out[0] = out[n];", cupy.zeros(3, np.float32), np.int32(-1 if reverse else 3))


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_merging_centres_in_blocks_that_overlap_in_time(emulation, random):
    emulation.processes, X = 3, random.normal(size=(520, 3))
    Z = gpuclust.linkage(X, "centroid", backend="cuda")
    np.testing.assert_allclose(Z, scipy_linkage(X, "centroid"), rtol=1e-9)
