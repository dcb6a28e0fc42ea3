"""A table means the same in a file, in a frame and in a database."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuclust import (
    AgglomerativeClustering,
    ExplainableClustering,
    ThresholdTree,
    choose_k,
    describe,
)
from gpuclust.data import read_dataset


def tree(k, **options):
    return ExplainableClustering(k, method="imm", random_state=0, **options)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return read_dataset(tmp_path / "table.csv", **options)

    return read


def test_one_column_settles_the_decimal_mark_for_the_rest(read):
    points = read("a;b;c\n2.239;1,5;1.100\n980;2,5;2.200\n1.500;3,5;3.300\n").points
    assert points.to_numpy().tolist()[:2] == [[2239, 1.5, 1100], [980, 2.5, 2200]]


def test_genes_with_numbers_as_names(read):
    with pytest.warns(UserWarning, match="'entrez' is taken as the names"):
        found = read("entrez,s,t\n7157,0.1,0.2\n672,0.3,0.4\n", transpose=True)
    assert (list(found.points), list(found.ids)) == (["7157", "672"], ["s", "t"])
    counts = "entrez,s,t\n7157,1,2\n672,3,4\n"
    with pytest.warns(UserWarning, match="set id='entrez'"):
        assert len(read(counts, transpose=True).points) == 3
    assert read(counts, transpose=True, id="Entrez").points["672"].tolist() == [3, 4]


def test_genes_with_a_description(read):
    text = "gene,about,s,t\ng,long,1,2\nh,short,3,4\n"
    with pytest.warns(UserWarning, match="'about' describes the features"):
        assert read(text, transpose=True).points["h"].tolist() == [3, 4]
    assert read(text, transpose=True, drop="about").points["h"].tolist() == [3, 4]


def test_postcodes_that_lost_their_zeros(run):
    Path("zip.csv").write_text("zip,x\n" + "01234,1\n10001,1\n90210,1\n" * 20)
    run("data=file", "data.path=zip.csv", "data.categorical=[zip]", "k=3")
    saved = ThresholdTree.from_json(Path("out/tree.json").read_text())
    labels = pd.read_csv("out/labels.csv").iloc[:, -1]
    assert saved.predict(pd.read_csv("zip.csv")).tolist() == labels.tolist()
    with pytest.warns(UserWarning, match="did not see, such as '1234'"):
        saved.predict(pd.DataFrame({"zip": ["1234"], "x": 1}))


def test_north_america_is_not_missing(run):
    table = pd.DataFrame({"region": ["EU"] * 30 + ["NA"] * 10 + ["AS"] * 10, "x": 1})
    model = tree(3, missing="median").fit(table)
    Path("tree.json").write_text(model.tree_.to_json())
    table.to_csv("new.csv", index=False)
    run("data=file", "data.path=new.csv", "tree=tree.json")
    assert pd.read_csv("out/labels.csv").iloc[:, -1].tolist() == model.labels_.tolist()


def test_polars_keeps_large_codes_and_refuses_a_lazy_frame():
    polars = pytest.importorskip("polars")
    table = polars.DataFrame({"code": [2**53, 2**53 + 1] * 9 + [None]})
    assert tree(2, categorical=["code"], missing="median").fit(table).tree_.n_leaves == 2
    with pytest.raises(TypeError, match="collect"):
        tree(2).fit(table.lazy())


def test_k_with_a_nearly_empty_column(random):
    table = pd.DataFrame({"x": np.repeat([0.0, 9, 20], 50) + random.normal(size=150)})
    table["rare"], table["word"] = [1.0] + [np.nan] * 149, ["a"] + [None] * 149
    assert choose_k(tree(2, missing="median"), table).best == 3


@pytest.mark.parametrize("metric", ["cityblock", "cosine", "chebyshev"])
def test_noise_has_no_clear_k_under_any_norm(random, metric):
    model = AgglomerativeClustering(linkage="average", metric=metric)
    assert not choose_k(model, random.normal(size=(300, 2))).is_clear


def test_noise_with_a_category_has_no_clear_k(random):
    table = pd.DataFrame({"x": random.normal(size=300), "sex": random.choice(["m", "f"], 300)})
    assert not choose_k(tree(2), table).is_clear


def test_nothing_sets_apart_what_is_like_the_whole(random):
    X = random.normal(size=(900, 1)) + np.repeat([0, 5, 10], 300)[:, None]
    assert set(describe(X, np.repeat([0, 1, 2], 300)).features["cluster"]) == {0, 2}
    assert describe(X, np.zeros(900)).table["rule"].tolist() == ["all rows"]
