"""Render HTML pages that need no other file, and in which users' text is escaped."""

import base64
import io
import warnings
from typing import Any

import jinja2

PAGE_DPI = 130


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    options: Any = {"autoescape": True, "trim_blocks": True, "undefined": jinja2.StrictUndefined}
    return jinja2.Environment(loader=loader, **options).get_template(template).render(values)


def embedded(figure: Any) -> str:
    """Encode a matplotlib figure as the `src` of an image."""
    png = io.BytesIO()
    # matplotlib warns of each character of a user's name that its font lacks.
    with warnings.catch_warnings(action="ignore"):
        figure.savefig(png, format="png", dpi=PAGE_DPI)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
