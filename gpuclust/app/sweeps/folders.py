"""Choose a job's folder: that of its earlier attempt, and never that of another finished run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from gpuclust.app import run_folder
from gpuclust.app.inputs import digest
from gpuclust.app.run_folder import SHARED, Record, damaged_files
from gpuclust.app.sweeps.locks import locked
from gpuclust.writing import write_whole

LOG = "job.log"


@contextmanager
def claim(sweep: Path, numbered: Path, fingerprint: str) -> Iterator[Record]:
    """Lock a folder for the job. Either the job is finished there already, or it may run there."""
    # Hydra numbers the jobs anew when the grid changes, so an index remembers where each went.
    index, beside = sweep / SHARED / fingerprint, f"{numbered}-{fingerprint[:8]}"
    # This waits for any other copy of the job, such as one that outlived its launcher.
    with locked(sweep, fingerprint):
        known = [index.read_text("utf-8", "replace").removesuffix("\n")] if index.exists() else []
        own = [*(sweep / name for name in known), numbered, Path(beside)]
        own = [folder for folder in own if run_folder.peek(folder).fingerprint == fingerprint]
        others = (Path(f"{beside}-{number}") for number in count(2))
        for folder in chain(own, [numbered, Path(beside)], others):
            name = os.path.relpath(folder, sweep)
            with locked(sweep, f"folder-{digest(name)[:16]}", wait=folder in own) as is_held:
                record = run_folder.peek(folder)
                is_taken = record.status == "unreadable" or _holds_results(record)
                if not is_held or (is_taken and record.fingerprint != fingerprint):
                    continue
                write_whole(index, os.fsencode(f"{name}\n"))
                record = run_folder.read(folder)
                if record.status != "finished":
                    _clear(record)
                try:
                    yield record
                finally:
                    # Hydra made the numbered folder, which is empty if the job went elsewhere.
                    with suppress(OSError):
                        numbered.rmdir()
                return


def last_asked(sweep: Path, record: Record) -> float:
    """Return the time when a command last asked for this job, whether it had to run or not."""
    index = sweep / SHARED / str(record.fingerprint)
    return (index if index.exists() else record.folder).stat().st_mtime


def _holds_results(record: Record) -> bool:
    return record.status != "no data" and (record.folder / run_folder.RESULT).exists()


def _clear(record: Record) -> None:
    folder = record.folder
    folder.mkdir(parents=True, exist_ok=True)
    # A file that no longer matches its checksum may hold someone's edits.
    if changed := [file for file in damaged_files(folder, record.document) if file.exists()]:
        run_folder.set_aside(folder, changed)
    for file in (folder / run_folder.RESULT, *folder.glob(".*.part")):
        file.unlink(missing_ok=True)
