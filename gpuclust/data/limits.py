"""Limits on what a file may expand to, so that a small file cannot use up the memory.

docs/reference/files.md states these limits.
"""

import gzip
import io
import zipfile
from pathlib import Path

MAX_LINE = 2**25  # bytes
MAX_COLUMNS = 2**20
# Any file may expand to this many bytes, and a large one to this many times its size.
MAX_EXPANDED, MAX_RATIO = 10**9, 200
CELL_BYTES = 8  # the memory that each cell of a table is assumed to take


def check_expansion(expanded: int, stored: int) -> None:
    """Refuse a file of `stored` bytes if `expanded` bytes of content would pass the limit."""
    if expanded > max(MAX_EXPANDED, MAX_RATIO * stored):
        raise ValueError(
            f"it expands past the limit of {MAX_EXPANDED / 1e9:g} GB or {MAX_RATIO} times its "
            "size; remove any stray cells far from the table, or save the table uncompressed"
        )


def check_zip(file: Path) -> None:
    """Refuse a zip archive whose members would expand past the limit.

    The declared sizes can be trusted, since zipfile never reads a member past its declared size.
    """
    with zipfile.ZipFile(file) as archive:
        check_expansion(sum(part.file_size for part in archive.infolist()), file.stat().st_size)


def unpacked(packed: bytes) -> bytes:
    """Return the content of a file, which may be gzipped."""
    if not packed.startswith(b"\x1f\x8b"):
        return packed
    with gzip.open(io.BytesIO(packed)) as stream:
        # Seeking measures the content without holding it.
        check_expansion(stream.seek(max(MAX_EXPANDED, MAX_RATIO * len(packed)) + 1), len(packed))
        stream.seek(0)
        return stream.read()
