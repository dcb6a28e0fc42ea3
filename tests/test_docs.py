"""The manual's examples run, its links lead somewhere, and it names the whole API."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from gpuclust import data

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")))}
# What cuts the published tables from minutes to seconds.
SHORTER = {
    "+experiment=explainable_table": ["data=iris", "experiment.seeds=1"],
    "+experiment=linkage_table": ["data=iris", "experiment.metrics=[euclidean]"],
}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(), re.S | re.M)


def copy_penguins():
    for name in ("penguins.csv", "next-month.csv"):
        shutil.copy(ROOT / "docs" / "penguins.csv", name)


def commands(name):
    lines = "".join(blocks(name, "sh")).splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("gpuclust")]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples(name, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    copy_penguins()
    exec(compile("\n".join(blocks(name, "python")), name, "exec"), {})


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PAGES if commands(name)])
def test_commands(name, worked, monkeypatch, capsys):
    flowers = data.iris().assign(name=np.arange(150), species=np.arange(150) // 50)
    flowers.to_csv("flowers.csv", index=False)
    flowers[::7].to_csv("new.csv", index=False)
    np.savetxt("points.csv", data.blobs(100, 3), delimiter=",")
    Path("my-data").mkdir()
    copy_penguins()
    scripts = re.findall(
        r'^(gpuclust\S*) = "(\S+):main"', (ROOT / "pyproject.toml").read_text(), re.M
    )
    for command in commands(name):
        shorter = [key for word in command for key in SHORTER.get(word, [])]
        if "-m" in command:
            shorter += ["report.enabled=false", "explain.effort=0"]
        monkeypatch.setattr("sys.argv", [*command, *shorter])
        importlib.import_module(dict(scripts)[command[0]]).main()
        assert re.search(r"[Ss]aved in|backend +numpy", capsys.readouterr().out)


@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[name].read_text()):
        page = PAGES[name].parent / (target or name)
        assert page.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("module", ["", ".metrics", ".plot", ".data", ".theory"])
def test_the_api_page_has_every_public_name(module):
    table = (
        PAGES["api.md"].read_text().partition(f"| in `gpuclust{module}` |")[2].partition("\n\n")[0]
    )
    public = set(importlib.import_module(f"gpuclust{module}").__all__) - {"metrics"}
    assert public <= set(re.findall(r"`(\w+)`", table))
