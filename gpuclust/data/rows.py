"""The first lines of a text file as rows of cells, split at the separator that fits them."""

import csv
import re
from typing import NamedTuple

from gpuclust.data.limits import MAX_COLUMNS, MAX_LINE

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
is_number = re.compile(
    r"[-+\u2212]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+]?\d++)?|inf|infinity)|true|false", re.I
).fullmatch


class Row(NamedTuple):
    cells: list[str]
    numbers: list[str]  # the cells that are numbers
    filled: int  # how many cells are not empty
    line: int  # the line on which the row starts, from 0
    place: int  # among all rows, from 0


def split(lines: list[str], separator: str, skip: int) -> list[Row]:
    """The rows that are not empty."""
    delimiter = None if separator == " " else separator
    long_lines = (line for line in lines if len(line) >= MAX_COLUMNS)
    if any(len(line.split(delimiter, MAX_COLUMNS)) > MAX_COLUMNS for line in long_lines):
        raise ValueError(f"it has more columns than the limit of {MAX_COLUMNS:,}")
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    # Under a wrong separator, a whole line is one cell.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 0
    for place, padded in enumerate(reader):
        cells = list(map(str.strip, padded))
        if line >= skip and (filled := len(cells) - cells.count("")):
            rows.append(Row(cells, list(filter(is_number, cells)), filled, line, place))
        line = reader.line_num
    return rows


def find_separator(lines: list[str], skip: int) -> tuple[str, list[Row]]:
    """The separator that leaves the most characters inside numbers, and the rows that it gives.

    So "1,5;2,5" is two numbers with decimal commas, and not 1, "5;2" and 5. Spaces would also find
    the numbers in names, such as "Sample 1", so they count only where no other separator is plain.
    """
    text = "".join(lines[skip:])
    marks = [mark for mark in SEPARATORS.values() if mark in text and mark != " "] or ["\t"]
    readings = {mark: split(lines, mark, skip) for mark in marks}
    best = max(readings, key=lambda mark: _score(readings[mark]))
    if not _is_plain(readings[best], best):
        readings[" "] = split(lines, " ", skip)
        best = max(readings, key=lambda mark: _score(readings[mark]))
    return best, readings[best]


def _score(rows: list[Row]) -> tuple[bool, int]:
    """Whether the rows form a table with numbers, and the characters in those."""
    in_numbers = sum(len("".join(row.numbers)) for row in rows)
    has_columns = 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)
    return has_columns and in_numbers > 0, in_numbers


def _is_plain(rows: list[Row], separator: str) -> bool:
    """Whether the rows form an even table, with no cell of several numbers."""
    if not _score(rows)[0]:
        return False
    start = next(at for at, row in enumerate(rows) if row.numbers)
    # "a 1,5" may be a name and a number, so any separator but the tab must part a header too.
    start -= separator != "\t"
    table = rows[start:]
    is_even = start >= 0 and len({len(row.cells) for row in table}) == 1
    words = (cell.split() for row in table for cell in row.cells if " " in cell)
    return is_even and not any(all(map(is_number, parts)) for parts in words)
