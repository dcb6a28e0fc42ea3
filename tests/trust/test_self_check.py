"""A card gets a job only after its self-check, whose verdict is kept."""

import json
import sys
import warnings

import numpy as np
import pytest

import gpuclust
from gpuclust import BackendUnavailableError, metrics
from gpuclust.app.doctor import command
from gpuclust.backends import Job, get_backend, to_host
from gpuclust.backends.trust import self_check, verdicts
from gpuclust.backends.trust.self_check import Verdict, examine

X = np.random.default_rng(0).normal(size=(150, 3))
LABELS = np.arange(150) % 3
SAYS = """
import json, os, signal, time
def say(**step):
    print(json.dumps(step), flush=True)
say(trial="a tree", kernel="encode")
"""


@pytest.fixture
def examined(untrusted, monkeypatch):
    """Lists the self-checks, which give the verdicts in `outcomes` and otherwise pass."""

    class Examined(list):
        def __call__(self, device, job, n_rows=None):
            self.append((device, job))
            return self.outcomes.get(job, Verdict(None))

    found = Examined()
    found.outcomes = {}
    monkeypatch.setattr(self_check, "examine", found)
    return found


@pytest.fixture
def doctor(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        monkeypatch.setattr(sys, "argv", ["gpuclust-doctor", *arguments])
        command.main()
        return capsys.readouterr().out

    return run


def as_a_new_process():
    verdicts._known.clear()


def test_each_kind_of_job_is_checked_once_on_each_card(examined):
    for _ in range(2):
        for name in ("auto", "cuda", "cuda:1"):
            assert get_backend(name, job=Job.TREES | Job.EUCLIDEAN).name == "cuda"
        as_a_new_process()
    assert examined == [(card, job) for card in (0, 1) for job in (Job.TREES, Job.EUCLIDEAN)]


def test_small_input_waits_for_no_check(examined):
    gpuclust.linkage(X)
    assert examined == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cupy.__version__", "14.3.0"),
        ("cupy.cuda.nvrtc.getVersion", lambda: (13, 9)),
        ("cupy.cuda.runtime.driverGetVersion", lambda: 13090),
        ("cupy.emulation.broken", ["another card's name"]),
        ("pathlib.Path.read_bytes", lambda _: b"other source"),
    ],
)
def test_a_verdict_holds_only_for_what_was_checked(emulation, monkeypatch, name, value):
    from gpuclust.backends.cuda.identity import identity

    before = identity(0)
    assert identity(0) == before
    monkeypatch.setattr(name, value)
    assert identity(0) != before


@pytest.mark.parametrize(("is_lasting", "n_checks"), [(True, 1), (False, 2)])
def test_a_failure_is_kept_unless_the_check_could_not_run(examined, is_lasting, n_checks):
    examined.outcomes[Job.TREES] = Verdict("3 labels differ", is_lasting)
    for _ in range(2):
        with pytest.warns(UserWarning, match="using the CPU.* for trees: 3 labels differ"):
            assert get_backend("auto", job=Job.TREES).name == "numpy"
        with pytest.raises(BackendUnavailableError, match="for trees: 3 labels differ"):
            get_backend("cuda", job=Job.TREES)
        as_a_new_process()
    assert len(examined) == n_checks
    assert get_backend("auto", job=Job.EUCLIDEAN).name == "cuda"


def test_a_damaged_or_unwritable_verdict_costs_only_a_check(examined, tmp_path):
    get_backend("auto", job=Job.TREES)
    [file] = (tmp_path / "verdicts").iterdir()
    file.write_text("{")
    as_a_new_process()
    get_backend("auto", job=Job.TREES)
    assert json.loads(file.read_text()) == {"fault": None}
    file.unlink()
    file.mkdir()
    as_a_new_process()
    assert [get_backend("auto", job=Job.TREES).name for _ in range(2)] == ["cuda"] * 2
    assert len(examined) == 3


def fitted_tree(**options):
    return gpuclust.ExplainableClustering(3, effort=0, random_state=0, **options)


