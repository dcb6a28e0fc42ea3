"""Write files so that each appears whole or not at all."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO

Writer = Callable[[IO[bytes]], object]


def replace_files(
    folder: Path, writers: dict[str, Writer], make_room: Callable[[], None] = lambda: None
) -> None:
    """Write everything first, then make room, then put the new files in place."""
    drafts = {name: folder / f".{name}.{uuid.uuid4().hex[:8]}.part" for name in writers}
    try:
        for name, write in writers.items():
            with drafts[name].open("w+b") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
        make_room()
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_whole(file: Path, contents: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_files(file.parent, {file.name: lambda draft: draft.write(contents)})
