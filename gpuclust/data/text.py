"""Tables in delimited text, such as CSV and TSV."""

import csv
import gzip
import warnings
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from gpuclust.data.layout import Layout, find_layout

_SAMPLE_LINES = 500


def read_text(path: Path, encoding: str, **options: Any) -> tuple[pd.DataFrame, Layout]:
    """The cells of the rows that are not empty, indexed by line. Columns are numbered from 0."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            layout = find_layout(list(islice(file, _SAMPLE_LINES)), **options)
            file.seek(0)
            cells = _parse(file, layout)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} text; save it as CSV in UTF-8, "
            "or name its encoding, as in data.encoding=cp1252 or data.encoding=utf-16"
        ) from None
    except LookupError:
        raise ValueError(f"data.encoding names no known encoding: {encoding!r}") from None
    except (csv.Error, EOFError, gzip.BadGzipFile, pd.errors.ParserWarning) as error:
        raise ValueError(str(error)) from None
    cells.index += layout.lines_above + 1
    return cells.dropna(how="all"), layout


def _parse(file: Any, layout: Layout) -> pd.DataFrame:
    with warnings.catch_warnings():
        # pandas only warns when it drops cells.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            file,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            skiprows=layout.rows_above,
            header=None,
            names=range(layout.width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
