"""The command on sparse files, with a distance threshold, and saving Newick."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.cluster import hierarchy

from gpuclust import data, to_newick
from gpuclust.explainable import points
from tests.oracles import assert_same_tree, partition

FILE = "data=file", "data.path=rows.npz"


@pytest.fixture
def rows(run, monkeypatch, random):
    monkeypatch.setattr(points, "DENSE_ENTRIES", 0)
    X = random.random((40, 300)) * (random.random((40, 300)) < 0.05)
    X[np.arange(40), np.arange(40) % 3] = 3
    scipy.sparse.save_npz("rows.npz", scipy.sparse.csr_matrix(X))
    return X


def labels_in(folder):
    return list(pd.read_csv(f"{folder}/labels.csv")["label"])


def test_a_sparse_linkage_with_its_page(run, result, rows):
    run(*FILE, "model=average", "model.metric=cosine", "k=3", "explain.effort=0", page=True)
    assert_same_tree(np.load("out/linkage.npy"), hierarchy.linkage(rows, "average", "cosine"))
    assert result()["figures"]["fidelity"] == 1
    assert "The same dendrogram" in Path("out/report.html").read_text()


def test_a_sparse_tree_is_fitted_and_applied(run, rows):
    run(*FILE, "model=imm", "k=3", page=True)
    run(*FILE, "tree=out", out="again")
    assert partition(labels_in("out")) == partition(np.arange(40) % 3)
    assert labels_in("again") == labels_in("out")


@pytest.mark.parametrize("key", ["data.scale=standard", "data.drop=x0"])
def test_keys_that_a_sparse_file_does_not_take(run, rows, key):
    with pytest.raises(SystemExit, match=key.partition("=")[0]):
        run(*FILE, key)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_ids_beside_a_sparse_matrix(tmp_path, layout):
    file, X = tmp_path / "rows.npz", np.array([[0, 2], [3, 0]])
    scipy.sparse.save_npz(file, scipy.sparse.coo_array(X).asformat(layout))
    np.savez(file, **dict(np.load(file)), name=["a", "b"])
    found = data.read_dataset(file, id="name")
    assert (found.points.toarray().tolist(), list(found.ids)) == (X.tolist(), ["a", "b"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": [0, 7]}, "indices|index values"),  # SciPy has changed its wording.
        ({"shape": [10**12, 2]}, "limit"),
        ({"format": "other"}, "format"),
        ({"data": [1, np.inf]}, "infinity in row 1"),
    ],
)
def test_a_damaged_sparse_file(tmp_path, change, message):
    arrays = {"format": "csc", "shape": [2, 2], "data": [1, 1], "indices": [0, 1]}
    np.savez(tmp_path / "rows.npz", indptr=[0, 1, 2], **arrays | change)
    with pytest.raises(ValueError, match=message):
        data.read_dataset(tmp_path / "rows.npz")


def test_a_threshold_and_newick(run, result):
    Path("few.csv").write_text("name,x\na,0\nb's,1\ngone,\nc,5\nd,7\n")
    keys = "data=file", "data.path=few.csv", "data.id=name", "data.missing=drop", "model=single"
    printed = run(*keys, "model.distance_threshold=2", "newick=true", "explain.effort=0", page=True)
    assert "single linkage, euclidean, below 2" in printed
    assert result()["figures"]["cluster_sizes"] == [2, 1, 1]
    expected = to_newick(hierarchy.linkage([[0], [1], [5], [7]]), ["a", "b's", "c", "d"])
    assert Path("out/linkage.nwk").read_text() == expected + "\n"
    run(*keys, "k=2", "explain.enabled=false")
    assert not Path("out/linkage.nwk").exists()
