"""Render HTML pages that need no other file, and in which users' text is escaped."""

import base64
import io
import logging
import warnings
from typing import IO, Any

from gpuclust.display import templates

PAGE_DPI = 130
_TRUETYPE = 42  # Many publishers refuse matplotlib's default, Type 3 fonts.


def render(template: str, **values: Any) -> str:
    return templates(__package__).get_template(template).render(values)


def embedded(figure: Any) -> str:
    """Encode a matplotlib figure as the `src` of an image."""
    png = io.BytesIO()
    save_figure(figure, png, format="png", dpi=PAGE_DPI)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def save_figure(figure: Any, file: IO[bytes], **options: Any) -> None:
    """Save a matplotlib figure, with the options of its savefig."""
    from matplotlib import rc_context  # Slow to import, and only figures need it.

    logging.getLogger("fontTools").setLevel(logging.WARNING)  # A sweep would print its every step.
    # matplotlib warns of each character of a user's name that its font lacks.
    with rc_context({"pdf.fonttype": _TRUETYPE}), warnings.catch_warnings(action="ignore"):
        figure.savefig(file, **options)
    figure.set_layout_engine("none")  # Laying out is slow, so further formats reuse this layout.
