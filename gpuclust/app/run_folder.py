"""The files that a run leaves. docs/formats.md describes them."""

import json
import math
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from gpuclust import ExplainableClustering
from gpuclust.backends import Backend
from gpuclust.explainable import LabelRules

FORMAT = "gpuclust.run"
VERSION = 1
FILES = ("result.json", "labels.csv", "tree.json", "linkage.npy", "rules.json")
_LIBRARIES = ("gpuclust", "numpy", "scipy", "sklearn", "numba", "pandas", "hydra", "cupy", "cuml")

Writer = Callable[[IO[bytes]], object]


def check_input_is_safe(folder: Path, source: Any) -> None:
    if source is None:
        return
    if Path(str(source)).expanduser().resolve() in [(folder / name).resolve() for name in FILES]:
        raise ValueError(f"this run would replace its input, {source}; set another hydra.run.dir")


def save(
    folder: Path,
    model: Any,
    rules: LabelRules | None,
    settings: dict[str, Any],
    figures: dict[str, Any],
    timings: dict[str, float],
    backend: Backend,
) -> None:
    labels = pd.DataFrame({"label": model.labels_})
    writers: dict[str, Writer] = {"labels.csv": lambda file: labels.to_csv(file, index=False)}
    if isinstance(model, ExplainableClustering):
        writers["tree.json"] = _text(model.tree_.to_json())
    else:
        writers["linkage.npy"] = lambda file: np.save(file, model.linkage_)
    if rules:
        writers["rules.json"] = _text(rules.tree.to_json())
    found = {"figures": figures, "timings": timings}
    writers["result.json"] = _document(FORMAT, settings, backend, found)
    # result.json marks a folder as complete, so it goes first and comes back last.
    replace_files(folder, writers, FILES if (folder / "result.json").exists() else ())


def save_document(
    path: Path, kind: str, settings: dict[str, Any], backend: Backend, found: dict[str, Any]
) -> None:
    replace_files(path.parent, {path.name: _document(kind, settings, backend, found)})


def _document(
    kind: str, settings: dict[str, Any], backend: Backend, found: dict[str, Any]
) -> Writer:
    fields = {"format": kind, "version": VERSION, "config": settings, **found}
    fields |= {"backend": backend.name, "device": backend.device, "versions": _versions()}
    return _text(json.dumps(_strict(fields), indent=1))


def _text(text: str) -> Writer:
    return lambda file: file.write(f"{text}\n".encode())


def _strict(value: Any) -> Any:
    """JSON has no infinity, which a price or Minkowski's p can be."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"python": platform.python_version(), **loaded}


def replace_files(folder: Path, writers: dict[str, Writer], stale: tuple[str, ...] = ()) -> None:
    """Write everything first, then remove the stale files, then put the new ones in place."""
    drafts = {name: folder / f".{name}.{os.getpid()}.part" for name in writers}
    try:
        for name, write in writers.items():
            with drafts[name].open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
        for name in stale:
            (folder / name).unlink(missing_ok=True)
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
