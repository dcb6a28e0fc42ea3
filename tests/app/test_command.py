"""The gpuclust command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from gpuclust import ExplainableClustering, ThresholdTree, cut, data, linkage
from gpuclust.explainable.methods import GROWERS
from gpuclust.hierarchical.options import METHODS
from tests import oracles
from tests.oracles import assert_same_tree, partition

pytest.importorskip("hydra", reason="GPU machines run their tests from a bare checkout")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    from gpuclust.app.main import main

    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
        place = "sweep" if "-m" in arguments else "run"
        monkeypatch.setattr(sys, "argv", ["gpuclust", *arguments, f"hydra.{place}.dir=out"])
        main()
        return capsys.readouterr().out

    return command


def result(folder="out"):
    return json.loads(Path(folder, "result.json").read_text())


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_the_default_run(run):
    printed, stored = run(), result()
    tree = ThresholdTree.from_json(Path("out/tree.json").read_text())
    assert str(tree.rules()) in printed
    assert f"price {stored['figures']['price']:.4f}" in printed
    assert "backend  numpy" in printed
    assert list(pd.read_csv("out/labels.csv")["label"]) == list(tree.predict(data.digits()))
    assert (stored["version"], stored["config"]["k"], stored["backend"]) == (1, 10, "numpy")
    assert stored["versions"]["numpy"] == np.__version__
    assert stored["timings"]["fit"] > 0
    assert set(contents()) == {"result.json", "labels.csv", "tree.json"}


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward"])
def test_linkage_of_a_file(run, backend, method):
    X = data.blobs(90, 3)
    np.savetxt("my points.csv", X, delimiter=";")
    printed = run(
        "data=file", "data.path=my points.csv", f"model={method}", "k=5", f"backend={backend}"
    )
    expected = hierarchy.linkage(X, method)
    assert_same_tree(np.load("out/linkage.npy"), expected)
    labels = partition(hierarchy.fcluster(expected, 5, "maxclust"))
    assert list(pd.read_csv("out/labels.csv")["label"]) == labels
    assert "cluster sizes: " + "  ".join(map(str, np.bincount(labels))) in printed
    assert f"at height {expected[-1, 2]:.6g}" in printed
    assert result()["backend"] == backend
    rules = ThresholdTree.from_json(Path("out/rules.json").read_text())
    assert str(rules.rules()) in printed
    assert result()["figures"]["fidelity"] == np.mean(rules.predict(X) == labels)


@pytest.mark.parametrize("method", ["auto", *GROWERS])
def test_each_tree_method(run, method):
    run("data=iris", f"model={method}", "model.max_depth=2", "model.features=[0,2]")
    options = {"method": method, "max_depth": 2, "features": [0, 2], "random_state": 0}
    expected = ExplainableClustering(3, **options).fit(data.iris())
    assert (result()["figures"]["price"], result()["figures"]["method"]) == (
        expected.price_,
        expected.method_,
    )


def test_spacing_with_one_cluster_is_still_json(run):
    assert "inf apart" in run("data=iris", "model=auto", "model.objective=spacing", "k=1")
    assert result()["figures"]["cost"] == "inf"


def test_the_published_table(run):
    printed = run(
        "-m", "+experiment=explainable_table", "experiment.seeds=2", "data.download=false"
    )
    table = pd.read_csv("out/explainable_table.csv")
    assert (set(table["data"]), set(table["seeds"]), len(table)) == ({"digits", "iris"}, {2}, 14)
    fixed = table[~table["method"].isin(["random", "search"])]
    np.testing.assert_allclose(fixed["price"], fixed["published"], atol=0.03)
    prices = table.pivot(index="data", columns="method", values="price")
    np.testing.assert_allclose(prices["search"], prices.min(axis=1))
    assert "1.037 (1.04)" in printed
    assert printed.partition("Not loaded:")[2].count(".csv.gz") == 14


def test_the_linkage_table(run):
    printed = run("-m", "+experiment=linkage_table", "data=iris,mice", "data.download=false")
    table = pd.read_csv("out/linkage_table.csv", index_col=[0, 1, 2, 3])["score"]
    X, methods = minmax_scale(data.iris()), ["average", "complete", "single"]
    D, trees = cdist(X, X, "cityblock"), [linkage(X, method, "cityblock") for method in methods]
    found = [[oracles.criteria(D, cut(Z, k)) for Z in trees] for k in range(8, 17)]
    for key, best in [("sep_av", np.max), ("cs_ratio_dm", np.min)]:
        values = np.array([[each[key] for each in row] for row in found])
        ratios = values / best(values, axis=1, keepdims=True)
        scores = [table["cityblock", key, "medium", method] for method in methods]
        np.testing.assert_allclose(scores, np.minimum(ratios, 1 / ratios).mean(axis=0))
    assert len(table) == 3 * 6 * 9
    assert len(list(Path("out").glob("*.png"))) == 3
    assert "mice.csv.gz" in printed.partition("Not loaded:")[2]
    assert "difference" not in printed  # one set is not the published ten


@pytest.mark.parametrize("method", METHODS)
def test_every_linkage_is_a_model(run, method):
    run("data=iris", f"model={method}")
    assert_same_tree(np.load("out/linkage.npy"), linkage(data.iris(), method))
    assert ("prototypes" in result()["figures"]) == (method in ("minimax", "medoid"))


def test_a_sweep(run):
    run("-m", "data=blobs", "data.n=1e2,2e2", "model=imm,ward", "k=4")
    results = [result(f"out/{job}") for job in range(4)]
    assert [each["figures"]["n_rows"] for each in results] == [100, 100, 200, 200]
    assert ["price" in each["figures"] for each in results] == [True, False] * 2


def test_a_sweep_goes_on_after_a_failure(run):
    with pytest.raises(SystemExit, match="150 rows"):
        run("-m", "data=iris", "k=999,3")
    assert result("out/1")["figures"]["n_clusters"] == 3


def test_the_seed_decides(run):
    prices = []
    for seed in (1, 2, 1):
        run(f"seed={seed}")
        prices.append(result()["figures"]["price"])
    assert prices[0] == prices[2] != prices[1]


def test_a_run_replaces_the_one_before_whole(run):
    run("data=iris")
    run("data=iris", "model=ward")
    assert set(contents()) == {"result.json", "labels.csv", "linkage.npy", "rules.json"}


def test_a_failed_write_leaves_the_run_before(run, monkeypatch):
    run("data=iris")
    before = contents()

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(SystemExit, match="No space left"):
        run("data=iris", "model=ward")
    assert contents() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("k=0", "k must be"),
        ("k=2.5", "k must be"),
        ("seed=x", "seed must be"),
        ("backend=tpu", "backend must be"),
        ("model=wart", "ward"),
        ("kk=3", "no such key"),
        ("+model.colour=3", "colour"),
        ("+data.colour=3", "colour"),
        ("data=poker", "save UCI's Poker Hand.* as poker.csv.gz"),
        ("data=poker data.dir=absent", "not a folder"),
        ("data=file", "needs a file"),
        ("data=file data.path=absent.csv", "no file 'absent.csv'"),
        ("data=file data.path=a(1).csv", "inner quotes"),
        ("data=file data.path=out/labels.csv", "replace its input"),
        ("data=blobs data.n=1e12", "the limit is"),
        ("data=blobs data.n=1e9 data.d=1e5", "needs at least 800"),
        ("data=blobs data.seed=x", "seed must be"),
        ("model=average model.memory_limit=1MB", "needs at least"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(run, arguments, message):
    run("data=iris")
    before = contents()
    with pytest.raises(SystemExit, match=message) as stop:
        run(*arguments.split())
    assert "\n" not in stop.value.code
    assert contents() == before


def test_a_first_run_says_that_it_is_compiling(tmp_path):
    command = [sys.executable, "-m", "gpuclust", "data=iris", f"hydra.run.dir={tmp_path}/out"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert "compiling" in first.stderr
    assert "compiling" not in second.stderr + second.stdout


def test_the_lower_bounds(run):
    sizes = "{average_separation:[6],average_diameter:[3],complete_diameter:[],hypercube:[2,4]}"
    printed = run("+experiment=lower_bounds", f"experiment.sizes={sizes}", "experiment.seeds=2")
    table = pd.read_csv("out/lower_bounds.csv").set_index(["instance", "size", "method"])["ratio"]
    assert table["single_average_diameter", 8, "single"] == pytest.approx(48, rel=1e-5)
    assert 1 < table["hypercube", 2, "imm"] < table["hypercube", 4, "imm"]
    assert "sqrt n" in printed
    assert Path("out/lower_bounds.png").read_bytes().startswith(b"\x89PNG")


def test_large_k(run):
    run("+experiment=large_k", "data.n=64", "data.d=2", "experiment.rows=[20,1e3]")
    table = pd.read_csv("out/large_k.csv").set_index(["n", "method", "k"])
    X = data.blobs(64, 2)
    assert table.loc[(64, "complete", 16), "max_diam"] == pytest.approx(
        hierarchy.linkage(X, "complete")[-16, 2]
    )
    assert (table["ratio"] >= 1).all()
    assert set(table.index.get_level_values("n")) == {20, 64}
