"""The command on tables with text, gaps, ids and written numbers."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

from gpuclust import ExplainableClustering, ThresholdTree, data
from tests.oracles import partition
from tests.tables import customers, encoded, filled

FILE = "data=file", "data.path=table.csv"


def labels_in(folder="out"):
    return pd.read_csv(f"{folder}/labels.csv", dtype={"ID": str})


@pytest.fixture
def table(run, random):
    table, _ = customers(random, 120, gaps=True)
    table.to_csv("table.csv", index=False)
    return table


def test_a_tree_of_a_table_and_next_months_rows(run, result, random, table):
    run(*FILE, "data.missing=median", "k=12", page=True)
    model = ExplainableClustering(12, method="imm", missing="median", random_state=0).fit(table)
    assert list(labels_in()["label"]) == list(model.labels_)
    assert result()["config"]["data"]["scale"] == "standard"
    page = Path("out/report.html").read_text()
    assert page.index("Segment 0") < page.index("SQL to copy") < page.index("Price")
    assert "<b>student" not in page

    new = customers(random, 60, gaps=True)[0].assign(income=lambda own: own["income"] * 2)
    new.loc[0, ["job", "home"]] = "unseen"
    new.assign(job=new["job"].str.upper() + " ").iloc[:, ::-1].to_csv("new.csv", index=False)
    run("data=file", "data.path=new.csv", "tree=out", out="next", page=True)
    assert list(labels_in("next")["label"]) == list(model.predict(new))
    assert "did not see" in str(result("next")["warnings"])


def test_a_linkage_gets_the_same_preparation(run, result, table):
    printed = run(
        *FILE, "data.missing=mean", "model=ward", "k=9", "explain.max_leaves=3", page=True
    )
    expected = hierarchy.linkage(encoded(filled(table, table, "mean")), "ward")
    np.testing.assert_allclose(np.load("out/linkage.npy")[:, 2], expected[:, 2], atol=1e-9)
    assert "whose rule matches" in printed
    assert "has no rule" in printed
    run(*FILE, "tree=out", out="next")
    fidelity = np.mean(labels_in("next")["label"] == labels_in()["label"])
    assert f"only 3 of its 9 clusters and agree with it on {fidelity:.1%}" in str(
        result("next")["warnings"]
    )


def test_any_other_clusterer(run, table):
    run(
        *FILE,
        "data.missing=median",
        "model=custom",
        "model.estimator._target_=sklearn.cluster.Birch",
        "k=3",
        page=True,
    )
    assert labels_in()["label"].nunique() == 3


@pytest.mark.parametrize("header", ["ID,x", "name,x", "x,ID"])
def test_ids_are_found(run, result, header):
    cells = {"ID": ["001", "002", "003", "004"], "name": list("abcd"), "x": [0, 9, 0, 8]}
    pd.DataFrame({name: cells[name] for name in header.split(",")}).to_csv("table.csv", index=False)
    run(*FILE, "k=2")
    name = header.replace("x", "").strip(",")
    assert (list(labels_in()[name]), partition(labels_in()["label"])) == (cells[name], [0, 1, 0, 1])
    assert f"column {name!r} is taken as the rows' ids" in result()["warnings"][0]


def test_an_id_that_is_asked_for_is_clustered_and_found_again(run):
    Path("table.csv").write_text("ID,x\n1,0\n2,1\n300,0\n400,1\n")
    assert "ID <=" in run(*FILE, "k=2", "data.columns=[ID,x]")
    run(*FILE, "tree=out", out="next")
    assert partition(labels_in("next")["label"]) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "name", ["Capital/Major City", 'it\'s "a"\nname', "größe ${x}", "a\\", "null"]
)
def test_the_keys_in_the_message_settle_every_column(run, random, name):
    n = 60
    people = random.integers(10**5, 10**8, n)
    pd.DataFrame(
        {
            "country": [f"land {row}" for row in range(n)],
            name: [f"town {row}" for row in range(n)],
            "people": [f"{count:,}" for count in people],
            "forest": [None, *(f"{share:.2%}" for share in random.random(n - 1))],
            "price": [f"${price:.2f} " for price in random.random(n)],
            "code": [f"c{row % 55}" for row in range(n)],
        }
    ).to_csv("table.csv", index=False)
    with pytest.raises(SystemExit, match="need a decision") as stop:
        run(*FILE)
    keys = shlex.split(re.search("to settle them all, set (.*)", str(stop.value))[1])
    run(*FILE, *keys, "k=2", "data.scale=none")
    tree = ThresholdTree.from_json(Path("out/tree.json").read_text())
    assert tree.feature_names == ["people", "forest", "price"]
    assert partition(labels_in()["label"]) == partition(people > tree.threshold[0])


def test_genes_in_rows(run, random):
    X = random.normal(size=(12, 5)).round(3)
    genes = pd.DataFrame(X.T, [f"g{row}" for row in range(5)], [f"s{row}" for row in range(12)])
    genes.assign(about="text").rename_axis("gene").to_csv("table.csv")
    run(
        *FILE,
        "data.transpose=true",
        "data.drop=[about,g4]",
        "model=average",
        "k=2",
        "explain.effort=0",
    )
    np.testing.assert_allclose(np.load("out/linkage.npy"), hierarchy.linkage(X[:, :4], "average"))
    assert list(labels_in().iloc[:, 0]) == list(genes.columns)


@pytest.mark.parametrize("model", ["imm", "ward"])
def test_k_auto(run, result, model):
    printed = run(
        "data=blobs",
        "data.n=200",
        "data.centers=4",
        "k=auto",
        f"model={model}",
        "explain.effort=0",
        page=True,
    )
    figures = result()["figures"]
    assert figures["n_clusters"] == figures["choice"]["k"] == 4
    assert figures["choice"]["reason"] in printed
    assert figures["choice"]["reason"] in Path("out/report.html").read_text()


def test_auto_is_the_same_job_as_what_it_means(run, worked, table):
    keys = "-m", *FILE, "data.missing=median", "k=2,auto"
    run(*keys, "data.scale=auto,none,standard")
    assert len(worked) == 4
    run(*keys, "data.columns=[age,income]", "data.scale=auto,none", out="numbers")
    assert len(worked) == 6


def test_the_chart_has_the_runs_own_price(run, result, monkeypatch):
    from gpuclust.plot import reports

    charts, draw = [], reports.marked_criteria
    monkeypatch.setattr(
        reports, "marked_criteria", lambda *given: charts.append(given[0]) or draw(*given)
    )
    run("data=iris", "model=auto", "model.effort=0.01", "k=5", page=True)
    assert (
        charts[0].at[5, "price"]
        == json.loads(Path("out/result.json").read_text())["figures"]["price"]
    )


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('a\n"2,239"\n"1,20,000.5"\n-7', {"thousands": ","}, [2239, 120_000.5, -7]),
        ("a;b\n2.239;1\n1.000,5;1", {"thousands": "point"}, [2239, 1000.5]),
        ("a;b\n1\u202f234,5 €;1\n-2 €;1", {"thousands": "space"}, [1234.5, -2]),
        ("a,b\n12.5%,1\n0,1\n-3 %,1", {}, [12.5, 0, -3]),
        ("a,b\n-$5,1\n$-1.5,1\n2,1", {}, [-5, -1.5, 2]),
        ("A title\n\na;b\nred;x y\nRED ;z\nred;z\nnone;z", {}, ["red", "red", "red", "none"]),
        ("a,b\nAA,1\nAa,2\nAA,1", {"categorical": "a"}, ["AA", "Aa", "AA"]),
        ("a,b\n007,1\n7.0,2", {"categorical": ["A"]}, ["007", "7"]),
        ("a,b\nx,1\nNA,2\nx,3\ny,4", {"missing": "mean"}, ["x", "x", "x", "y"]),
    ],
)
@pytest.mark.filterwarnings("ignore:in column", "ignore:1 of 4")
def test_cells_as_people_write_them(tmp_path, text, options, expected):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert list(data.read_points(tmp_path / "t.csv", **options)["a"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'a,b\n"2,239",1\n5,2',
            "could mark decimals or thousands.*thousands='comma'.*decimal='comma'",
        ),
        ("a,b\n$1,1\n€2,2", r"mixes numbers with \$ and €"),
        ("a,b\n0.5,1\n50%,2", "mixes numbers with no sign and %"),
        ("a,b\n1,1\n2,\nx,3", r"drop=\['a'\], missing='median'"),
    ],
)
def test_in_python_a_message_names_arguments(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message) as error:
        data.read_points(tmp_path / "t.csv")
    assert "data." not in str(error.value)
