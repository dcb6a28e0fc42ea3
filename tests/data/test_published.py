"""The named data sets. Nothing here uses the network."""

from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets

from gpuclust.data import DataUnavailableError, load
from gpuclust.data.published import SOURCES

RAW = pd.DataFrame({"a": np.arange(600.0), "constant": 3.0})


def test_every_set_is_an_option_of_the_command():
    options = {path.stem for path in (Path(__file__).parents[2] / "conf" / "data").iterdir()}
    assert options == {*SOURCES, "blobs", "file"}
    assert len(SOURCES) == 22


@pytest.mark.parametrize(
    ("name", "first", "last", "constant"),
    [("iris", 0, 599, 3), ("avila", 0, 1, 0), ("vowel", -1, 2 * 599 / 527 - 1, -1)],
)
def test_a_file_comes_first_and_is_prepared(tmp_path, name, first, last, constant):
    RAW.to_csv(tmp_path / f"{name}.csv.gz", index=False)
    expected = [[first, constant], [last, constant]]
    np.testing.assert_allclose(load(name, tmp_path).iloc[[0, -1]], expected)


def test_fetched_sets_are_prepared(monkeypatch):
    def fetch_openml(name, version, as_frame):
        assert (name, version) in [("miceprotein", 4), ("letter", 1)]
        return SimpleNamespace(data=pd.DataFrame({"a": [2, np.nan, 4, 3]}))

    bodies = [f"the common 1234 {'rocket' if row < 5 else ''}" for row in range(100)]
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", fetch_openml)
    monkeypatch.setattr(
        sklearn.datasets, "fetch_20newsgroups", lambda **_: SimpleNamespace(data=bodies)
    )
    assert list(load("mice")["a"]) == [2, 4, 3]
    assert list(load("letter")["a"]) == [0, 1, 0.5]
    assert load("newsgroups").sum().to_dict() == {"rocket": 5}


def test_a_set_that_cannot_be_had_says_where_to_put_it(monkeypatch):
    def offline(**_):
        raise URLError("offline")

    monkeypatch.setattr(sklearn.datasets, "fetch_covtype", offline)
    with pytest.raises(DataUnavailableError, match=r"offline.*covtype\.csv\.gz"):
        load("covtype")
    with pytest.raises(DataUnavailableError, match="not at hand"):
        load("covtype", download=False)
