"""Render HTML pages that need no other file, and in which users' text is escaped."""

import base64
import io
from typing import Any

from gpuclust.app.reports.exhibits import save_figure
from gpuclust.display import templates

PAGE_DPI = 130


def render(template: str, **values: Any) -> str:
    return templates(__package__).get_template(template).render(values)


def embedded(figure: Any) -> str:
    """Encode a matplotlib figure as the `src` of an image."""
    png = io.BytesIO()
    save_figure(figure, png, format="png", dpi=PAGE_DPI)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
