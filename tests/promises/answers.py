"""Ask a stored object questions, in a form that can be kept and asked again of later code.

A question is a Python expression, such as `it.predict(new)`. Its answer is kept as JSON.
"""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone

import gpuclust

RELEASES = sorted(path for path in (Path(__file__).parent / "releases").iterdir() if path.is_dir())


def for_each_entry(file_name, having=None, slow=()):
    """Parametrize a test by `release`, `name` and `entry`, over each release's JSON file.

    With `having`, only the entries that have that key are used. Those named in `slow` are marked.
    """
    cases = []
    for release in (each for each in RELEASES if (each / file_name).exists()):
        for name, entry in json.loads((release / file_name).read_bytes()).items():
            if having is None or having in entry:
                marks = [pytest.mark.slow] if name in slow else []
                case_id = f"{release.name}-{name}"
                cases.append(pytest.param(release, name, entry, id=case_id, marks=marks))
    return pytest.mark.parametrize(("release", "name", "entry"), cases)


for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def inputs(release, form):
    """Return the training rows `X` and the `new` rows: a table, a frame, an array or distances."""
    if form == "table":
        X, new = (
            pd.read_csv(release / name).drop(columns="id")
            for name in ("table.csv", "new-table.csv")
        )
        return {"X": X, "new": new}
    X, new = (
        pd.read_csv(release / name, dtype=object).drop(columns=["id", "kind"]).astype(float)
        for name in ("points.csv", "new.csv")
    )
    forms = {
        "frame": (X, new),
        "array": (X.to_numpy(), new.to_numpy()),
        "float32": (X.to_numpy(np.float32), new.to_numpy(np.float32)),
        "distances": (cdist(X, X), cdist(new, X)),
    }
    return dict(zip(("X", "new"), forms[form], strict=True))


def evaluate(expression, **names):
    return eval(expression, {"gpuclust": gpuclust, "np": np, "json": json, "clone": clone, **names})


def ask(questions, **names):
    return {question: plain(evaluate(question, **names)) for question in questions}


def plain(value):
    """Convert a value to what JSON can hold. An object with no such form becomes its repr."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("list"))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else repr(value)


def differences(old, new, tolerance=1e-9, where=""):
    """List where today's answer departs from a release's. A dict may have gained keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = [f"{where}[{key}] is gone" for key in old if key not in new]
        pairs = [(key, old[key], new[key]) for key in old if key in new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        lost, pairs = [], zip(range(len(old)), old, new, strict=True)
    else:
        are_floats = isinstance(old, float) and isinstance(new, float)
        is_close = are_floats and math.isclose(old, new, rel_tol=tolerance, abs_tol=1e-12)
        return [] if is_close or old == new else [f"{where} was {old!r}, and is now {new!r}"]
    return lost + [
        line for key, a, b in pairs for line in differences(a, b, tolerance, f"{where}[{key}]")
    ]
