"""The command on a user's file: ids, classes, missing values, scaling and saved trees."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import minmax_scale, scale

from gpuclust import ExplainableClustering, ThresholdTree, cut, data, explain_labels, linkage
from tests.oracles import partition

FILE = "data=file", "data.path=points.csv", "k=4"


@pytest.fixture
def points(run):
    values = data.blobs(120, 3, centers=4) * [1e-3, 1, 1e4] + [5, -300, 1e6]
    table = pd.DataFrame(values, columns=["dose", "depth", "income"])
    table.to_csv("points.csv", index=False)
    return table


def labels(folder="out"):
    return pd.read_csv(f"{folder}/labels.csv", dtype=str, keep_default_na=False)


def stored_tree(name="tree"):
    return ThresholdTree.from_json(Path(f"out/{name}.json").read_text())


@pytest.mark.parametrize(("name", "scaler"), [("standard", scale), ("minmax", minmax_scale)])
def test_rules_stay_in_the_files_units(run, points, result, name, scaler):
    printed = run(*FILE, f"data.scale={name}")
    expected = ExplainableClustering(4, method="imm", random_state=0).fit(scaler(points))
    assert list(labels()["label"].astype(int)) == list(expected.labels_)
    assert list(stored_tree().predict(points)) == list(expected.labels_)
    assert str(stored_tree().rules()) in printed
    assert result()["figures"]["cost"] == pytest.approx(expected.cost_)
    assert result()["warnings"] == []

    run(*FILE, f"data.scale={name}", "model=ward", "explain.effort=0")
    clusters = cut(linkage(scaler(points), "ward"), 4)
    assert list(labels()["label"].astype(int)) == list(clusters)
    assert (
        np.mean(stored_tree("rules").predict(points) == clusters) == result()["figures"]["fidelity"]
    )


def test_a_swamping_column_is_scaled_unless_the_keys_say_otherwise(run, result, random):
    groups = np.arange(100) % 2
    table = pd.DataFrame(random.normal(size=(100, 2)) + 9 * groups[:, None], columns=["a", "b"])
    table.assign(noise=random.normal(0, 1e4, 100)).to_csv("points.csv", index=False)
    run(*FILE, "k=2")
    assert partition(labels()["label"]) == partition(groups)
    (notice,) = result()["warnings"]
    assert "'noise'" in notice and "data.scale=none" in notice
    assert result()["figures"]["scale"] == "standard"
    assert "noise <=" in run(*FILE, "k=2", "data.scale=none")


def test_ids_classes_and_dropped_rows(run, points, result):
    ids = ["007", "=1+1", "-5", "@a", "a\r=b", *(f"{row}.10" for row in range(115))]
    kinds = np.where(points["depth"] > -300, "none", "deep")
    table = points.assign(Key=ids, kind=[None, *kinds[1:]])
    table.loc[2, "dose"] = None
    table.to_csv("points.csv", index=False, lineterminator="\r\n")
    run(*FILE, "data.id=key", "data.classes=kind", "data.missing=drop", "data.scale=standard")
    assert list(labels()["Key"]) == ["007", "'=1+1", "-5", "'@a", "a\n=b", *ids[5:]]
    found = list(labels()["label"])
    assert found.pop(2) == ""
    assert found == list(map(str, stored_tree().predict(points.drop(index=2))))
    pair, figures = (np.delete(kinds, [0, 2]), found[1:]), result()["figures"]
    assert figures["ari"] == pytest.approx(adjusted_rand_score(*pair))
    assert figures["nmi"] == pytest.approx(normalized_mutual_info_score(*pair))
    assert (figures["n_rows"], figures["n_dropped"]) == (119, 1)


def test_a_saved_tree_matches_columns_by_name(run, points, backend, result):
    run(*FILE, "data.scale=standard", "model.features=[dose,income]")
    new = points.sample(50, random_state=0) * 1.0001
    saved = new[["income", "dose"]].rename(columns=str.upper).assign(note="text")
    saved.to_csv("new.csv", sep=";", decimal=",", index=False)
    run("data=file", "data.path=new.csv", "tree=out", f"backend={backend}", out="new")
    expected = stored_tree().predict(new)
    assert list(labels("new")["label"].astype(int)) == list(expected)
    assert result("new")["figures"]["cluster_sizes"] == list(np.bincount(expected, minlength=4))


def test_the_advice_on_a_tested_column_works(run, points):
    kinds = np.where(points["depth"] > -300, "high", "low")
    Path("tree.json").write_text(explain_labels(points, kinds, effort=0).tree.to_json())
    points.assign(depth=[None, *points["depth"][1:]]).to_csv("points.csv", index=False)
    run(*FILE, "tree=tree.json")
    assert list(labels()["label"])[1:] == list(kinds[1:])
    with pytest.raises(SystemExit, match=r"tree tests 'depth', so data\.drop cannot name it"):
        run(*FILE, "tree=tree.json", "data.drop=DEPTH")
    run(*FILE, "tree=tree.json", "data.missing=drop", "data.drop=dose")
    assert list(labels()["label"]) == ["", *kinds[1:]]


def test_a_tree_of_embeddings_applies_to_new_ones(run, points):
    pd.DataFrame({"e": list(points.to_numpy())}).to_parquet("e.parquet")
    run("data=file", "data.path=e.parquet", "k=4")
    run("data=file", "data.path=e.parquet", "tree=out", out="new")
    assert stored_tree().feature_names == ["e[0]", "e[1]", "e[2]"]
    assert list(labels("new")["label"]) == list(labels()["label"])


def test_a_tree_with_no_names_matches_by_place(run, points):
    kinds = np.where(points["depth"] > -300, "=high", "low")
    Path("tree.json").write_text(explain_labels(points.to_numpy(), kinds, effort=0).tree.to_json())
    run(*FILE, "tree=tree.json")
    assert list(labels()["label"]) == [kind.replace("=", "'=") for kind in kinds]
    with pytest.raises(SystemExit, match=r"3 columns have no names.*has 2"):
        run(*FILE, "tree=tree.json", "data.drop=dose")


def test_invented_names_are_places_unless_a_header_has_them(run, points):
    points.to_csv("points.csv", header=False)
    run(*FILE, "data.id=x0", "data.header=false", "data.scale=standard")
    np.save("bare.npy", points)
    points.set_axis(["x1", "x2", "x3"], axis=1).iloc[:, ::-1].to_csv("named.csv", index=False)
    for name in ("bare.npy", "named.csv"):
        run("data=file", f"data.path={name}", "tree=out", out="new")
        assert list(labels("new")["label"]) == list(labels()["label"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (("data=iris", "tree=out"), "the tree names 'dose', but the columns are 'sepal"),
        (("data=file", "data.path=out/labels.csv", "tree=out"), "names 'dose'.*are 'label'"),
        ((*FILE, "tree=absent"), "no tree at 'absent'"),
        ((*FILE, "tree=points.csv"), "not JSON"),
    ],
)
def test_a_tree_that_does_not_fit(run, points, keys, message):
    run(*FILE)
    with pytest.raises(SystemExit, match=message):
        run(*keys, out="new")