JOBS = {
    "tree": lambda X: fitted_tree().fit(X).labels_,
    "spacing": lambda X: fitted_tree(objective="spacing").fit(X).labels_,
    "reference": lambda X: fitted_tree().compute_reference(X),
    "predict": lambda X: fitted_tree(backend="numpy").fit(to_host(X)).predict(X),
    "score": lambda X: fitted_tree(backend="numpy").fit(to_host(X)).score(X),
    "price": lambda X: metrics.price(fitted_tree().fit(X).tree_, X, X[:3]),
    "rules": lambda X: gpuclust.explain_labels(X, LABELS, effort=0).fidelity,
    "linkage": lambda X: gpuclust.linkage(X, "average", "cosine"),
    "boxless": lambda X: gpuclust.linkage(X, "average", "canberra"),
    "nearest": lambda X: gpuclust.AgglomerativeClustering(3).fit(X).predict(X),
    "min size": lambda X: gpuclust.MinSizeSpacing(3, 5).fit(X).labels_,
    "criteria": lambda X: metrics.criteria(X, LABELS, "cityblock")["max_diam"],
    "silhouette": lambda X: metrics.silhouette(X, LABELS),
    "profile": lambda X: metrics.profile(X, gpuclust.linkage(X), 3).to_numpy(),
    "cophenetic": lambda X: metrics.cophenetic_correlation(gpuclust.linkage(X), X),
    "dasgupta": lambda X: metrics.dasgupta_cost(gpuclust.linkage(X), X, "rbf"),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_failed_card_launches_no_kernel_even_for_its_own_arrays(examined, untrusted, name):
    import cupy

    examined.outcomes |= dict.fromkeys(Job, Verdict("it miscounts"))
    with pytest.warns(UserWarning, match="it miscounts"):
        found = JOBS[name](cupy.asarray(X))
    assert untrusted.counts["launches"] == 0
    expected = JOBS[name](X)
    np.testing.assert_allclose(to_host(found), expected)
    is_by_row = np.shape(expected) == (len(X),)
    assert isinstance(found, cupy.ndarray) == is_by_row


@pytest.mark.engines
def test_the_command_falls_back_and_records_it(examined, run, result):
    examined.outcomes[Job.EUCLIDEAN] = Verdict("it miscounts")
    run("data=iris", "model=ward", "k=3", "explain.enabled=false", "backend=auto:1")
    assert result()["backend"] == "numpy"
    assert "it miscounts" in result()["warnings"][0]
    assert examined == [(1, Job.EUCLIDEAN)]


@pytest.mark.parametrize(
    ("program", "fault", "is_lasting"),
    [
        ("time.sleep(600)", "the kernel encode in a tree hung", True),
        ("say(kernel=None); os.abort()", "a tree crashed (Aborted)", True),
        (
            "raise SystemExit('why')",
            "the kernel encode in a tree crashed (exit status 1): why",
            True,
        ),
        ("os.kill(os.getpid(), signal.SIGKILL)", "the kernel encode in a tree crashed", False),
        ("print('noise'); say(verdict=['full', False])", "full", False),
    ],
)
def test_a_check_that_hangs_or_crashes(examinee, monkeypatch, program, fault, is_lasting):
    monkeypatch.setattr(self_check, "PATIENCE_SECONDS", 3)
    examinee(SAYS + program)
    verdict = examine(0, Job.TREES)
    assert verdict.fault.startswith(fault)
    assert verdict.is_lasting == is_lasting


def test_a_slow_card_is_no_hang(examinee, monkeypatch):
    monkeypatch.setattr(self_check, "PATIENCE_SECONDS", 3)
    examinee(SAYS + "time.sleep(2); say(); time.sleep(4); say(verdict=[None])")
    assert examine(0, Job.TREES) == Verdict(None)


@pytest.mark.emulated
def test_a_crash_is_laid_to_its_kernel(emulation, examinee):
    examinee(
        "import os, cupy; cupy.raw.RawKernel.__call__ = lambda *_: os.abort()\n"
        "from gpuclust.app.doctor.examinee import main; main()"
    )
    assert examine(0, Job.EUCLIDEAN).fault.startswith(
        "the kernel widest_features<float> in the spatial order of 300 x 7 float32 crashed"
    )


@pytest.mark.emulated
@pytest.mark.engines
def test_a_broken_kernel_sends_a_default_fit_to_the_cpu(untrusted, monkeypatch):
    monkeypatch.setenv("BROKEN_KERNELS", "scan_intervals")
    with pytest.warns(UserWarning, match="for trees: .*the imm tree for kmeans"):
        model = fitted_tree().fit(X)
    assert model.backend_ == "numpy"
    assert untrusted.counts["launches"] == 0


@pytest.mark.slow
def test_the_doctor_passes_a_working_card(cupy, doctor, monkeypatch, tmp_path):
    monkeypatch.setattr(verdicts, "cache_folders", lambda: [tmp_path])
    printed = doctor("cuda")
    assert printed.count(" ok\n") == len(list(tmp_path.iterdir())) == len(Job)
    assert "cuda:0 " in printed


def test_the_doctor_checks_anew_and_its_verdicts_stand(examined, doctor, capsys):
    examined.outcomes[Job.TREES] = Verdict("it miscounts")
    with pytest.raises(SystemExit, match="failed on trees;"):
        doctor()
    assert "FAILED: it miscounts" in capsys.readouterr().out
    as_a_new_process()
    with pytest.raises(BackendUnavailableError, match="it miscounts"):
        get_backend("cuda", job=Job.TREES)
    examined.outcomes.clear()
    doctor()
    as_a_new_process()
    with warnings.catch_warnings(action="error"):
        assert get_backend("auto", job=~Job.NONE).name == "cuda"
    assert len(examined) == 2 * len(Job)


def test_the_doctor_says_why_there_is_no_gpu(doctor, monkeypatch):
    assert "because GPUCLUST_BACKEND is numpy" in doctor()
    monkeypatch.delenv("GPUCLUST_BACKEND")
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "because the CUDA backend needs CuPy" in doctor()
    with pytest.raises(SystemExit, match="needs CuPy"):
        doctor("cuda")
