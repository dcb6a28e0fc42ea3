"""The reader for delimited text, such as CSV and TSV."""

import codecs
import io
import re
import warnings
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.data.layout import Layout, Options, find_layout, is_in_doubt, without_rules
from gpuclust.data.limits import CELL_BYTES, MAX_LINE, check_expansion, unpacked
from gpuclust.data.margins import first_note
from gpuclust.data.readings import CODE, MISSING, TEXT, Reading
from gpuclust.data.rows import is_number, split
from gpuclust.data.table import ROW_LABELS, Decoded, distinct
from gpuclust.data.totals import find_totals
from gpuclust.data.values import Wanted
from gpuclust.options import notify, option

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_LINES, _SAMPLE_BYTES, _LAST_LINES = 500, 2**19, 50
_WINDOWS, _WINDOW_BYTES = 256, 2**13  # in which leading zeros are looked for
_GAPS = {spelling for word in MISSING for spelling in (word, word.upper(), word.title())} | {"NaN"}
# Before version 3.1, pandas' default parser could get the last digit of a float wrong.
_PANDAS_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT_FLOAT_OPTIONS = {} if _PANDAS_IS_EXACT else {"float_precision": "round_trip"}


def read_text_file(file: Path, wanted: Wanted, options: Options) -> Decoded:
    stored = file.read_bytes()
    data = _as_utf8(unpacked(stored), options.encoding)
    return read_text(data, wanted, options, file=file if data is stored else None)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    import charset_normalizer  # slow to import

    try:
        if encoding is not None:
            data = data.decode(encoding).encode()
        # The signs and digits of a table look like noise to the library, which would then prefer
        # a wrong encoding. With so small a sample, it takes the first that can decode the file.
        elif found := charset_normalizer.from_bytes(
            data, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=_ENCODINGS
        ).best():
            data = data if found.encoding == "utf_8" else str(found).encode()
        else:
            raise UnicodeError
        if 5 * data.count(0, 0, _SAMPLE_BYTES) > min(len(data), _SAMPLE_BYTES):
            raise UnicodeError
    except UnicodeError:
        raise ValueError(
            f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; save it as CSV in "
            f"UTF-8, or name its encoding, as in {option('encoding', 'shift_jis')}"
        ) from None
    except LookupError:
        raise ValueError(f"{option('encoding')} names no known encoding: {encoding!r}") from None
    return data.removeprefix(codecs.BOM_UTF8)


def read_text(
    data: bytes, wanted: Wanted, options: Options, unit: str = "line", file: Path | None = None
) -> Decoded:
    """Read a table, in which only plain numbers and flags are parsed. A sheet's `unit` is "row".

    `file` holds just these bytes. pandas parses a file on all the cores, but bytes only on one.
    """
    stored = data
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Fixed-width exports pad their cells with NUL, and terminals draw a line for a bar.
    for odd, usual in ((b"\0", b""), ("\n\u2502".encode(), b"\n|"), (" \u2502".encode(), b" |")):
        data = data.replace(odd, usual) if odd in data[:_WINDOW_BYTES] else data
    data = _inside_fence(data)
    lines = _first_lines(data, options.skip or 0)
    layout = find_layout([line.decode() for line in lines], wanted.as_text, options)
    start = sum(map(len, lines[: layout.start]))
    data = _without_notes(data, start, layout, keeps_notes=options.totals is False)
    if layout.separator == " " and layout.header and (tabbed := _aligned(data, layout)):
        return read_text(tabbed, wanted, options._replace(separator="\t"))
    n_lines = data.count(b"\n", start) + (not data.endswith(b"\n"))
    check_expansion(CELL_BYTES * n_lines * len(layout.names), len(data))  # Short lines are padded.
    as_text = _text_places(data, start, layout, wanted)
    # pandas would count the lines above the table differently if a quote spanned some.
    is_as_stored = data is stored and all(
        line.count(b'"') % 2 == 0 for line in lines[: layout.start]
    )
    frame = _parse(file if file and is_as_stored else data[start:], layout, as_text).rename_axis(
        unit
    )
    if unit == "row":  # A line break in a cell of the header starts no new row of a sheet.
        above = (row for row in layout.sample.rows if row.line < layout.start)
        frame.index -= sum(row.end - row.line - 1 for row in above)
    elif len(frame) < n_lines:
        frame.index += _lines_in_cells(frame, layout)
    frame = _rows_of_table(frame, layout, options.totals)
    # A separator at the start or the end of each line makes an empty column, which is left out.
    places = [
        at for at in frame if (at < len(layout.names) and layout.names[at]) or frame[at].count()
    ]
    if layout.header and places[-1] >= len(layout.names):
        line = f"{unit} {frame[places[-1]].first_valid_index()}"
        raise ValueError(f"{line} has more cells than the header's {len(layout.names)}")
    if len(places) < frame.shape[1]:
        frame = frame[places]
    frame.columns = distinct(layout.names[at] or f"x{at}" for at in places)
    labels = ROW_LABELS if frame.columns[0] == ROW_LABELS else None
    decoded = Decoded(frame, labels, bool(layout.header))
    return decoded._replace(parsed_with=layout.parsed_with, shown_mark=layout.decimal)


