"""How a table is laid out in a text file, worked out from its first lines.

Where two readings are both plausible, the error names the option that chooses between them.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from gpuclust.validation import check_choice

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
DECIMALS = {"point": ".", "comma": ","}
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
_NUMBER = re.compile(
    r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)|true|false", re.I
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Layout(NamedTuple):
    separator: str
    decimal: str
    names: list[str] | None  # the header's cells
    width: int  # the most cells in a row
    lines_above: int  # before the first row of data
    rows_above: int  # fewer, where a quoted cell holds a line break


class _Row(NamedTuple):
    cells: list[str]
    first_line: int  # counted from 0
    number: int  # among all rows, from 0

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def n_numbers(self) -> int:
        return sum(map(_is_number, self.cells))


def find_layout(
    lines: list[str],
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    named: Collection[str] = (),
) -> Layout:
    """`named` are columns that the user has named, casefolded, and so mark the header."""
    if header is not None and not isinstance(header, bool):
        raise ValueError(f"data.header must be true or false; got {header!r}")
    if skip is not None and (type(skip) is not int or skip < 0):
        raise ValueError(f"data.skip must be a number of lines; got {skip!r}")
    marks = [_mark("separator", separator, SEPARATORS)] if separator else SEPARATORS.values()
    readings = {mark: _rows(lines, mark, skip or 0) for mark in marks}
    mark = max(readings, key=lambda mark: _plausibility(readings[mark]))
    rows = readings[mark]
    if not rows:
        raise ValueError("it has no rows")
    if skip is None:
        rows = _below_title(rows, commas_in_doubt=mark == "," and separator is None)
    if header is None:
        header = any(cell.casefold() in named for cell in rows[0].cells) or _starts_with_header(
            rows
        )
    body = rows[header:]
    if not body:
        raise ValueError("it has a header but no rows")
    return Layout(
        separator=mark,
        decimal=_mark("decimal", decimal, DECIMALS) if decimal else _decimal_mark(body, mark),
        names=_uncommented(rows[0].cells, body[0]) if header else None,
        width=max(len(row.cells) for row in rows),
        lines_above=body[0].first_line,
        rows_above=body[0].number,
    )


def _uncommented(names: list[str], first: _Row) -> list[str]:
    """numpy.savetxt starts its header with a # and a space."""
    if names[0] == "#" and len(names) > len(first.cells):
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def _mark(option: str, value: str, marks: dict[str, str]) -> str:
    if value in marks.values():
        return value
    check_choice(f"data.{option}", value, marks)
    return marks[value]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _rows(lines: list[str], separator: str, skip: int) -> list[_Row]:
    """The rows that are not empty."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 0
    for index, cells in enumerate(reader):
        row = _Row([cell.strip() for cell in cells], line, index)
        if row.filled and line >= skip:
            rows.append(row)
        line = reader.line_num
    return rows


def _plausibility(rows: list[_Row]) -> tuple[bool, int]:
    """Prefer the separator that leaves the most characters inside numbers, in several columns.

    So "1,5;2,5" is two numbers with decimal commas, and not 1, "5;2" and 5.
    """
    split = 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)
    in_numbers = sum(len(cell) for row in rows for cell in row.cells if _is_number(cell))
    return split and in_numbers > 0, in_numbers


def _below_title(rows: list[_Row], commas_in_doubt: bool) -> list[_Row]:
    """A title is a row of text with fewer cells than the table. Numbers are never passed over."""
    widths = Counter(row.filled for row in rows if row.n_numbers)
    if not widths:
        return rows
    width = widths.most_common(1)[0][0]
    start = 0
    while not (row := rows[start]).n_numbers:
        below = rows[start + 1]
        is_one_cell_title = row.filled == 1 < width and row.cells[0]
        if below.n_numbers and not is_one_cell_title:
            break
        if row.filled >= max(width, 2) and {cell.lower() for cell in below.cells[1:]} <= MISSING:
            break  # the header, above a row that has only its id
        has_ids = below.n_numbers and not _is_number(below.cells[0])
        if has_ids and len(row.cells) == len(below.cells):
            raise ValueError(
                f"line {row.first_line + 1} could be a title or a row with no values; "
                "set data.header=false, and data.skip to the number of lines above the first row"
            )
        if not below.n_numbers and row.filled >= max(below.filled, 2):
            raise ValueError(
                f"lines {row.first_line + 1} and {below.first_line + 1} could both be the header; "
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


def _starts_with_header(rows: list[_Row]) -> bool:
    first, rest = rows[0], rows[1:]
    if not first.n_numbers:
        return any(cell.lower() not in MISSING for cell in first.cells)
    numeric = {column for row in rest for column, cell in enumerate(row.cells) if _is_number(cell)}
    has_names = any(
        column in numeric and not _is_number(cell) and cell.lower() not in MISSING
        for column, cell in enumerate(first.cells)
    )
    if has_names or _counts_columns(first, rest):
        raise ValueError(
            f"line {first.first_line + 1} could be a header or a row of data; "
            "set data.header=true or data.header=false, or pass over a title with data.skip"
        )
    return False


def _counts_columns(first: _Row, rest: list[_Row]) -> bool:
    """Such as 0, 1, 2, or years or wavelengths in even steps, above fractions."""
    cells = [cell for cell in first.cells if _is_number(cell)]
    if not all(cell.isdecimal() for cell in cells) or (len(cells) == 1 and first.cells != ["0"]):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    is_even = steps <= {1} or (len(steps) == 1 and len(cells) > 2 and min(steps) > 0)
    are_years = all(1900 <= int(cell) <= 2100 for cell in cells)
    fractions = any(re.search(r"\d[.,]\d", cell) for row in rest for cell in row.cells)
    return is_even and (fractions or are_years or len(cells) > 3)


def _decimal_mark(body: list[_Row], separator: str) -> str:
    numbers = [cell for row in body for cell in row.cells if _is_number(cell)]
    with_comma, with_point = ([cell for cell in numbers if mark in cell] for mark in ",.")
    name, unusual = ("point", with_point) if separator == ";" else ("comma", with_comma)
    if unusual and all(map(_THOUSANDS.fullmatch, unusual)) and not (name == "point" and with_comma):
        raise ValueError(
            f"the {name} in {unusual[0]!r} could mark decimals or thousands; "
            f"set data.decimal={name}, or save the file without thousands separators"
        )
    points = len(with_point)
    # Semicolons part the cells where commas are taken, even if the first rows show none.
    return "," if len(with_comma) > points or (separator == ";" and not points) else "."
