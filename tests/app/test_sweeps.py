"""Sweeps: failures, resuming, launchers and the scaling experiment."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError

from gpuclust import ExplainableClustering, data
from tests.emulator.switch import STAND_IN

pytestmark = pytest.mark.slow
FILE = "data=file", "data.path=points.csv"


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}


def status(folder):
    return json.loads(Path(folder, "status.json").read_text())


def save_points(seed):
    np.savetxt("points.csv", data.blobs(60, 2, seed=seed), delimiter=",")


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_a_sweep_ends_with_its_table(run, worked, result):
    printed = run("-m", "data=blobs", "data.n=1e2,2e2", "model=imm,ward", "k=4")
    results = [result(f"out/{job}") for job in range(4)]
    assert [each["figures"]["n_rows"] for each in results] == [100, 100, 200, 200]
    assert ["price" in each["figures"] for each in results] == [True, False] * 2
    assert "4 jobs: 4 finished" in printed


def test_a_failure_leaves_its_reason_and_the_others_go_on(run, worked, result, monkeypatch):
    fit = ExplainableClustering.fit

    def faulty(model, X):
        if model.n_clusters in (4, 5):
            raise MemoryError if model.n_clusters == 4 else KeyError("a fault")
        return fit(model, X)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="150 rows"):
        patch.setattr(ExplainableClustering, "fit", faulty)
        run("-m", "data=iris", "k=999,4,5,3")
    table = pd.read_csv("out/results.csv")
    assert list(table["status"]) == ["failed"] * 3 + ["finished"]
    assert list(table["error"][1:3]) == ["out of memory.", "KeyError: 'a fault'"]
    assert "in faulty" in status("out/2")["traceback"]

    run("-m", "data=iris", "k=2,4,5,3")
    assert worked[4:] == ["0", "1", "2"]
    assert set(pd.read_csv("out/results.csv")["status"]) == {"finished"}


def test_later_batches_go_on_after_a_failure(run, worked):
    with pytest.raises(SystemExit, match=r"job 0 failed.*150 rows"):
        run("-m", "data=iris", "k=999,2,3", "hydra.sweeper.max_batch_size=1")
    assert list(pd.read_csv("out/results.csv")["status"]) == ["failed", "finished", "finished"]


def test_a_sweep_says_that_joblib_lost_a_process(run, worked, monkeypatch):
    def in_this_process(_, calls):
        ((job, arguments, options),) = calls
        if "k=2" in repr(arguments[1]):
            raise TerminatedWorkerError
        return [job(*arguments, **options)]

    monkeypatch.setattr(joblib.Parallel, "__call__", in_this_process)
    with pytest.raises(SystemExit, match="run the sweep again"):
        run("-m", "data=iris", "k=3,2", "hydra/launcher=local", "hydra.sweeper.max_batch_size=1")
    assert list(pd.read_csv("out/results.csv")["k"]) == [3]


def test_jobs_find_a_checkout_that_is_not_installed(run, tmp_path, monkeypatch):
    from gpuclust.app.sweeps import supervisor

    def look_for_gpuclust(*_):
        code = "import importlib.util; print(importlib.util.find_spec('gpuclust').origin)"
        return subprocess.check_output([sys.executable, "-S", "-c", code], text=True).strip()

    checkout = Path(__file__).parents[2]
    monkeypatch.chdir(checkout)
    monkeypatch.syspath_prepend(checkout)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(supervisor, "_run_worker", look_for_gpuclust)
    with pytest.raises(SystemExit):
        run("-m", "data=iris", out=tmp_path / "out")
    assert status(tmp_path / "out/0")["error"] == str(checkout / "gpuclust/__init__.py")


def test_paths_start_where_the_command_was_typed(run, worked, result):
    save_points(0)
    Path("sets").mkdir()
    pd.DataFrame(data.blobs(40, 2)).add_prefix("c").to_csv("sets/iris.csv.gz", index=False)
    moving = "hydra.job.chdir=true"
    run(*FILE, "k=3", moving, out="fitted")
    run(*FILE, "tree=fitted", moving, out="applied")
    assert Path("applied/labels.csv").read_text() == Path("fitted/labels.csv").read_text()
    run("data=iris", "data.dir=sets", moving, out="stored")
    assert result("stored")["figures"]["n_rows"] == 40

    run("-m", *FILE, "k=2,3", moving)
    assert list(Path().rglob(".shared")) == [Path("out/.shared")]
    assert result("out/1")["fingerprint"] == result("fitted")["fingerprint"]
    run("-m", *FILE, "k=3,2")
    assert worked == ["0", "1"]


def test_a_wider_grid_runs_only_its_new_jobs(run, worked, result):
    run("-m", "data=iris", "k=3,4")
    before = stamps("out/0") | stamps("out/1")
    run("-m", "data=iris", "k=2,4.0,3,5", "time_limit=99")
    assert stamps("out/0") | stamps("out/1") == before
    assert [result(f"out/{name}")["config"]["k"] for name in worked] == [3, 4, 2, 5]
    assert sorted(pd.read_csv("out/results.csv")["k"]) == [2, 3, 4, 5]
    assert not Path("out/2").exists()
    run("-m", "data=iris", "k=5,2")
    assert len(worked) == 4


def test_a_changed_file_is_a_new_run_beside_the_old(run, worked, result):
    save_points(0)
    stamp = Path("points.csv").stat()
    run("-m", *FILE, "k=3")
    before = stamps("out/0")
    save_points(1)
    os.utime("points.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    printed = run("-m", *FILE, "k=3")
    expected = ExplainableClustering(3, method="imm", random_state=0).fit(data.blobs(60, 2, seed=1))
    assert result(f"out/{worked[1]}")["figures"]["cost"] == expected.cost_
    assert stamps("out/0") == before
    assert all(result(f"out/{name}")["input"] in printed for name in worked)  # in rows apart
    save_points(0)
    run("-m", *FILE, "k=3")
    assert len(worked) == 2


def test_methods_share_their_reference_centres(run, worked, result, monkeypatch):
    compute, seeds = ExplainableClustering.compute_reference, []
    monkeypatch.setattr(
        ExplainableClustering,
        "compute_reference",
        lambda model, X: seeds.append(model.random_state) or compute(model, X),
    )
    run("-m", "model=imm,random", "seed=1,2")
    assert seeds == [1, 2]
    alone = ExplainableClustering(10, method="random", random_state=2).fit(data.digits())
    assert result("out/3")["figures"]["price"] == alone.price_
    assert result("out/3")["timings"]["reference"] == result("out/1")["timings"]["reference"]


def test_the_scaling_experiment(run, worked, backend):
    sizes, keys = [150, 300, 900], ("data.d=3", "k=3", f"backend={backend}")
    run("+experiment=scaling", "data.n=150,300,900", "model=imm,single", *keys)
    table, growth = pd.read_csv("out/results.csv"), pd.read_csv("out/growth.csv")
    for method, exponent in zip(growth["method"], growth["exponent"], strict=True):
        seconds = table["fit_seconds"][table["method"] == method]
        assert exponent == pytest.approx(np.polyfit(np.log(sizes), np.log(seconds), 1)[0])
    assert list(growth["method"]) == ["imm", "single"]
    assert (table["peak_host_mb"] > 10).all()
    assert ("peak_device_mb" in table) == (backend == "cuda")


def test_generated_data_never_passes_through_the_host(emulation):
    X = data.blobs(5000, 4, centers=1, backend="cuda")
    assert emulation.counts["uploaded bytes"] < 100
    np.testing.assert_allclose(X.host.mean(axis=0), data.blobs(5000, 4, 1).mean(axis=0), atol=0.1)


def test_timings_leave_out_compiling(monkeypatch):
    from numba.core.event import trigger_event

    from gpuclust.app import meter
    from gpuclust.backends import get_backend
    from gpuclust.backends.jit import KERNEL_EVENT

    now, backend = [0], get_backend("numpy")

    def spend(seconds):
        now[0] += seconds

    monkeypatch.setattr(meter, "perf_counter", lambda: now[0])
    monkeypatch.setattr(backend, "synchronize", lambda: spend(1000))
    with (watch := meter.Meter(backend)).timing("fit"):
        spend(1)
        with trigger_event("numba:compiler_lock"), trigger_event("numba:compiler_lock"):
            spend(20)
        with trigger_event(KERNEL_EVENT):
            spend(300)
    assert watch.seconds == {"fit": 1001, "compile": 320}


def test_after_kill_9_only_what_is_missing_runs(run, worked):
    # The second and the third job would take hours.
    keys = "-m", "data=iris", "model=imm", "report.enabled=false", "hydra.sweep.dir=out"
    slow = "+experiment=explainable_table", "experiment.methods=[imm]", "experiment.seeds=1,1e8,2e8"
    command = [sys.executable, "-m", "gpuclust", *keys, *slow]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sweep:

        def worker_of(job):
            children = Path(f"/proc/{sweep.pid}/task/{sweep.pid}/children")
            return Path(f"out/{job}/job.log").exists() and children.read_text().split()

        try:
            os.kill(
                int(wait_for(lambda: worker_of(1))[0]), signal.SIGKILL
            )  # as the OOM killer does
            last = Path("/proc", wait_for(lambda: worker_of(2))[0], "cmdline")
        finally:
            sweep.kill()
    wait_for(lambda: not (last.exists() and last.read_bytes()))
    assert "memory" in status("out/1")["error"]
    assert status("out/2")["status"] == "unfinished"
    before = stamps("out/0")
    run(*keys[:3], *slow[:2], "experiment.seeds=1,2,3")
    assert (worked, stamps("out/0")) == (["1", "2"], before)


def test_no_job_outlives_a_killed_local_launcher(run):
    from gpuclust.app.sweeps.locks import locked

    keys = (
        "-m",
        "data=iris",
        "hydra/launcher=local",
        "hydra.launcher.n_jobs=2",
        "hydra.sweep.dir=out",
    )
    slow = "+experiment=explainable_table", "experiment.seeds=1e8"
    with subprocess.Popen([sys.executable, "-m", "gpuclust", *keys, *slow]) as sweep:
        try:
            wait_for(Path("out/0/job.log").exists)
        finally:
            sweep.kill()

    def is_free():
        with locked(Path("out"), status("out/0")["fingerprint"], wait=False) as is_had:
            return is_had

    assert wait_for(is_free)


def test_a_time_limit(run):
    with pytest.raises(SystemExit, match=r"time_limit of 0\.01 s"):
        run("-m", "data=iris", "time_limit=0.01")
    assert status("out/0")["status"] == "failed"


@pytest.fixture
def stray_module(run):
    """A user's script with the name of a module that every process of a sweep imports."""
    Path("select.py").write_text("open('it ran', 'w').close()")
    yield
    assert not Path("it ran").exists()


