"""Gather the runs under a folder, finished or not, into results.csv, a table and one page."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpuclust.app import errors, experiments, run_folder
from gpuclust.app.reports import results
from gpuclust.app.reports.pages import embedded, embedded_png, render
from gpuclust.app.run_folder import Record
from gpuclust.explainable.tree.conditions import printable

GROWTH = "Fit time grows as rows^exponent, fitted over all the sizes and between the last two."


def gather(root: Path) -> str:
    """Writes the files, and returns the text for the terminal."""
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {str(root)!r}")
    if not (records := results.find_records(root)):
        raise FileNotFoundError(f"there is no run in {str(root)!r}: it holds no result.json")
    tables = {"results.csv": results.results_table(root, records)}
    by_experiment = results.experiment_documents(root, records)
    texts = [experiments.report(documents, root) for documents in by_experiment.values()]
    charts = [file for name in by_experiment for file in sorted(root.glob(f"{name}*.png"))]
    images = {file.stem: embedded_png(file.read_bytes()) for file in charts}
    shown_means = shown_growth = None
    if (means := results.means_table(records)) is not None:
        from gpuclust.plot.sweeps import measures_by_keys  # loads matplotlib

        shown_means, images["The means"] = _shown_means(means), embedded(measures_by_keys(means))
        if (growth := results.growth_table(means)) is not None:
            tables["growth.csv"], shown_growth = growth, growth.map(_shown_number)

    runs, statuses = _runs(root, records), Counter(record.status for record in records)
    failures = [run for run in runs if run["status"] not in ("finished", "no data")]
    tally = f"{len(runs):,} job{'s' * (len(runs) > 1)}: "
    tally += ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    found = {"means": shown_means, "growth": shown_growth, "growth_caption": GROWTH}
    found |= {"experiments": texts, "images": images, "runs": runs, "failures": failures}
    page = render("sweep.html", title=root.resolve().name, tally=tally, **found)
    writers = {name: run_folder.spreadsheet(table) for name, table in tables.items()}
    # The folder of a single run has a report.html of its own.
    writers["results.html" if records[0].folder == root else "report.html"] = run_folder.text(page)
    run_folder.save_derived(root, writers)

    parts = [*texts, _as_text(shown_means), _as_text(shown_growth, GROWTH)]
    lines = ("{name} {status} ({described}): {error}".format(**run) for run in failures)
    parts.append("\n".join(map(printable, lines)))
    parts.append(f"{tally}. Saved in {root}: {', '.join(writers)}")
    return "\n\n".join(filter(None, parts))


def _runs(root: Path, records: list[Record]) -> list[dict[str, Any]]:
    runs, keys = [], results.telling_keys(records, with_seeds=True)
    for place, record in enumerate(records):
        name = record.folder.relative_to(root)
        described = " ".join(f"{key}={value}" for key, value in keys.iloc[place].items() if value)
        link = "report.html" in record.document.get("files", ()) and str(name / "report.html")
        run = {"name": str(name), "described": described, "link": link}
        runs.append(run | {"status": record.status, "error": record.error})
    return runs


def _shown_means(means: pd.DataFrame) -> pd.DataFrame:
    shown = {"runs": means["fit_seconds", "count"]}
    for name in means.columns.unique(0):
        form, pairs = results.MEASURES[name], means[name][["mean", "std"]].to_numpy()
        cells = [" ± ".join(f"{part:{form}}" for part in pair[~np.isnan(pair)]) for pair in pairs]
        shown[name] = pd.Series(cells, means.index)
    return pd.DataFrame(shown).reset_index()


def _shown_number(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.2f}" if isinstance(value, float) else f"{value:,}"


def _as_text(table: pd.DataFrame | None, caption: str = "") -> str:
    if table is None:
        return ""
    cells = table.map(lambda cell: printable(str(cell)) if cell != "" else "")
    return f"{caption}\n{cells.to_string(index=False)}".lstrip("\n")


def main() -> None:
    parser = argparse.ArgumentParser("gpuclust-report", description=__doc__)
    parser.add_argument("folder", type=Path, help="of a sweep or a run, or one that holds many")
    with errors.as_a_command():
        print(gather(parser.parse_args().folder.expanduser()))
