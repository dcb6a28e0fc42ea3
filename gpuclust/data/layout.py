"""Where a table starts in a text file, and how it writes numbers, from the file's first lines.

Where two readings are both plausible, the error names the option that chooses between them.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from gpuclust.data.rows import SEPARATORS, Row, find_separator, is_number, split
from gpuclust.validation import check_choice

DECIMALS = {"point": ".", "comma": ","}
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_UNNAMED = re.compile(r"^Unnamed: \d+$")  # what pandas calls a column that had no name
# R's write.table quotes the header and the row names, which tells a lone name from a title.
_ONE_COLUMN_FROM_R = re.compile(r'"[^"\n]+"\n"[^"\n]+"[ \t][-\d.,e+]+\n?')


class Layout(NamedTuple):
    separator: str
    decimal: str
    header: list[str] | None
    width: int  # the most cells in a row
    first: Row  # the first row of data


def find_layout(
    lines: list[str],
    named: Collection[str],
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip: int | None,
) -> Layout:
    """`named` are columns that the user has named, casefolded, and so mark the header."""
    if separator:
        mark = _mark("separator", separator, SEPARATORS)
        rows = split(lines, mark, skip or 0)
    else:
        mark, rows = find_separator(lines, skip or 0)
    if not rows:
        raise ValueError("it has no rows")
    if skip is None and not _ONE_COLUMN_FROM_R.fullmatch("".join(lines[:2])):
        rows = _below_title(rows, commas_in_doubt=mark == "," and not separator)
    if header is None:
        header = any(cell.casefold() in named for cell in rows[0].cells) or _has_header(rows)
    body = rows[header:]
    if not body:
        raise ValueError("it has a header but no rows")
    return Layout(
        separator=mark,
        decimal=_mark("decimal", decimal, DECIMALS) if decimal else _decimal_mark(body, mark),
        header=_names(rows[0].cells, body[0], mark) if header else None,
        width=max(len(row.cells) for row in rows),
        first=body[0],
    )


def _names(cells: list[str], first: Row, separator: str) -> list[str]:
    # numpy.savetxt starts its header with a # and a space.
    if cells[0] == "#" and separator.isspace() and len(cells) > len(first.cells):
        cells = cells[1:]
    return [_UNNAMED.sub("", name) for name in (cells[0].removeprefix("# "), *cells[1:])]


def _mark(option: str, value: str, marks: dict[str, str]) -> str:
    if value in marks.values():
        return value
    check_choice(f"data.{option}", value, marks)
    return marks[value]


def _below_title(rows: list[Row], commas_in_doubt: bool) -> list[Row]:
    """A title is a row of text with fewer cells than the table. Numbers are never passed over."""
    widths = Counter(row.filled for row in rows if row.numbers)
    if not widths:
        return rows
    width = widths.most_common(1)[0][0]
    start = 0
    while not (row := rows[start]).numbers:
        below = rows[start + 1]
        is_one_cell_title = row.filled == 1 < width and row.cells[0]
        if below.numbers and not is_one_cell_title:
            break
        if row.filled >= max(width, 2) and {cell.lower() for cell in below.cells[1:]} <= MISSING:
            break  # the header, above a row that has only its id
        has_ids = below.numbers and not is_number(below.cells[0])
        if has_ids and len(row.cells) == len(below.cells):
            raise ValueError(
                f"line {row.line + 1} could be a title or a row with no values; "
                "set data.header=false, and data.skip to the number of lines above the first row"
            )
        if not below.numbers and row.filled >= max(below.filled, 2):
            raise ValueError(
                f"lines {row.line + 1} and {below.line + 1} could both be the header; "
                "set data.skip to the number of lines above the right one, and leave no text "
                "between it and the numbers"
            )
        start += 1
    only_digits = all(re.fullmatch(r"[-+]?\d+", cell) for cell in rows[start].cells)
    if commas_in_doubt and start and width == 2 and only_digits:
        raise ValueError(
            "this could be two columns under a title, or one with decimal commas; "
            "set data.separator=comma for two, or data.separator=semicolon for one"
        )
    return rows[start:]


def _has_header(rows: list[Row]) -> bool:
    first, rest = rows[0], rows[1:]
    texts = [
        column
        for column, cell in enumerate(first.cells)
        if not is_number(cell) and cell.lower() not in MISSING
    ]
    if not first.numbers:
        return bool(texts)
    below_texts = (row.cells[column] for row in rest for column in texts if column < len(row.cells))
    if any(map(is_number, below_texts)) or _counts_columns(first, rest):
        raise ValueError(
            f"line {first.line + 1} could be a header or a row of data; "
            "set data.header=true or data.header=false, or pass over a title with data.skip"
        )
    return False


def _counts_columns(first: Row, rest: list[Row]) -> bool:
    """Whether a row is like 0, 1, 2, or years or wavelengths in even steps, above fractions."""
    cells = first.numbers
    if not all(cell.isdecimal() for cell in cells) or (len(cells) == 1 and first.cells != ["0"]):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    is_even = steps <= {1} or (len(steps) == 1 and len(cells) > 2 and min(steps) > 0)
    are_years = all(1900 <= int(cell) <= 2100 for cell in cells)
    fractions = any(re.search(r"\d[.,]\d", cell) for row in rest for cell in row.cells)
    return is_even and (fractions or are_years or len(cells) > 3)


def _decimal_mark(body: list[Row], separator: str) -> str:
    with_comma, with_point = (
        [cell for row in body for cell in row.numbers if mark in cell] for mark in ",."
    )
    name, unusual = ("point", with_point) if separator == ";" else ("comma", with_comma)
    if unusual and all(map(_THOUSANDS.fullmatch, unusual)) and not (name == "point" and with_comma):
        raise ValueError(
            f"the {name} in {unusual[0]!r} could mark decimals or thousands; "
            f"set data.decimal={name}, or save the file without thousands separators"
        )
    points = len(with_point)
    # Semicolons part the cells where commas are taken, even if the first rows show none.
    return "," if len(with_comma) > points or (separator == ";" and not points) else "."
