"""What tells one job from another: its keys, and the content of the files that it reads."""

import hashlib
import json
from pathlib import Path
from typing import Any

from gpuclust.app.settings import Settings, input_files


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def fingerprints(settings: Settings) -> dict[str, Any]:
    """The job's `fingerprint`, and that of its `input` files, if it has any."""
    contents = [content_digest(file) for file in input_files(settings) if file.is_file()]
    inputs = digest(contents)[:12] if contents else None
    keys = settings | {"time_limit": None}  # more time changes no result
    return {"fingerprint": digest([keys, inputs])[:32], "input": inputs}


def content_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
