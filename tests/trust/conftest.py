from functools import cache

import pytest

from gpuclust.backends.trust import verdicts


@pytest.fixture
def untrusted(emulation, monkeypatch, tmp_path):
    """An emulated card that `auto` sees, and that has no verdict yet."""
    monkeypatch.delenv("GPUCLUST_BACKEND")
    monkeypatch.setattr(verdicts, "is_required", True)
    monkeypatch.setattr(verdicts, "_known", {})
    monkeypatch.setattr(verdicts, "cache_folders", lambda: [tmp_path / "verdicts"])
    return emulation


@pytest.fixture
def plant(emulation, monkeypatch):
    """Change the kernels' source in this process."""
    from gpuclust.backends.cuda import launcher, sources

    def planted(old, new, source=sources.source):
        assert any(old in source(kernel.file) for kernel in sources.kernels().values())
        monkeypatch.setattr(sources, "source", lambda file: source(file).replace(old, new))
        monkeypatch.setattr(launcher, "_function", cache(launcher._function.__wrapped__))

    return planted


@pytest.fixture
def examinee(monkeypatch, tmp_path):
    """Have the self-check run this program in the place of its own."""

    def use(program):
        (tmp_path / "other_examinee.py").write_text(program)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr("gpuclust.backends.trust.self_check.PROGRAM", "other_examinee")

    return use
