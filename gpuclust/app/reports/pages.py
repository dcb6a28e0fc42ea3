"""Pages that need no other file, and in which users' text stays text."""

import base64
import io
import warnings
from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    options: Any = {"autoescape": True, "trim_blocks": True, "undefined": jinja2.StrictUndefined}
    return jinja2.Environment(loader=loader, **options).get_template(template).render(values)


def embedded(figure: Any) -> str:
    """A matplotlib figure as the source of an image."""
    png = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        figure.savefig(png, format="png", dpi=130)
    return embedded_png(png.getvalue())


def embedded_png(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
