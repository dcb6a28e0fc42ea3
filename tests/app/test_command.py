"""The gpuclust command."""

import os
import re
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
from gpuclust.explainable.methods import TREE_METHODS
from gpuclust.hierarchical.methods import METHODS
from tests import oracles
from tests.oracles import assert_same_tree, partition


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir() if path.is_file()}


def test_the_default_run(run, result):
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
def test_linkage_of_a_file(run, result, backend, method):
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
    for label in set(rules.label[rules.leaves]):
        size, n_matches = labels.count(label), np.sum(rules.predict(X) == label)
        assert re.search(
            rf"cluster {label} \({size} rows?\), whose rule matches {n_matches}: ", printed
        )
    assert result()["figures"]["fidelity"] == np.mean(rules.predict(X) == labels)


@pytest.mark.parametrize("method", ["auto", *TREE_METHODS])
def test_each_tree_method(run, result, method):
    features = "model.features=[0,'petal length (cm)']"
    assert "petal length (cm) <=" in run(
        "data=iris", f"model={method}", "model.max_depth=2", features
    )
    options = {"method": method, "max_depth": 2, "features": [0, 2], "random_state": 0}
    expected = ExplainableClustering(3, **options).fit(data.iris())
    assert (result()["figures"]["price"], result()["figures"]["method"]) == (
        expected.price_,
        expected.method_,
    )


def test_spacing_with_one_cluster_is_still_json(run, result):
    assert "inf apart" in run("data=iris", "model=auto", "model.objective=spacing", "k=1")
    assert result()["figures"]["cost"] == "inf"


@pytest.mark.slow
def test_the_published_table(run, worked):
    printed = run(
        "-m",
        "+experiment=explainable_table",
        "experiment.seeds=2",
        "data.download=false",
        "+model.effort=0.05",
    )
    table = pd.read_csv("out/explainable_table.csv")
    assert (set(table["data"]), set(table["seeds"]), len(table)) == ({"digits", "iris"}, {2}, 14)
    fixed = table[~table["method"].isin(["random", "search"])]
    np.testing.assert_allclose(fixed["price"], fixed["published"], atol=0.03)
    prices = table.pivot(index="data", columns="method", values="price")
    np.testing.assert_allclose(prices["search"], prices.min(axis=1))
    assert "1.037 (1.04)" in printed
    assert printed.partition("Not loaded:")[2].count(".csv.gz") == 14


@pytest.mark.slow
def test_the_linkage_table(run, worked):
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
def test_every_linkage_is_a_model(run, result, method):
    run("data=iris", f"model={method}")
    assert_same_tree(np.load("out/linkage.npy"), linkage(data.iris(), method))
    assert ("prototypes" in result()["figures"]) == (method in ("minimax", "medoid"))


def test_the_seed_decides(run, result):
    prices = []
    for seed in (1, 2, 1):
        run(f"seed={seed}")
        prices.append(result()["figures"]["price"])
    assert prices[0] == prices[2] != prices[1]


def test_a_run_moves_another_aside_whole(run):
    run("data=iris")
    run("data=iris")
    before = contents()
    run("data=iris", "model=ward")
    assert set(contents()) == {"result.json", "labels.csv", "linkage.npy", "rules.json"}
    assert {path.name: path.read_bytes() for path in Path("out").glob("replaced/*/*")} == before


