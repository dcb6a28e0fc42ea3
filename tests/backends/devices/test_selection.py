"""Choosing a backend, and arrays that are already on a device."""

import logging
import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import gpuclust
from gpuclust import BackendUnavailableError
from gpuclust.backends import get_backend

ESTIMATORS = [
    lambda **options: gpuclust.ExplainableClustering(3, random_state=0, **options),
    lambda **options: gpuclust.AgglomerativeClustering(3, **options),
]


@pytest.fixture
def broken_gpu(emulation, monkeypatch):
    from gpuclust.backends.cuda import backend

    def fail(*_):
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(backend, "open_device", fail)
    monkeypatch.delenv("GPUCLUST_BACKEND")


def test_import_loads_no_optional_library():
    code = "import sys, gpuclust; print({'hydra', 'matplotlib', 'cupy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_auto_takes_a_working_gpu_unless_the_environment_says_otherwise(emulation, monkeypatch):
    assert (get_backend("auto").name, get_backend("cuda").name) == ("numpy", "cuda")
    monkeypatch.delenv("GPUCLUST_BACKEND")
    assert get_backend("auto").name == "cuda"


@pytest.mark.filterwarnings("error")
def test_auto_falls_back_and_logs_why(broken_gpu, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with caplog.at_level(logging.INFO, "gpuclust"):
        assert get_backend("auto").name == "numpy"
    assert "cudaErrorInsufficientDriver" in caplog.text


def test_auto_warns_of_a_gpu_that_it_cannot_use(broken_gpu, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    exists = Path.exists
    monkeypatch.setattr(Path, "exists", lambda path: path == Path("/dev/dxg") or exists(path))
    with pytest.warns(UserWarning, match="although there is a GPU"):
        assert get_backend("auto").name == "numpy"


def test_cuda_never_falls_back(broken_gpu):
    with pytest.raises(BackendUnavailableError, match="NVIDIA driver"):
        gpuclust.linkage(np.eye(3), backend="cuda")
    with patch.dict(sys.modules, cupy=None), pytest.raises(RuntimeError, match="needs CuPy"):
        gpuclust.linkage(np.eye(3), backend="cuda")


def test_an_old_cupy_is_refused_by_its_version(emulation, monkeypatch):
    monkeypatch.setattr("cupy.__version__", "13.6.0")
    with pytest.raises(BackendUnavailableError, match=r"CuPy 14\.2 or later, and this is 13\.6"):
        get_backend("cuda")


def test_auto_may_name_its_device(emulation):
    assert get_backend("auto:1").device == "CUDA emulator (device 1)"
    assert get_backend("auto:1", n_rows=10).name == get_backend("auto:7").name == "numpy"


def test_unknown_names(emulation, monkeypatch):
    with pytest.raises(BackendUnavailableError, match="no device 7"):
        get_backend("cuda:7")
    with pytest.raises(ValueError, match="backend must be"):
        get_backend("gpu")
    monkeypatch.setenv("GPUCLUST_BACKEND", "gpu")
    with pytest.raises(ValueError, match="GPUCLUST_BACKEND must be"):
        get_backend("auto")


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("name", ["cuda", "numpy"])
def test_device_arrays_in_give_device_arrays_out(cupy, random, make, name):
    X = random.normal(size=(150, 3))
    expected, on_device = make().fit(X).labels_, cupy.asarray(X)
    model = make(backend=name).fit(on_device)
    assert isinstance(model.labels_, cupy.ndarray)
    assert model.backend_ == name
    np.testing.assert_array_equal(cupy.asnumpy(model.labels_), expected)
    np.testing.assert_array_equal(cupy.asnumpy(on_device), X)
    assert isinstance(make(backend=name).fit(X).labels_, np.ndarray)
    stored = pickle.dumps(model)
    assert b"cupy" not in stored
    np.testing.assert_array_equal(pickle.loads(stored).labels_, expected)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_second_device(emulation, random, make):
    import cupy

    X = random.normal(size=(150, 3))
    expected = make().fit(X).labels_
    np.testing.assert_array_equal(make(backend="cuda:1").fit(X).labels_, expected)
    with cupy.cuda.Device(1):
        on_second = cupy.asarray(X)
    assert make(backend="cuda").fit(on_second).labels_.device.id == 1
    assert cupy.cuda.Device().id == 0
