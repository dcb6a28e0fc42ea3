"""One table gives one answer, by every door and from every form of its tree."""

import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuclust import AgglomerativeClustering, ExplainableClustering, ThresholdTree, data
from tests.tables.hostile import hostile_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))]
K = 9  # With this many leaves, most columns are tested.
WRITERS = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}


def saved(table, name):
    for ending, writer in WRITERS.items():
        getattr(table, writer)(f"{name}.{ending}", index=False)
        yield f"{name}.{ending}"


def labels_in(folder):
    return pd.read_csv(f"{folder}/labels.csv")["label"].tolist()


def by_sqlite(tree, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("rows", database, index=False)
        return [row[0] for row in database.execute(f"SELECT {tree.to_sql()} FROM rows")]


def by_duckdb(tree, rows):
    found = pytest.importorskip("duckdb").sql(f"SELECT {tree.to_sql()} FROM rows").fetchall()
    return [row[0] for row in found]


def new_tree():
    return ExplainableClustering(K, method="imm", random_state=0)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_door_fits_the_same_tree(run, seed):
    table = hostile_table(seed)
    expected = new_tree().fit(table)
    labels = expected.labels_.tolist()
    assert expected.schema_.ids.count("OrderID") == 1

    polars = pytest.importorskip("polars")
    assert new_tree().fit(polars.from_pandas(table)).labels_.tolist() == labels
    for file in saved(table, "table"):
        run("data=file", f"data.path={file}", f"k={K}")
        assert labels_in("out") == labels, file
        tree, decoded = (
            ThresholdTree.from_json(Path("out/tree.json").read_text()),
            data.read_points(file),
        )
        assert new_tree().fit(decoded).labels_.tolist() == labels, file
        for rows in (table, decoded):
            assert tree.predict(rows).tolist() == labels, file
        assert by_sqlite(tree, decoded) == by_duckdb(tree, decoded) == labels, file


@pytest.mark.parametrize("seed", SEEDS)
def test_every_form_of_the_tree_scores_any_batch_alike(run, seed):
    table = hostile_table(seed)
    model = new_tree().fit(table)
    Path("tree.json").write_text(model.tree_.to_json())
    tree, again = (
        ThresholdTree.from_json(Path("tree.json").read_text()),
        pickle.loads(pickle.dumps(model)),
    )

    polars, random = pytest.importorskip("polars"), np.random.default_rng(seed)
    for size in (1, 3, len(table)):
        picks = random.permutation(len(table))[:size]
        rows, labels = table.iloc[picks, ::-1], model.labels_[picks].tolist()
        for scorer in (model, again, tree):
            assert scorer.predict(rows).tolist() == labels
        assert tree.predict(polars.from_pandas(rows)).tolist() == labels
        assert by_sqlite(tree, rows) == by_duckdb(tree, rows) == labels
        for file in saved(rows, "batch"):
            run("data=file", f"data.path={file}", "tree=tree.json")
            assert labels_in("out") == labels, (file, size)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_every_door_gives_the_same_linkage(run, seed):
    table = hostile_table(seed)
    expected = AgglomerativeClustering(K).fit(table)
    for file in saved(table, "table"):
        run("data=file", f"data.path={file}", f"k={K}", "model=ward", "explain.enabled=false")
        np.testing.assert_array_equal(np.load("out/linkage.npy"), expected.linkage_)
        assert labels_in("out") == expected.labels_.tolist()


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_a_table_in_blocks_gets_the_same_schema(seed):
    table = hostile_table(seed)
    blocks = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    expected = new_tree().fit(table)
    model = ExplainableClustering(method="imm", centers=expected.reference_centers_).fit(blocks)
    for own, other in zip(model.schema_.columns, expected.schema_.columns, strict=True):
        assert own._replace(scale=()) == other._replace(scale=())
        assert own.scale == pytest.approx(other.scale)
    assert model.labels_.compute().tolist() == expected.labels_.tolist()
    assert expected.predict(blocks).compute().tolist() == expected.labels_.tolist()
