"""gpuclust-doctor."""

import sys

import pytest

from gpuclust.app.doctor import command
from gpuclust.app.doctor.probes import PROBES
from gpuclust.backends import get_backend
from gpuclust.backends.numpy import NumpyBackend


@pytest.fixture
def doctor(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        monkeypatch.setattr(sys, "argv", ["gpuclust-doctor", *arguments])
        command.main()
        return capsys.readouterr().out

    return run


def test_every_primitive_has_a_probe():
    members = vars(NumpyBackend).items()
    primitives = {name for name, value in members if isinstance(value, staticmethod)}
    assert set(PROBES) == primitives - {"peak_memory", "reset_peak_memory", "list_length"}


@pytest.mark.slow
def test_a_working_gpu(cupy, doctor):
    printed = doctor("cuda", "--rows", "301")
    assert printed.count(" ok\n") == len(PROBES)
    assert "cuda:0 " in printed


@pytest.mark.emulated
def test_a_card_that_miscounts_or_crashes(emulation, doctor, monkeypatch):
    device = get_backend("cuda")
    route = device.route
    monkeypatch.setattr(device, "route", lambda X, tree: route(X + 0.125, tree))
    monkeypatch.setattr(device, "cut_gaps", lambda *_: 1 / 0)
    monkeypatch.setattr(
        command, "PROBES", {name: PROBES[name] for name in ("route", "pack", "cut_gaps")}
    )
    with pytest.raises(SystemExit, match="with route, cut_gaps;"):
        doctor("cuda")


def test_it_says_why_there_is_no_gpu(doctor, monkeypatch):
    assert "because GPUCLUST_BACKEND is numpy" in doctor()
    monkeypatch.delenv("GPUCLUST_BACKEND")
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "because the CUDA backend needs CuPy" in doctor()
    with pytest.raises(SystemExit, match="needs CuPy"):
        doctor("cuda")
