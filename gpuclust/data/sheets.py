"""The reader for xlsx workbooks."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from gpuclust.data.limits import (
    CELL_BYTES,
    MAX_SHEET_COLUMNS,
    MAX_SHEET_ROWS,
    check_expansion,
    check_zip,
)
from gpuclust.data.table import Cells, choose
from gpuclust.data.text import read_text


def read_xlsx(file: Path, sheet: str | None, **options: Any) -> Cells:
    """Read one sheet as a table.

    The sheet is turned into CSV first, so that titles and headers are found as in a text file.
    """
    import openpyxl  # slow to import

    stored = file.stat().st_size
    try:
        check_zip(file)
        # openpyxl warns of styles that it cannot read, which do not affect the values.
        with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            filled = [page.title for page in book.worksheets if any(_lines(page, stored))]
            shown = [title for title in filled if book[title].sheet_state == "visible"]
            title = choose("sheet", shown if shown and sheet is None else filled, sheet)
            lines = list(_lines(book[title], stored))
    except (zipfile.BadZipFile, KeyError, SyntaxError):  # bad XML raises a SyntaxError
        raise ValueError("it is damaged, or not an xlsx workbook") from None
    text = io.StringIO("\n".join(lines).rstrip("\n"), newline=None)
    width = max(map(len, csv.reader(lines)))
    options |= {"separator": "comma", "sheet_width": width}
    return read_text(text, stored, **options)


def _lines(page: Any, stored: int) -> Iterator[str]:
    """Yield each row of a sheet as a line of CSV.

    A line ends at its last value, since a sheet also stores empty cells that have only a style.
    """
    page.reset_dimensions()  # some programs store too small a size, which loses rows
    as_csv = csv.writer(SimpleNamespace(write=str)).writerow
    expanded = 0
    for number, row in enumerate(page.values, 1):
        if number > MAX_SHEET_ROWS or len(row) > MAX_SHEET_COLUMNS:
            raise ValueError(
                f"sheet {page.title!r} goes past Excel's limit of {MAX_SHEET_ROWS:,} rows and "
                f"{MAX_SHEET_COLUMNS:,} columns"
            )
        line = as_csv(row).rstrip("\r\n") if row and row != (None,) else ""
        expanded += CELL_BYTES * len(line)
        check_expansion(expanded, stored)
        yield line.rstrip(",")
