"""The reader for xlsx workbooks."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from gpuclust.data.layout import Options, is_in_doubt
from gpuclust.data.limits import CELL_BYTES, check_expansion, check_zip
from gpuclust.data.rows import is_number
from gpuclust.data.table import Decoded, choose
from gpuclust.data.text import read_text
from gpuclust.data.values import Wanted
from gpuclust.options import notify, option

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 2**20, 2**14  # the limits of Excel itself
_SAMPLE_ROWS = 200
_is_about = re.compile(r"notes?|read ?me|about|info|legend|meta ?data|.*dictionary", re.I).fullmatch


def read_xlsx(file: Path, wanted: Wanted, options: Options) -> Decoded:
    """Read one sheet as CSV, so that its layout and its values are found as in a text file."""
    import openpyxl  # slow to import

    sheet, stored = options.sheet, file.stat().st_size
    try:
        check_zip(file)
        # openpyxl warns of styles that it cannot read, which do not affect the values.
        with warnings.catch_warnings(action="ignore"), file.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            filled = {page.title: own for page in book.worksheets if (own := _top(page, stored))}
            shown = [title for title in filled if book[title].sheet_state == "visible"]
            titles = _tables(shown or list(filled), filled) if sheet is None else list(filled)
            title = choose("sheet", titles, sheet)
            rows = list(_rows(book[title], stored))
    except (zipfile.BadZipFile, KeyError, SyntaxError):  # bad XML raises a SyntaxError
        raise ValueError("it is damaged, or not an xlsx workbook") from None
    if sheet is None and len(shown) > 1:
        notify(f"sheet {title!r} is read; {option('sheet')} chooses another")
    while not rows[-1]:
        rows.pop()
    width, text = max(map(len, rows)), io.StringIO()
    check_expansion(CELL_BYTES * width * len(rows), stored)
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
    options = options._replace(separator=",", decimal=None)
    return read_text(text.getvalue().encode(), wanted, options, unit="row")


def _top(page: Any, stored: int) -> list[list[str]]:
    return list(islice(filter(None, _rows(page, stored)), _SAMPLE_ROWS))


def _tables(titles: list[str], tops: dict[str, list[list[str]]]) -> list[str]:
    """Leave out the sheets of notes, as long as another remains."""
    signs: list[Callable[[str], bool]] = [
        lambda title: not _is_about(title),
        lambda title: 2 * sum(any(map(is_number, row)) for row in tops[title]) >= len(tops[title]),
        lambda title: max(map(len, tops[title])) > 1,
    ]
    for is_table in signs:
        titles = list(filter(is_table, titles)) or titles
    return titles


def _rows(page: Any, stored: int) -> Iterator[list[str]]:
    """A row ends at its last value, since a sheet also stores cells that have only a style."""
    page.reset_dimensions()  # Some programs store too small a size, which loses rows.
    expanded = 0
    for number, row in enumerate(page.rows, 1):
        if number > MAX_SHEET_ROWS or len(row) > MAX_SHEET_COLUMNS:
            raise ValueError(
                f"sheet {page.title!r} goes past Excel's limit of {MAX_SHEET_ROWS:,} rows and "
                f"{MAX_SHEET_COLUMNS:,} columns"
            )
        cells = list(map(_written, row))
        expanded += CELL_BYTES * len(cells) + sum(map(len, cells))
        check_expansion(expanded, stored)
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def _written(cell: Any) -> str:
    """Write a cell with all its digits, and the percent sign or leading zeros that it shows."""
    value = cell.value
    if type(value) in (int, float):
        if re.search(r"[0#] ?%", cell.number_format):
            # A sheet has 15 digits. Any more are left by a division by 100.
            return f"{Decimal(f'{value:.15g}').scaleb(2):f}%"
        if re.fullmatch("00+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        if is_in_doubt(str(value)):  # Only a cell of text may have a point for thousands.
            return f"{value}0"
    if isinstance(value, datetime.timedelta):
        return str(pd.Timedelta(value))
    return "" if value is None else str(value)
