"""The tables and figures of a report, and the files that they are saved in."""

import logging
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import pandas as pd

from gpuclust.app import run_folder
from gpuclust.app.reports import latex
from gpuclust.app.reports.tables import Table

PNG_DPI = 100
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"dpi": PNG_DPI},
    "pdf": {"metadata": {"CreationDate": None}},  # The same figure then gives the same bytes.
}
_TRUETYPE = 42  # Many publishers refuse matplotlib's default, Type 3 fonts.


@dataclass
class Exhibits:
    """What one part of a report shows. Spreadsheets and figures are keyed by their files' stems."""

    text: str = ""  # For the terminal.
    tables: list[Table] = field(default_factory=list)
    spreadsheets: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # For both the terminal and the page.

    def writers(self, figure_formats: tuple[str, ...]) -> dict[str, run_folder.Writer]:
        """Return a writer for each file, by the file's name."""
        writers = {
            f"{name}.csv": run_folder.spreadsheet(rows) for name, rows in self.spreadsheets.items()
        }
        writers |= {
            f"{each.name}.tex": run_folder.text(latex.tabular(each)) for each in self.tables
        }
        return writers | {
            f"{name}.{suffix}": partial(save_figure, figure, format=suffix, **_SAVE_OPTIONS[suffix])
            for name, figure in self.figures.items()
            for suffix in figure_formats
        }


def save_figure(figure: Any, file: IO[bytes], **options: Any) -> None:
    """Save a matplotlib figure, with the options of its savefig."""
    from matplotlib import rc_context  # Slow to import, and only figures need it.

    logging.getLogger("fontTools").setLevel(logging.WARNING)  # A sweep would print its every step.
    # matplotlib warns of each character of a user's name that its font lacks.
    with rc_context({"pdf.fonttype": _TRUETYPE}), warnings.catch_warnings(action="ignore"):
        figure.savefig(file, **options)
    figure.set_layout_engine("none")  # Laying out is slow, so further formats reuse this layout.
