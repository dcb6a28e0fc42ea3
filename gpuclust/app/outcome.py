"""What a run found, and the files that hold it."""

import shutil
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from gpuclust import ThresholdTree, to_newick
from gpuclust.app import run_folder
from gpuclust.app.settings import LARGE_ROWS
from gpuclust.choosing import KChoice
from gpuclust.data import Dataset
from gpuclust.explainable import LabelRules


@dataclass
class Outcome:
    """The clustering that a run found. Its trees are in the data's own units."""

    data: Dataset  # As it was loaded, before any scaling.
    clustered: Any  # The points after scaling.
    labels: np.ndarray  # Each row's cluster, from 0. With `classes`, an index into that list.
    tree: ThresholdTree | None = None
    linkage: np.ndarray | None = None
    rules: LabelRules | None = None  # These explain the clusters of a linkage.
    figures: dict[str, Any] = field(default_factory=dict)  # Those that only the model knows.
    classes: list[Any] | None = None  # The labels to show, where they are not 0, 1, 2, ...
    model: Any = None  # The fitted estimator, unless a saved tree was applied.
    choice: KChoice | None = None  # With k=auto.
    # If the file was read in chunks, the rows above are a sample, and this Parquet has them all.
    saved_labels: IO[bytes] | None = None

    @property
    def row_names(self) -> Any:
        """The clustered rows' ids, or their numbers in the file if some were dropped, or None."""
        ids, kept = self.data.ids, self.data.kept
        if kept is None:
            return ids
        return np.flatnonzero(kept) if ids is None else ids[kept]

    def files(self, *, newick: bool) -> dict[str, run_folder.Writer]:
        writers = self._label_files()
        if self.tree:
            writers["tree.json"] = run_folder.text(self.tree.to_json())
        if self.linkage is not None:
            writers["linkage.npy"] = run_folder.npy(self.linkage)
        if newick and self.linkage is None:
            warnings.warn("newick=true saves nothing, since this is no linkage", stacklevel=1)
        elif newick:
            names = self.row_names
            names = names.fillna("") if isinstance(names, pd.Series) else names
            writers["linkage.nwk"] = run_folder.text(to_newick(self.linkage, names))
        if self.rules:
            writers["rules.json"] = run_folder.text(self.rules.tree.to_json())
        return writers

    def labelled_rows(self) -> pd.DataFrame:
        labels = pd.Series(np.array(self.classes)[self.labels] if self.classes else self.labels)
        if (kept := self.data.kept) is not None:
            labels = labels.astype(object).set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
        if (ids := self.data.ids) is None:
            return pd.DataFrame({"label": labels})
        name = "id" if str(ids.name).casefold() == "label" else ids.name
        return pd.DataFrame({name: ids.reset_index(drop=True), "label": labels})

    def label_table(self) -> Any:
        """Return the labelled rows as Arrow's table, with types that do not depend on the rows."""
        import pyarrow  # slow to import

        rows = self.labelled_rows()
        types = {name: pyarrow.string() for name in rows}
        types["label"] = pyarrow.array(np.array(self.classes or [0])).type
        table = pyarrow.Table.from_pandas(rows, pyarrow.schema(types), preserve_index=False)
        return table.replace_schema_metadata()

    def _label_files(self) -> dict[str, run_folder.Writer]:
        if (saved := self.saved_labels) is not None:
            return {"labels.parquet": partial(_move, saved)}
        writers = {"labels.csv": run_folder.spreadsheet(self.labelled_rows())}
        if len(self.labels) > LARGE_ROWS:
            import pyarrow.parquet  # slow to import

            writers["labels.parquet"] = partial(pyarrow.parquet.write_table, self.label_table())
        return writers


def _move(source: IO[bytes], target: IO[bytes]) -> None:
    with source:
        source.seek(0)
        shutil.copyfileobj(source, target)
