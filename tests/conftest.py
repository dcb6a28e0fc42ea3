"""The backends that tests run on: NumPy in both its forms, and CUDA on the emulator or a GPU."""

import gc
import json
import sys
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gpuclust import BackendUnavailableError
from gpuclust.backends import get_backend, sizes, threads
from gpuclust.backends.jit import second_core
from gpuclust.backends.trust import faults, verdicts
from tests.emulator.switch import emulated_cuda

KERNEL_TESTS = Path(__file__).with_name("backends")
_CUDA = [
    pytest.param("emulated", marks=pytest.mark.emulated),
    pytest.param("reversed", marks=[pytest.mark.emulated, pytest.mark.slow]),
    pytest.param("gpu", marks=pytest.mark.gpu),
]


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, not skip, without a GPU")
    parser.addoption("--thorough", action="store_true", help="also run what is too slow for CI")
    parser.addoption("--no-pool", action="store_true", help="let a sanitizer see each array's ends")


def pytest_collection_modifyitems(config, items):
    """The emulator finds faults in kernels, so their own tests get most of its time.

    The other tests run on it only among the slow ones, and in reverse order only if --thorough.
    """

    def is_kernel_test(item):
        return item.path.is_relative_to(KERNEL_TESTS)

    def is_spared(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        kind = params.get("backend", params.get("fast_backend"))
        if kind == "small":
            # Small input's scans have no tables to cramp, so that case would repeat the roomy one.
            return item.get_closest_marker("engines") is not None or params.get("room") == "cramped"
        return kind == "reversed" and not is_kernel_test(item) and not config.getoption("thorough")

    for item in items:
        if item.get_closest_marker("emulated") and not is_kernel_test(item):
            item.add_marker("slow")
    config.hook.pytest_deselected(items=list(filter(is_spared, items)))
    items[:] = [item for item in items if not is_spared(item)]


def pytest_collection_finish():
    """Otherwise every full garbage collection would walk all the tests and the libraries."""
    gc.freeze()


def pytest_sessionstart(session):
    if session.config.getoption("no_pool"):
        import cupy

        cupy.cuda.set_allocator(None)


@cache
def _why_no_gpu():
    try:
        get_backend("cuda")
    except BackendUnavailableError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and _why_no_gpu():
        (pytest.fail if item.config.getoption("require_gpu") else pytest.skip)(_why_no_gpu())


@contextmanager
def _running_on(kind):
    is_emulated = kind in ("emulated", "reversed")
    with (
        emulated_cuda(reverse=kind == "reversed") if is_emulated else nullcontext(),
        pytest.MonkeyPatch.context() as patch,
    ):
        if kind == "numpy":
            patch.setattr(sizes, "SMALL_ROWS", 0)
        yield "numpy" if kind in ("numpy", "small") else "cuda"


@pytest.fixture(autouse=True)
def _engines_when_marked(request, monkeypatch):
    """This patch is undone last, so no other that a test makes of this limit can outlive it."""
    is_marked = request.node.get_closest_marker("engines")
    monkeypatch.setattr(sizes, "SMALL_ROWS", 0 if is_marked else sizes.SMALL_ROWS)


@pytest.fixture(params=["small", "numpy"])
def host_path(request):
    """Small input as users' goes, and then through the compiled loops that large input takes."""
    with _running_on(request.param):
        yield request.param


@pytest.fixture(params=["small", "numpy", *_CUDA])
def backend(request):
    """Each backend's name. Only with "small" does small input go its own way."""
    with _running_on(request.param) as name:
        yield name


@pytest.fixture(params=["small", "numpy", _CUDA[2]])
def fast_backend(request):
    """For inputs that would take the emulator minutes."""
    with _running_on(request.param) as name:
        yield name


@pytest.fixture(params=_CUDA[::2])
def cupy(request):
    with _running_on(request.param):
        import cupy

        yield cupy


@pytest.fixture
def emulation():
    with emulated_cuda() as switches:
        yield switches


@pytest.fixture
def device(backend):
    """Each backend itself, active."""
    chosen = get_backend(backend, n_rows=1)
    with chosen.activate():
        yield chosen


@pytest.fixture
def use_threads(monkeypatch):
    """Share even a little work among this many threads, on a machine with any number of cores."""

    def use(count):
        # Several modules import these by value, so a patch of `threads` alone would miss them.
        modules = [each for name, each in sys.modules.items() if name.startswith("gpuclust.")]
        for name, value in {"thread_count": lambda: count, "TASK_WORK": 1000}.items():
            original = getattr(threads, name)
            for module in modules:
                if vars(module).get(name) is original:
                    monkeypatch.setattr(module, name, value)

    return use


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def random():
    return np.random.default_rng(20)


@pytest.fixture(autouse=True)
def _other_cores_run_other_tests(monkeypatch):
    monkeypatch.setattr(second_core, "is_worthwhile", lambda: False)


@pytest.fixture(autouse=True)
def _gpus_start_trusted(monkeypatch):
    """A test of a kernel must reach it, whatever a self-check or an earlier test would find."""
    monkeypatch.setattr(verdicts, "is_required", False)
    monkeypatch.setattr(faults, "first_fault", None)


@pytest.fixture(autouse=True)
def _auto_means_numpy(monkeypatch):
    monkeypatch.setenv("GPUCLUST_BACKEND", "numpy")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, with its folder `out`. It writes no page unless told to, since that is slow."""
    pytest.importorskip("hydra", reason="GPU machines run their tests from a bare checkout")
    from gpuclust.app.main import main

    monkeypatch.chdir(tmp_path)

    def command(*arguments, page=False, out="out"):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        folders = f"hydra.run.dir={out}", f"hydra.sweep.dir={out}"
        monkeypatch.setattr(
            sys, "argv", ["gpuclust", *arguments, f"report.enabled={page}", *folders]
        )
        main()
        return capsys.readouterr().out

    return command


@pytest.fixture
def worked(run, monkeypatch):
    """Runs a sweep's jobs in this process, which is quicker, and lists the folders of those run."""
    from gpuclust.app.sweeps import supervisor, worker

    folders = []

    def work(request, _):
        folders.append(Path(request["folder"]).name)
        worker.work(request)

    monkeypatch.setattr(supervisor, "_run_worker", work)
    return folders


@pytest.fixture
def result():
    return lambda folder="out": json.loads(Path(folder, "result.json").read_text())