def _inside_fence(data: bytes) -> bytes:
    """Blank out what is said around a Markdown fence, keeping the numbers of the lines."""
    fence = re.search(rb"(?m)^```\w*\n", data[:_WINDOW_BYTES])
    if fence is None or data.count(b'"', 0, fence.start()) % 2:
        return data
    return b"\n" * data.count(b"\n", 0, fence.end()) + data[fence.end() :].partition(b"\n```")[0]


def _first_lines(data: bytes, skip: int) -> list[bytes]:
    """A wide table gives fewer than _SAMPLE_LINES, but always a header and some rows."""
    file = io.BytesIO(data)
    lines = [*islice(file, skip), *file.readlines(_SAMPLE_BYTES), *islice(file, 8)]
    if max(map(len, lines), default=0) > MAX_LINE:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} bytes")
    return lines[: skip + _SAMPLE_LINES]


def _without_notes(data: bytes, start: int, layout: Layout, keeps_notes: bool) -> bytes:
    """Cut off the footnotes and ruled lines that follow the first row of data."""
    second = data.find(b"\n", max(start, len(data) - _SAMPLE_BYTES)) + 1 or len(data)
    lines = data[second:].split(b"\n")[-_LAST_LINES:]
    while b"".join(lines).count(b'"') % 2:  # They start inside a quoted cell.
        del lines[0]
    texts = without_rules([f"{line.decode()}\n" for line in lines])
    rows = split(["above\n", *texts], layout.separator)[1:]
    if layout.is_doubled:
        rows = [row._replace(is_apart=False) for row in rows]
    note = None if keeps_notes else first_note(layout.sample, rows)
    if note:
        line = data.count(b"\n") - len(lines) + note.line + 1
        notify(f"the text from line {line} on is taken as a footnote")
    end = max((row.end - 1 for row in rows if not note or row.line < note.line), default=0)
    return data[: len(data) - len(b"\n".join(lines[end:]))]


def _aligned(data: bytes, layout: Layout) -> bytes | None:
    """Put tabs between columns that spaces line up, if some cells are empty or have spaces."""
    head, n_lines = layout.header[0], data.count(b"\n")
    widths = {len(row.cells) - len(head.cells) for row in layout.body if row.line < n_lines}
    if widths in ({0}, {1}):
        return None
    lines = without_rules(io.StringIO(data.decode()).readlines()[head.line :])
    table = pd.read_fwf(
        io.StringIO("".join(lines)),
        infer_nrows=len(lines),
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
    )
    if table.shape[1] == 1 or table.shape[1] - len(head.cells) not in (0, 1):
        return None
    return b"\n" * head.line + table.to_csv(sep="\t", header=False, index=False).encode()


