"""Files that are read in chunks, in Python and by the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from gpuclust.data import chunks, read_chunks
from tests.oracles import partition

dd = pytest.importorskip("dask.dataframe", reason="Dask is an extra")
zarr = pytest.importorskip("zarr")
KEYS = "data=file", "model=greedy", "k=3"


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(chunks, "PIECE_ENTRIES", 150)


@pytest.fixture
def table(random):
    X = random.normal(size=(600, 3)) + 3 * random.integers(0, 2, (600, 3))
    return pd.DataFrame(X, columns=["a", "b", "c"])


def save_parts(table, folder, count=12):
    Path(folder).mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        table.iloc[rows].to_parquet(Path(folder, f"part.{number}.parquet"), index=False)
    Path(folder, "_temporary").mkdir()
    table.to_parquet(Path(folder, "_temporary", "part.0.parquet"))


@pytest.mark.parametrize("kind", ["npy", "fortran", "zarr", "groups", "folder", "dask's", "lists"])
def test_each_format_gives_the_same_rows(kind, table, tmp_path):
    X, path = table.to_numpy(), tmp_path / "points.parquet"
    if kind in ("npy", "fortran"):
        np.save(path := tmp_path / "points.npy", np.array(X, order="C" if kind == "npy" else "F"))
    elif kind == "zarr":
        zarr.open(path := tmp_path / "z", mode="w", shape=X.shape, chunks=(35, 2), dtype="f8")[
            :
        ] = X
    elif kind == "folder":
        save_parts(table, path)
    elif kind == "dask's":
        dd.from_pandas(table, 11).to_parquet(path)
    else:
        saved = table if kind == "groups" else pd.DataFrame({"e": list(X)})
        saved.to_parquet(path, row_group_size=40)
    frame = read_chunks(path)
    assert frame.npartitions > 5
    assert_array_equal(frame.compute(), X)
    assert_array_equal(frame.index.compute(), np.arange(len(X)))


def test_columns_and_gaps(table, tmp_path):
    table.loc[200:330, "b"], table["note"] = np.nan, "x"
    table.to_parquet(path := tmp_path / "t.parquet", row_group_size=50)
    assert read_chunks(path).compute().isna().sum().tolist() == [0, 131, 0, 0]
    found = read_chunks(path, drop="NOTE", missing="drop").compute()
    assert_array_equal(found, table[["a", "b", "c"]].dropna())
    table.loc[:299, "b"] = 0
    table.to_parquet(path, row_group_size=50)
    with pytest.raises(ValueError, match="row 300, column 'b' has no value"):
        read_chunks(path, columns=["a", "b"], missing="error").compute()


def test_folders_that_name_a_column_or_lack_one(table, tmp_path):
    table.assign(year=np.arange(len(table)) // 300).to_parquet(tmp_path, partition_cols=["year"])
    assert_array_equal(read_chunks(tmp_path).compute()["year"], np.arange(len(table)) // 300)
    save_parts(table[["a", "c"]], tmp_path / "parts", 1)
    table.to_parquet(tmp_path / "parts" / "part.1.parquet")
    found = read_chunks(tmp_path / "parts").compute()
    assert_array_equal(found["b"], [*[np.nan] * len(table), *table["b"]])


def test_what_cannot_be_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_chunks(tmp_path / "none.npy")
    with pytest.raises(ValueError, match="is not Parquet, a folder of Parquet files"):
        read_chunks(tmp_path)
    zarr.open_group(tmp_path / "group", mode="w").create_group("inner")
    with pytest.raises(ValueError, match=r"a Zarr group; name one of its folders: \['inner'\]"):
        read_chunks(tmp_path / "group")


def rounded_tree(folder):
    """The means and deviations of chunks are summed in another order."""
    text = Path(folder, "tree.json").read_text()
    return json.loads(text, parse_float=lambda number: f"{float(number):.11g}")


def saved_labels(folder):
    return pd.read_csv(f"{folder}/labels.csv", dtype={"id": str, "label": "Int64"})


@pytest.mark.parametrize("missing", ["auto", "error", "drop"])
def test_a_folder_gives_the_run_of_one_file(run, result, table, missing):
    table.insert(0, "id", [f"{number:04}" for number in range(len(table))])
    if missing == "drop":
        table.loc[140:260, "b"] = np.nan
    table.to_parquet("whole.parquet")
    save_parts(table, "parts")
    printed = run(*KEYS, "data.path=parts", f"data.missing={missing}", page=True)
    alone = run(*KEYS, "data.path=whole.parquet", f"data.missing={missing}", out="alone")
    assert printed.split("\n\n")[1:3] == alone.split("\n\n")[1:3]
    assert Path("out/tree.json").read_text() == Path("alone/tree.json").read_text()
    labels = pd.read_parquet("out/labels.parquet")
    assert_frame_equal(labels.astype({"label": "Int64"}), saved_labels("alone"), check_dtype=False)
    assert result()["files"] == ["labels.parquet", "tree.json", "report.html"]
    for name, value in result("alone")["figures"].items():
        assert result()["figures"][name] == pytest.approx(value)

    run("data=file", "data.path=parts", f"data.missing={missing}", "tree=alone", out="applied")
    assert_frame_equal(pd.read_parquet("applied/labels.parquet"), labels)


def test_a_table_of_text_and_gaps(run, result, table):
    table["kind"] = np.where(table["a"] > 1, "big", "small")
    table.loc[::7, "c"] = np.nan
    table.to_parquet("whole.parquet")
    save_parts(table, "parts")
    run(*KEYS, "data.path=whole.parquet", "k=6", "data.missing=median", out="alone")
    run(*KEYS, "data.path=parts", "k=6", "data.missing=median", page=True, out="fitted")
    assert rounded_tree("fitted") == rounded_tree("alone")
    run("data=file", "data.path=parts", "tree=alone", page=True)
    assert result("fitted")["warnings"] == result("alone")["warnings"]
    assert result("fitted")["figures"]["scale"] == "standard"
    assert_frame_equal(
        pd.read_parquet("fitted/labels.parquet"), pd.read_parquet("out/labels.parquet")
    )
    assert_array_equal(
        pd.read_parquet("out/labels.parquet")["label"], saved_labels("alone")["label"]
    )


def test_k_is_chosen_from_a_sample_and_an_empty_row_gets_no_label(run, result, random, monkeypatch):
    groups = np.repeat(np.arange(3), 200)
    table = pd.DataFrame(random.normal(size=(600, 3)) + 20 * np.eye(3)[groups], columns=list("abc"))
    table.loc[77] = np.nan
    save_parts(table, "parts")
    monkeypatch.setattr("gpuclust.app.steps.chunked.SAMPLE_ROWS", 90)
    monkeypatch.setattr("gpuclust.app.steps.chunked.SAMPLED_PIECES", 6)
    run("data=file", "data.path=parts")
    labels = pd.read_parquet("out/labels.parquet")["label"]
    assert list(np.flatnonzero(labels.isna())) == [77]
    assert partition(labels.dropna()) == partition(np.delete(groups, 77))
    assert result()["figures"]["n_dropped"] == 1


def test_a_file_that_does_not_fit_is_read_in_chunks(run, result, table, monkeypatch):
    np.save("points.npy", table)
    monkeypatch.setattr("gpuclust.app.steps.chunked.host_memory", lambda: (10**4, 10**4))
    run(*KEYS, "data.path=points.npy")
    assert "labels.csv" not in result()["files"]
    assert len(pd.read_parquet("out/labels.parquet")) == len(table)


def test_many_labels_are_saved_both_ways(run, table, monkeypatch):
    table.to_csv("points.csv", index=False)
    monkeypatch.setattr("gpuclust.app.steps.outcome.LARGE_ROWS", 500)
    run("data=file", "data.path=points.csv", "model=ward", "explain.enabled=false")
    assert_frame_equal(pd.read_parquet("out/labels.parquet"), pd.read_csv("out/labels.csv"))


def test_a_sweep_notices_a_changed_part(run, worked, table):
    save_parts(table, "parts", 3)
    for _ in range(2):
        run("-m", *KEYS, "data.path=parts")
    assert len(worked) == 1
    table.to_parquet("parts/part.1.parquet")
    run("-m", *KEYS, "data.path=parts")
    assert len(worked) == 2


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("data.transpose=true", "rules out data.transpose"),
        ("model.objective=spacing", "needs a spanning tree"),
        ("model=ward", "is a folder, which is read only for a tree"),
    ],
)
def test_what_a_folder_rules_out(run, table, key, message):
    save_parts(table, "parts", 2)
    with pytest.raises(SystemExit, match=message):
        run(*KEYS, "data.path=parts", key)


@pytest.mark.slow
def test_with_workers(run, result, table, monkeypatch):
    table.to_parquet("whole.parquet", row_group_size=100)
    run(*KEYS, "data.path=whole.parquet", out="alone")
    run(*KEYS, "data.path=whole.parquet", "dask.workers=2", out="small")
    assert_frame_equal(saved_labels("small"), saved_labels("alone"))
    monkeypatch.setattr("gpuclust.app.steps.chunked.LARGE_ROWS", 500)
    run(*KEYS, "data.path=whole.parquet", "dask.workers=2")
    assert_array_equal(pd.read_parquet("out/labels.parquet"), saved_labels("alone").astype(int))
    assert result()["device"] == "Dask's workers"
    trees = [json.loads(Path(own, "tree.json").read_text()) for own in ("out", "small", "alone")]
    assert trees[0] == trees[1] == trees[2]