def test_the_local_launcher_shares_out_the_cores(run, result, stray_module):
    run("-m", "data=iris", "k=2,3", "hydra/launcher=local")
    for job in (0, 1):
        threads = int(result(f"out/{job}")["device"].split()[1])
        assert threads <= max(os.cpu_count() // 2, 1)


@pytest.mark.emulated
def test_the_local_launcher_gives_each_job_a_gpu(run, result):
    keys = "-m", "data=iris", "k=2,3", "hydra/launcher=local", "backend=cuda"
    command = [
        sys.executable,
        "-m",
        "gpuclust",
        *keys,
        "report.enabled=false",
        "hydra.sweep.dir=out",
    ]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": STAND_IN}, check=True)
    devices = {result(f"out/{job}")["device"] for job in (0, 1)}
    assert devices == {"CUDA emulator (device 0)", "CUDA emulator (device 1)"}


def test_submitit_tasks_that_are_killed_fail_or_are_preempted(run, stray_module, monkeypatch):
    submitit, psutil = pytest.importorskip("submitit"), pytest.importorskip("psutil")
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)

    def worker_of(job):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if f'{Path.cwd()}/out/{job}"' in "".join(process.cmdline()):
                    return process

    def kill():
        wait_for(lambda: worker_of(0)).parent().kill()

    def preempt():
        worker = wait_for(lambda: worker_of(2))
        task = worker.parent()
        task.terminate()
        worker.terminate()
        wait_for(lambda: "still running" not in status("out/2")["error"])
        left = status("out/2")["status"]
        task.send_signal(signal.SIGUSR2)  # on which submitit requeues it
        return left

    with ThreadPoolExecutor() as pool:
        killed, preempted = pool.submit(kill), pool.submit(preempt)
        with pytest.raises(SystemExit, match="a task ended early"):
            run("-m", "data=iris", "k=2,999,3", "hydra/launcher=submitit_local")
    killed.result()
    assert preempted.result() == "unfinished"
    table = pd.read_csv("out/results.csv")
    assert list(table["status"]) == ["unfinished", "failed", "finished"]
    assert "150 rows" in table["error"][1]
    assert table["n_clusters"][2] == 3


def test_the_slurm_launcher_asks_for_a_gpu(run):
    pytest.importorskip("submitit")
    printed = run("--cfg=hydra", "--package=hydra.launcher", "hydra/launcher=slurm")
    assert "SlurmLauncher" in printed
    assert "gpus_per_node: 1" in printed