def _text_places(data: bytes, start: int, layout: Layout, wanted: Wanted) -> set[int]:
    """Return the columns that pandas would take for numbers, but must not."""
    verbatim = wanted.verbatim(layout.names) | {ROW_LABELS}
    stored = wanted.stored(layout.names)
    places = {at for at, name in enumerate(layout.names) if name in verbatim}
    # Where no cell shows the decimal mark, 1.234 is left for the column's reading to settle.
    for at, name in enumerate(layout.names if layout.decimal != "." else ()):
        if layout.parsed_with != "." or stored.get(name, Reading()).decimal == ",":
            marked = [row.cell(at) for row in layout.body if re.search("[.,]", row.cell(at))]
            places.update([at] if marked and all(map(is_in_doubt, marked)) else [])
    step = max((len(data) - start) // _WINDOWS, _WINDOW_BYTES)
    cells = (own for row in layout.body[:20] for own in enumerate(row.cells))
    places.update(at for at, cell in cells if re.fullmatch(CODE, cell))
    coded = re.compile(rb"0(?<![\w.:/-]0)\d+(?![\w.:/-])").search
    position = start
    for first in range(start, len(data), step):
        position = max(position, data.rfind(b"\n", 0, first) + 1)
        end = data.find(b"\n", first + _WINDOW_BYTES) + 1 or len(data)
        lines = [line.decode() for line in data[position:end].split(b"\n") if coded(line)]
        position = max(position, end)
        for row in (own for line in lines for own in split([line], layout.separator)):
            if len(row.cells) <= len(layout.names) + 1:
                places.update(at for at, cell in enumerate(row.cells) if re.fullmatch(CODE, cell))
    return places


def _parse(source: Path | bytes, layout: Layout, as_text: Collection[int]) -> pd.DataFrame:
    """Parse the rows of data with pandas, keeping the columns at the places `as_text` as text."""
    width = max(len(layout.names), *(len(row.cells) for row in layout.body))
    # Text keeps words such as NA. Asking for its type as well would make pandas far slower.
    cells = [own for row in layout.body[:20] for own in enumerate(row.cells)]
    worded = {at for at, cell in cells if not is_number(cell) and cell not in _GAPS}

    def read(texts: Collection[int] = as_text, **choice: Any) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(source) if isinstance(source, bytes) else source,
            skiprows=0 if isinstance(source, bytes) else layout.start,
            compression=None,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.parsed_with or ",",
            header=None,
            names=range(width),
            index_col=False,
            skipinitialspace=layout.has_leading_spaces,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values={at: {""} if at in texts or at in worded else _GAPS for at in range(width)},
            dtype=dict.fromkeys(texts, TEXT) or None,
            **_EXACT_FLOAT_OPTIONS,
            **choice,
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            frame = read()
        except pd.errors.ParserError as error:
            first = layout.start if isinstance(source, bytes) else 0
            raise ValueError(_reworded(str(error), first)) from None
        late = []
        for at in frame.columns[[own.kind == "O" for own in frame.dtypes]]:
            if (at in worded or at in as_text) and pd.api.types.infer_dtype(frame[at]) == "string":
                frame[at] = frame[at].astype(TEXT)
            else:
                late.append(at)
        if late:
            frame[late] = read(late)[late]
        # With a gap, whole numbers become floats, which would round long ids.
        long = {at for at, cell in cells if len(cell) > 15 and cell.isdecimal()}
        if rounded := [at for at in sorted(long) if frame[at].dtype.kind == "f"]:
            frame[rounded] = read(dtype_backend="numpy_nullable")[rounded]
    if layout.is_padded:
        for at in frame.select_dtypes(TEXT):
            frame[at] = frame[at].str.rstrip()
    frame.index += layout.start + 1
    # Copying joins the columns into blocks, which makes a wide table much faster.
    return frame.copy() if width > 100 else frame


def _reworded(message: str, first: int) -> str:
    """pandas was given the lines from `first` on."""
    if found := re.search(r"Expected (\d+) fields in line (\d+)", message):
        return f"line {first + int(found[2])} has more cells than the table's {found[1]}"
    if found := re.search(r"EOF inside string starting at row (\d+)", message):
        return f"line {first + int(found[1]) + 1} opens a quote that is never closed"
    return message


def _lines_in_cells(frame: pd.DataFrame, layout: Layout) -> np.ndarray:
    """Count the line ends inside the cells above each row, and stop if a quote swallowed rows."""
    counts = np.zeros(len(frame) + 1, int)
    texts = frame.select_dtypes(TEXT)
    for _, column in texts.items():
        counts[1:] += column.str.count("\n").fillna(0).to_numpy(int)
    above, sample = counts.cumsum()[:-1], layout.sample
    for number in np.flatnonzero(counts[1:])[:_SAMPLE_LINES]:
        # As far as a cell can tell, these are the lines of the file with their quotes removed.
        cells = frame.iloc[number].fillna("").astype(str)[: sample.width]
        lines = layout.separator.join(cells).replace('"', "").split("\n")
        rows = split(lines, layout.separator)
        if len(rows) > 1 and all(
            len(row.cells) == sample.width > 1 and not sample.words(row) for row in rows
        ):
            raise ValueError(
                f"line {frame.index[number] + above[number]} opens a quote that runs over what "
                "look like further rows; close or remove it"
            )
    return above


def _rows_of_table(frame: pd.DataFrame, layout: Layout, totals: bool | None) -> pd.DataFrame:
    """Leave out the spacing, any repeats of the header, and the totals."""
    if layout.is_doubled:
        frame = frame[frame.notna().any(axis="columns") | (np.arange(len(frame)) % 2 == 0)]
    if layout.sample.kinds and all(frame[at].dtype == TEXT for at in layout.sample.kinds):
        for row in layout.header:
            if places := [at for at in frame if row.cell(at)]:
                is_repeat = np.all([frame[at] == row.cells[at] for at in places], axis=0)
                frame = frame[~is_repeat] if is_repeat.any() else frame
    frame = _up_to_last_value(frame)
    found = [len(frame) - 1] if totals else []
    if totals is None:
        places = [at for at, kind in layout.sample.kinds.items() if kind == "number"]
        found = find_totals(frame, places, layout.decimal or ".")
    if not found:
        return frame
    # A subtotal becomes an empty row, so that the labels still line up with the file.
    rest = _up_to_last_value(frame.drop(frame.index[found]))
    return rest.reindex(frame.index[frame.index <= rest.index[-1]])


def _up_to_last_value(frame: pd.DataFrame) -> pd.DataFrame:
    if frame[-1:].notna().any(axis=None):
        return frame
    if not (filled := np.flatnonzero(frame.notna().any(axis="columns"))).size:
        raise ValueError("it has no rows")
    return frame[: filled[-1] + 1]
