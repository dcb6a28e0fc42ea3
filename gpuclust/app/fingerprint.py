"""Identify a job by its keys, the content of the files that it reads, and the user's own code."""

import hashlib
import json
from pathlib import Path
from typing import Any

from gpuclust.app import own_code
from gpuclust.app.settings import Settings, input_files

FINGERPRINT_DIGITS = 32
CONTENT_DIGITS = 12  # Short, because tables show these hashes.


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def fingerprints(settings: Settings) -> dict[str, Any]:
    """Hash the whole job (`fingerprint`), its data files (`input`) and any own code (`code`)."""
    contents = {"input": _digest_of_files(input_files(settings))}
    if code := _digest_of_files(own_code.source_files(settings)):
        contents["code"] = code
    return with_keys(contents, settings)


def with_keys(hashes: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return the hashes of a job that has these keys and the same files."""
    contents: dict[str, Any] = {name: hashes[name] for name in ("input", "code") if name in hashes}
    # Neither more time nor other workers change a result.
    keys = {key: settings[key] for key in settings if key != "dask"} | {"time_limit": None}
    return {"fingerprint": digest([keys, *contents.values()])[:FINGERPRINT_DIGITS], **contents}


def _digest_of_files(files: list[Path]) -> str | None:
    contents = [content_digest(file) for file in files if file.is_file()]
    return digest(contents)[:CONTENT_DIGITS] if contents else None


def content_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
