import shutil

import pytest


@pytest.fixture
def users_folder(release, tmp_path, monkeypatch):
    """Work in a copy of the release's folder, as its user would after an upgrade."""
    pytest.importorskip("hydra", reason="GPU machines run their tests from a bare checkout")
    folder = shutil.copytree(release, tmp_path / "copy")
    monkeypatch.chdir(folder)
    return folder
