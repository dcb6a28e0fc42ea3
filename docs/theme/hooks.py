"""MkDocs calls these functions while it builds the site."""

import importlib
import re
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
REMOTE_ASSET = re.compile(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="((?:https?:)?//[^"]*)')


def on_files(files: Files, config: Any) -> Files:
    """Add the changelog as a page. Its links start from the root of the repository."""
    text = CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changes.md", content=text))
    return files


def on_post_page(output: str, page: Any, config: Any) -> str:
    """Fail the build if a page would load a script, a style, a font or an image from a network.

    It also fails if a page of the API lacks one of its module's public names.
    """
    if remote := REMOTE_ASSET.search(output):
        raise PluginError(f"{page.file.src_uri} loads {remote[1]}")
    if page.file.src_uri.startswith("reference/api/"):
        module = importlib.import_module(re.findall(r"^::: (.*)", page.markdown, re.M)[0])
        shown = set(re.findall(r'<h2 id="gpuclust[\w.]*\.(\w+)"', output))
        if missing := set(module.__all__) - shown - {"metrics"}:
            raise PluginError(f"{page.file.src_uri} lacks {sorted(missing)}")
    return output
