"""Files of a sweep that are cut short, changed or gone, and disks that fill up."""

import resource
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def statuses():
    return list(pd.read_csv("out/results.csv")["status"])


def test_any_file_that_is_cut_short_or_gone_is_noticed(run):
    from gpuclust.app import run_folder

    run("data=iris", "model=ward", "explain.effort=0", "report.criteria=false", page=True)
    files = [file for file in Path("out").iterdir() if file.name != "result.json"]
    assert len(files) == 4
    for file in files:
        whole = file.read_bytes()
        assert run_folder.read(file.parent).status == "finished"
        file.write_bytes(whole[:-1])
        assert run_folder.read(file.parent).error == f"{file.name} was cut short or changed"
        file.unlink()
        assert run_folder.read(file.parent).error == f"{file.name} is gone"
        file.write_bytes(whole)


def test_damaged_jobs_are_done_again_and_whole_ones_are_not(run, worked):
    keys = "-m", "data=iris", "k=2,3,4,5,6,7"
    run(*keys)
    labels = [Path(f"out/{job}/labels.csv") for job in range(4)]
    whole = [file.read_text() for file in labels]
    labels[0].unlink()
    labels[1].write_text(edited := whole[1].replace("0", "A"))
    labels[2].write_text(whole[2][:100])
    Path("out/4/result.json").write_text("{")
    run(*keys)
    assert [name[0] for name in worked[6:]] == ["0", "1", "2", "4"]
    assert [file.read_text() for file in labels] == whole
    assert Path("out/1/replaced/1/labels.csv").read_text() == edited
    assert len(list(Path("out/1").glob("replaced/*/*"))) == 1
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
