"""Check that the files of a run are still as it wrote them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.app.fingerprint import content_digest

Document = dict[str, Any]


def damaged_files(folder: Path, document: Document) -> list[Path]:
    """List the files that a result.json names but that are gone, cut short or changed."""
    files = (folder / name for name in document.get("files", ()))
    return [file for file in files if not (file.is_file() and _is_whole(file, document))]


def _is_whole(file: Path, document: Document) -> bool:
    if "checksums" in document:
        return content_digest(file) == document["checksums"].get(file.name)
    # Version 0.1.0 stored no checksums, but each of its formats shows where a file must end.
    try:
        return _END_CHECKS[file.suffix](file, document)
    except (ValueError, EOFError):
        return False


def _has_every_label(file: Path, document: Document) -> bool:
    n_rows = document["figures"]["n_rows"] + document["figures"].get("n_dropped", 0)
    unquoted = file.read_bytes().split(b'"')[::2]  # A quoted id may hold line breaks.
    return sum(part.count(b"\n") for part in unquoted) >= 1 + n_rows


_END_CHECKS: dict[str, Callable[[Path, Document], bool]] = {
    ".csv": _has_every_label,
    ".json": lambda file, _: "nodes" in json.loads(file.read_bytes()),
    ".npy": lambda file, run: len(np.load(file, mmap_mode="r")) == run["figures"]["n_rows"] - 1,
    ".html": lambda file, _: b"</html>" in file.read_bytes(),
}