def test_a_users_own_file_is_not_overwritten(run):
    Path("labels.csv").write_text("mine")
    run("data=iris", out=".")
    assert Path("replaced/1/labels.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["labels.csv", "tree.json"])
def test_an_edited_file_is_set_aside_by_the_same_command(run, name):
    run("data=iris")
    written = Path("out", name).read_text()
    Path("out", name).write_text("my edits")
    run("data=iris")
    assert {str(path): path.read_text() for path in Path("out").glob("replaced/*/*")} == {
        f"out/replaced/1/{name}": "my edits"
    }
    assert Path("out", name).read_text() == written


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
        ("tree=out", "replace its input"),
        ("points.csv", "data=file data.path=points.csv"),
        ("data.path=points.csv", "needs data=file"),
        ("k=3,4", "Add -m"),
        ("time_limit=5", "add -m"),
        ("~model", "group of keys"),
        ("warm_up=maybe", "true or false"),
        ("data=file data.missing=skip", "data.missing must be"),
        ("data=file data.roles=number", "data.roles must be a group of keys"),
        ("~newick", "newick needs a value"),
        ("data.scale=z", "standard, minmax"),
        ("model=average model.metric=precomputed data.scale=minmax", "precomputed"),
        ("data=blobs data.n=1e12", "the limit is"),
        ("data=blobs data.n=1e9 data.d=1e5", "needs at least 800"),
        ("data=blobs data.seed=x", "seed must be"),
        ("model=average model.memory_limit=1MB", "needs at least"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(run, capsys, arguments, message):
    run("data=iris")
    before = contents()
    with pytest.raises(SystemExit, match=message) as stop:
        run(*arguments.split())
    assert "\n" not in stop.value.code + capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("part", ["square", "triangle"])
def test_a_linkage_takes_a_matrix_of_distances_as_one(run, result, part):
    X, names = data.blobs(20, 3), [f"town {row}" for row in range(20)]
    D = np.where(np.tri(20, dtype=bool) | (part == "square"), cdist(X, X), np.nan)
    pd.DataFrame(D, names, names).to_csv("distances.csv")
    keys = "data=file", "data.path=distances.csv", "k=3"
    with pytest.raises(SystemExit, match=r"matrix of distances.* model=average"):
        run(*keys, "model=imm")
    asked = ["model=average", "model.metric=precomputed"]
    for more, n_notices in [([], 1), (asked[:1], 1), (asked, 0)]:
        run(*keys, *more)
        assert_same_tree(np.load("out/linkage.npy"), hierarchy.linkage(X, "average"))
        assert list(pd.read_csv("out/labels.csv").iloc[:, 0]) == names
        assert len(result()["warnings"]) == n_notices


def test_an_empty_row_in_a_matrix_of_distances_keeps_its_place(run):
    Path("towns.csv").write_text("town,a,b,c\na,0,1,7\n,,,\nb,1,0,5\nc,7,5,0\n")
    run("data=file", "data.path=towns.csv", "k=2", page=True)
    assert np.load("out/linkage.npy")[:, 2].tolist() == [1, 6]
    assert Path("out/labels.csv").read_text().split() == ["town,label", "a,0", ",", "b,0", "c,1"]


def test_a_jobs_log_has_its_warnings(run, worked):
    np.save("distances.npy", cdist(*[data.blobs(4, 2)] * 2))
    # With `worked`, what would go to job.log is printed here.
    logged = run("-m", "data=file", "data.path=distances.npy", "model=average", "k=2")
    assert "are taken as with model.metric=precomputed" in logged


@pytest.mark.slow
def test_a_first_run_says_that_it_is_compiling(run, tmp_path):
    run("data=blobs", "data.n=100")
    keys = "data=blobs", "tree=out", "report.enabled=false"  # which needs the fewest loops
    command = [sys.executable, "-m", "gpuclust", *keys]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (
        subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert "compiling" in first.stderr
    assert "compiling" not in second.stderr + second.stdout


@pytest.mark.slow
def test_the_lower_bounds(run):
    sizes = "{average_separation:[6],average_diameter:[3],complete_diameter:[],hypercube:[2,4]}"
    printed = run("+experiment=lower_bounds", f"experiment.sizes={sizes}", "experiment.seeds=2")
    table = pd.read_csv("out/lower_bounds.csv").set_index(["instance", "size", "method"])["ratio"]
    assert table["single_average_diameter", 8, "single"] == pytest.approx(48, rel=1e-5)
    assert 1 < table["hypercube", 2, "imm"] < table["hypercube", 4, "imm"]
    assert "sqrt n" in printed
    assert Path("out/lower_bounds.png").read_bytes().startswith(b"\x89PNG")
    assert Path("out/lower_bounds.pdf").read_bytes().startswith(b"%PDF")
    assert r"single\_diameter" in Path("out/lower_bounds.tex").read_text()


def test_large_k(run):
    run("+experiment=large_k", "data.n=64", "data.d=2", "experiment.rows=[20,1e3]")
    table = pd.read_csv("out/large_k.csv").set_index(["n", "method", "k"])
    X = data.blobs(64, 2)
    assert table.loc[(64, "complete", 16), "max_diam"] == pytest.approx(
        hierarchy.linkage(X, "complete")[-16, 2]
    )
    assert (table["ratio"] >= 1).all()
    assert set(table.index.get_level_values("n")) == {20, 64}
