"""Fit or apply a tree on a file that is read in chunks. The page is made from a sample of it."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuclust import ExplainableClustering, ThresholdTree
from gpuclust.app import summary
from gpuclust.app.applying import SavedTree
from gpuclust.app.fitting import table_model, tree_figures, warn_of_swamping
from gpuclust.app.long_jobs import cluster
from gpuclust.app.meter import Meter
from gpuclust.app.outcome import Outcome
from gpuclust.app.reports.segments import MAX_ENTRIES, MAX_ROWS
from gpuclust.app.settings import (
    Settings,
    column_choice,
    data_path,
    keys_that_need_all_rows,
    preparation,
)
from gpuclust.app.sweeps.references import SharedCenters
from gpuclust.backends import Job, backend_holding, get_backend
from gpuclust.backends.layout import FlatTree
from gpuclust.data import Dataset
from gpuclust.data.chunks import Piece, PieceReader, lazy_points, pieces_of
from gpuclust.data.table import warn_of_count
from gpuclust.distributed.clients import import_extra
from gpuclust.distributed.runners import runner_for
from gpuclust.explainable.builders.tree_builder import subtree_sums
from gpuclust.explainable.tree.routing import tested_values

Router = Callable[[Dataset], tuple[Any, FlatTree]]


class _Labelled(NamedTuple):
    """What one piece adds to the run."""

    table: Any  # Arrow's, for labels.parquet
    warnings: list[str]
    counts: np.ndarray  # the rows at each leaf
    n_filled: int  # the rows that lack a value
    sample: pd.DataFrame
    labels: np.ndarray  # of the sample
    names: pd.Series  # the sample's ids, or its row numbers


def run_in_chunks(settings: Settings, meter: Meter, shared: SharedCenters, folder: Path) -> Outcome:
    if keys := keys_that_need_all_rows(settings):
        raise ValueError(f"a folder is read in chunks, which rules out {' and '.join(keys)}")
    saved = None if settings["tree"] is None else SavedTree(settings)
    with meter.timing("load"):
        pieces = pieces_of(data_path(settings))
        choice = column_choice(settings)._replace(**saved.file_options() if saved else {})
        reader = PieceReader(pieces[0], choice)
    shape = sum(len(piece.rows) for piece in pieces), reader.template.shape[1]
    meter.backend = get_backend(settings["backend"], job=Job.TREES)
    print(summary.heading(settings, shape, meter.backend), flush=True)

    model: Any = (
        None if saved else table_model(settings, preparation(settings, Dataset(reader.template)))
    )
    with cluster(settings, model and model.client) as client:
        if saved:
            saved.match(reader.template)
            tree, router = saved.tree, saved.routable
        else:
            tree = _fitted(model, lazy_points(pieces, reader), client, meter, shared)
            router = partial(_as_fitted, tree)
        with meter.timing("fit" if saved else "labels"):
            outcome = _label_all(
                pieces, partial(_label, reader, tree, router), tree, client, folder
            )
    if model:
        outcome.figures |= tree_figures(model)
        if how := model._preparation:
            outcome.clustered = how.points_of(outcome.data.points)
        if model.scale == "none":
            warn_of_swamping(outcome.data.points)
    if n_dropped := shape[0] - outcome.figures["n_rows"]:
        outcome.figures["n_dropped"] = n_dropped
        warn_of_count(n_dropped, shape[0], "are left out and get no label")
    return replace(outcome, model=model)


def _fitted(
    model: ExplainableClustering, X: Any, client: Any, meter: Meter, shared: SharedCenters
) -> ThresholdTree:
    model.set_params(client=client)
    if model.objective != "spacing":
        shared.give_to(model, X, meter)
    with meter.watching_memory(), meter.timing("fit"):
        model.fit(X)
    return model.set_params(client=None).tree_


def _as_fitted(tree: ThresholdTree, data: Dataset) -> tuple[Any, FlatTree]:
    return tested_values(tree, data.points)


def _label(
    reader: PieceReader, tree: ThresholdTree, router: Router, piece: Piece, share: float
) -> _Labelled:
    """`share` of the rows go into the sample."""
    with warnings.catch_warnings(record=True, action="always") as said:
        data = reader.dataset(piece)
        X, nodes = router(data)
    first = piece.first
    where = f"in rows {first + 1:,} to {first + len(piece.rows):,}, and maybe in later ones"
    X = np.ascontiguousarray(X, np.float64)
    leaves = backend_holding(X).route(X, nodes)
    own = Outcome(data, None, tree.label[leaves], classes=tree.classes)
    rows = np.flatnonzero(np.random.default_rng(first).random(len(X)) < share)
    places = rows if data.kept is None else np.flatnonzero(data.kept)[rows]
    numbers = pd.Series([f"row {first + place + 1:,}" for place in places], dtype="string")
    return _Labelled(
        own.label_table(),
        [f"{where}: {each.message}" for each in said if each.category is UserWarning],
        np.bincount(leaves, minlength=len(tree.feature)),
        int(data.points.isna().any(axis="columns").sum()),
        data.points.iloc[rows],
        own.labels[rows],
        numbers if data.ids is None else data.ids.iloc[places],
    )


def _label_all(
    pieces: list[Piece], label: Any, tree: ThresholdTree, client: Any, folder: Path
) -> Outcome:
    """Write every row's label, and return the outcome for a sample, with the sizes of the whole."""
    import pyarrow.parquet  # slow to import

    file, kept, writer = tempfile.TemporaryFile(dir=folder), [], None  # noqa: SIM115
    said: list[str] = []
    for own in _each_labelled(pieces, label, client):
        writer = writer or pyarrow.parquet.ParquetWriter(file, own.table.schema)
        writer.write_table(own.table)
        kept.append(own[2:])
        said = said or own.warnings
    assert writer
    writer.close()
    for message in said:
        warnings.warn(message, stacklevel=1)

    counts, n_filled, samples, labels, names = zip(*kept, strict=True)
    tree.n_rows = subtree_sums(
        FlatTree(tree.feature, None, tree.left, tree.right), np.sum(counts, axis=0)
    )
    if not tree.n_rows[0]:
        raise ValueError("every row lacks a value")
    warn_of_count(sum(n_filled), tree.n_rows[0], "get the values that the tree stores")
    sizes = np.bincount(tree.label[tree.leaves], tree.n_rows[tree.leaves]).astype(int)
    figures = {"n_rows": int(sizes.sum()), "n_clusters": int(np.count_nonzero(sizes))}
    data = Dataset(pd.concat(samples, ignore_index=True), pd.concat(names, ignore_index=True))
    return Outcome(
        data,
        data.points,
        np.concatenate(labels),
        tree,
        figures=figures | {"cluster_sizes": sizes.tolist()},
        classes=tree.classes,
        saved_labels=file,
    )


def _each_labelled(pieces: list[Piece], label: Any, client: Any) -> Iterator[_Labelled]:
    delayed = import_extra("dask", "reading in chunks").delayed
    n_rows = pieces[-1].first + len(pieces[-1].rows)
    share = min(MAX_ROWS, MAX_ENTRIES // pieces[0].width + 1) / n_rows
    tasks = [delayed(partial(label, piece, share))() for piece in pieces]
    # A few at a time, so that the client never holds all the labels.
    step = 1 if client is None else 2 * max(sum(client.nthreads().values()), 1)
    with runner_for(client, "numpy") as runner:
        for at in range(0, len(tasks), step):
            yield from runner.compute(delayed(list)(tasks[at : at + step]))
