"""Limits on what a file may expand to, so that a small file cannot use up the memory.

docs/files.md states these limits.
"""

import zipfile
from pathlib import Path
from typing import IO

MAX_LINE = 2**25  # characters
MAX_COLUMNS = 2**20
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 2**20, 2**14  # the limits of Excel itself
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


def count_lines(file: IO[str], stored: int) -> tuple[int, int]:
    """Return the number of lines and of characters in a text file, and rewind it.

    The file is read in pieces, so one that passes a limit is refused before it is held in memory.
    """
    n_lines = n_characters = line_length = 0
    while piece := file.read(2**20):
        end = piece.find("\n")
        line_length += len(piece) if end < 0 else end
        if line_length > MAX_LINE:
            raise ValueError(
                f"line {n_lines + 1} is longer than the limit of {MAX_LINE:,} characters"
            )
        if end >= 0:
            line_length = len(piece) - 1 - piece.rfind("\n")
            n_lines += piece.count("\n")
        n_characters += len(piece)
        check_expansion(n_characters, stored)
    file.seek(0)
    return n_lines, n_characters
