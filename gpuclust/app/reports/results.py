"""The runs under a folder as one table, and its means and growth rates."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.app import run_folder
from gpuclust.app.run_folder import Record
from gpuclust.app.settings import data_name, flattened
from gpuclust.app.sweeps.folders import last_asked

# Each with the format of its mean.
MEASURES = {
    "price": ".4f",
    "fidelity": ".4f",
    "ari": ".3f",
    "nmi": ".3f",
    "fit_seconds": ",.3f",
    "peak_host_mb": ",.0f",
    "peak_device_mb": ",.0f",
}
SIZE = "data.n"
_FIRST = ("run", "status", "data", "method", "k", "seed", "n_rows", "n_features", *MEASURES)
_SEEDS = ("seed", "data.seed")


def find_records(root: Path) -> list[Record]:
    """In the order of their numbers. Runs that were replaced are left out."""
    files = [*root.rglob(run_folder.RESULT), *root.rglob(run_folder.STATUS)]
    folders = {
        file.parent
        for file in files
        if not any(part == run_folder.REPLACED for part in file.relative_to(root).parts)
    }

    def order(folder: Path) -> list[tuple[int, str]]:
        return [(len(part.partition("-")[0]), part) for part in folder.parts]

    records = map(run_folder.read, sorted(folders, key=order))
    return [record for record in records if record.status != "empty"]


def experiment_documents(root: Path, records: list[Record]) -> dict[str, list[dict[str, Any]]]:
    """By experiment, with those that were asked for last at the end."""
    found: dict[str, list[dict[str, Any]]] = {}
    for record in sorted(records, key=lambda record: last_asked(root, record)):
        if "runs" in record.document:
            found.setdefault(record.document["config"]["experiment"]["name"], []).append(
                record.document
            )
    return found


def keys_of(record: Record) -> dict[str, Any]:
    """What tells this job from others, with the most telling first."""
    if not (settings := record.document.get("config")):
        return {}
    model, flat = settings["model"], flattened(settings)
    keys: dict[str, Any] = {"data": data_name(settings["data"])}
    if "experiment" not in settings:
        keys["method"] = (
            "saved tree" if settings["tree"] else model.get("method", model.get("linkage"))
        )
    keys |= {key: value for key, value in flat.items() if key.startswith("data.")}
    ran = {"backend": record.document.get("backend", settings["backend"])}
    keys |= flat | ran | {"input": record.document.get("input")}
    return {key: value for key, value in keys.items() if key != "time_limit"}


def results_table(root: Path, records: list[Record]) -> pd.DataFrame:
    """A row for each run. The job of an experiment has many."""
    rows = []
    for record in records:
        stored, name = record.document, str(record.folder.relative_to(root))
        row = {"run": name, "status": record.status, **_figures(stored), "error": record.error}
        row |= keys_of(record) | {"device": stored.get("device")}
        rows += [row | run for run in stored.get("runs") or [{}]]
    table = pd.DataFrame(rows, dtype=object)
    first = [name for name in _FIRST if name in table]
    return table[[*first, *table.columns.difference(first, sort=False)]]


def _figures(stored: dict[str, Any]) -> dict[str, Any]:
    figures = stored.get("figures", {})
    found = {key: value for key, value in figures.items() if not isinstance(value, list)}
    found |= {f"{stage}_seconds": value for stage, value in stored.get("timings", {}).items()}
    memory = stored.get("memory", {})
    return found | {f"{key}_mb": size / 1e6 for key, size in memory.items() if size}


def telling_keys(records: list[Record], with_seeds: bool = False) -> pd.DataFrame:
    """For each job, just enough of its keys to tell it from those with other keys, as text."""
    keys = pd.DataFrame(map(keys_of, records), dtype=object)
    keys = keys.where(keys.notna(), "").astype(str)
    names = [name for name in keys if name not in _SEEDS]
    names = [name for name in _SEEDS if with_seeds and name in keys] + names
    chosen = [name for name in ("data", "method") if name in keys]
    for name in names:
        if name not in chosen and _n_kinds(keys[[*chosen, name]]) > _n_kinds(keys[chosen]):
            chosen.append(name)
    return keys[sorted(chosen, key=lambda name: name in _SEEDS)]


def _n_kinds(keys: pd.DataFrame) -> int:
    return len(keys.drop_duplicates())


def means_table(records: list[Record]) -> pd.DataFrame | None:
    """Indexed by the telling keys, with the `mean`, `std` and `count` of each measure."""
    runs = [each for each in records if each.status == "finished" and "figures" in each.document]
    if not runs:
        return None
    measures = pd.DataFrame(_figures(record.document) for record in runs)
    measures = measures[[name for name in MEASURES if name in measures]].astype(float)
    keys = telling_keys(runs)
    with np.errstate(invalid="ignore"):  # a price can be infinite
        return measures.groupby([keys[name] for name in keys], sort=False).agg(
            ["mean", "std", "count"]
        )


def growth_table(means: pd.DataFrame) -> pd.DataFrame | None:
    """The slope of log(seconds) against log(rows): over all sizes, and between the last two."""
    if SIZE not in means.index.names:
        return None
    others, rows = [name for name in means.index.names if name != SIZE], []
    for keys, own in means["fit_seconds", "mean"].groupby(others, sort=False):
        sizes = pd.to_numeric(own.index.get_level_values(SIZE), errors="coerce").to_numpy(float)
        order = np.argsort(sizes)
        if len(order) > 1 and np.isfinite(sizes).all():
            x, y = np.log(sizes[order]), np.log(own.to_numpy()[order])
            row = {"least_rows": int(sizes.min()), "most_rows": int(sizes.max())}
            row["exponent"] = np.polyfit(x, y, 1)[0]
            row["last_exponent"] = (y[-1] - y[-2]) / (x[-1] - x[-2])
            rows.append(dict(zip(others, keys, strict=True)) | row)
    return pd.DataFrame(rows) if rows else None
