"""The first lines of a text file as rows of cells, split at the separator that fits them."""

import csv
import re
from collections import Counter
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

    So "1,5;2,5" is two numbers with decimal commas, and not 1, "5;2" and 5.
    """
    text = "".join(lines)
    marks = [mark for mark in SEPARATORS.values() if mark in text or mark.isspace()]
    readings = {mark: split(lines, mark, skip) for mark in marks}
    scores = {mark: _score(rows) for mark, rows in readings.items()}
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    best, second = ranked[:2]
    # Spaces also find the numbers in names, such as "Sample 1", so they must earn their place.
    if best == " " and scores[second][0] and not _needs_spaces(second, readings):
        best = second
    return best, readings[best]


def _score(rows: list[Row]) -> tuple[bool, int]:
    """Whether the rows form a table with numbers, and the characters in those."""
    in_numbers = sum(len("".join(row.numbers)) for row in rows)
    has_columns = 2 * sum(len(row.cells) > 1 for row in rows) >= len(rows)
    return has_columns and in_numbers > 0, in_numbers


def _needs_spaces(rival: str, readings: dict[str, list[Row]]) -> bool:
    """Whether spaces give more rows the same width than the rival separator does."""
    rows = readings[rival]
    start = max(next(at for at, row in enumerate(rows) if row.numbers) - 1, 0)  # any header
    even, even_if_spaced = (
        max(Counter(len(row.cells) for row in readings[mark][start - len(rows) :]).values())
        for mark in (rival, " ")
    )
    if even != even_if_spaced:
        return even_if_spaced > even
    # In a tie, a rival other than the tab needs a header: "a 1,5" may have a decimal comma.
    if rival != "\t" and (rows[start].numbers or len(rows[start].cells) == 1):
        return True
    words = (cell.split() for row in rows for cell in row.cells)
    return any(len(parts) > 1 and all(map(is_number, parts)) for parts in words)
