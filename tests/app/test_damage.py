"""Files of a sweep that are cut short, changed or gone, and disks that fill up."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpuclust import data

pytestmark = pytest.mark.slow


def drop_checksums(folder):
    """Makes a run folder as version 0.1.0 wrote it."""
    file = Path(folder, "result.json")
    document = json.loads(file.read_text())
    del document["checksums"]
    file.write_text(json.dumps(document))


def statuses():
    return list(pd.read_csv("out/results.csv")["status"])


def test_a_file_cut_anywhere_is_noticed_with_or_without_checksums(run):
    from gpuclust.app import run_folder

    table = pd.DataFrame(data.blobs(12, 2), columns=["a", "b"])
    table["name"] = [f'row "{row}"\non two lines' for row in range(12)]
    table.loc[11, "a"] = np.nan
    table.to_csv("points.csv", index=False)
    keys = "data=file", "data.path=points.csv", "data.missing=drop", "k=2", "report.criteria=false"
    run(*keys, "data.id=name", "model=ward", page=True, out="new/ward")
    run(*keys, "data.drop=[name]", out="new/imm")
    shutil.copytree("new", "old")
    for folder in Path("old").iterdir():
        drop_checksums(folder)

    files = [file for file in Path().glob("*/*/*") if file.name != "result.json"]
    assert len(files) == 2 * (4 + 2)
    for file in files:
        whole = file.read_bytes()
        assert run_folder.read(file.parent).status == "finished"
        end = len(whole) - (file.suffix in (".json", ".html"))  # their last newline holds nothing
        for size in (0, end // 2, *range(max(end - 40, 0), end)):
            file.write_bytes(whole[:size])
            record = run_folder.read(file.parent)
            assert (record.status, record.error.split()[0]) == ("unfinished", file.name), size
        file.write_bytes(whole)


def test_damaged_jobs_are_done_again_and_whole_ones_are_not(run, worked):
    keys = "-m", "data=iris", "k=2,3,4,5,6,7"
    run(*keys)
    labels = [Path(f"out/{job}/labels.csv") for job in range(4)]
    whole = [file.read_text() for file in labels]
    labels[0].unlink()
    labels[1].write_text(edited := whole[1].replace("0", "A"))
    labels[2].write_text(whole[2][:100])
    drop_checksums("out/2")
    drop_checksums("out/3")
    Path("out/4/result.json").write_text("{")
    run(*keys)
    assert [name[0] for name in worked[6:]] == ["0", "1", "2", "4"]
    assert [file.read_text() for file in labels] == whole
    assert Path("out/1/replaced/1/labels.csv").read_text() == edited
    assert statuses() == ["finished"] * 4 + ["unreadable"] + ["finished"] * 2


def test_shared_files_that_are_cut_short_are_made_again(run, worked, result):
    run("-m", "data=iris", "model=imm")
    (centers,) = Path("out/.shared").glob("centers-*.json")
    centers.write_text(centers.read_text()[:30])
    Path("out/.shared", result("out/0")["fingerprint"]).write_bytes("é".encode()[:1])
    run("-m", "data=iris", "model=imm,random")
    assert worked == ["0", "1"]
    first, second = (result(f"out/{job}")["figures"]["reference_cost"] for job in (0, 1))
    assert second == first


# The labels take 306 bytes and the linkage matrix 4,896, so each runs out of room once.
@pytest.mark.parametrize("room", [200, 4800])
def test_a_full_disk_leaves_nothing_that_counts_as_finished(run, worked, monkeypatch, room):
    from gpuclust.app import run_folder

    save, limits = run_folder.save, resource.getrlimit(resource.RLIMIT_FSIZE)

    def save_on_a_full_disk(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            save(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="File too large"):
        patch.setattr(run_folder, "save", save_on_a_full_disk)
        run("-m", "data=iris", "model=ward", "explain.enabled=false")
    assert [file.name for file in Path("out/0").iterdir()] == ["status.json"]
    assert statuses() == ["failed"]
