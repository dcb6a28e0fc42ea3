"""What a run found, and the files that hold it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpuclust import ThresholdTree
from gpuclust.app import run_folder
from gpuclust.data import Dataset
from gpuclust.explainable import LabelRules


@dataclass
class Outcome:
    data: Dataset  # in its own units, as are the trees
    clustered: Any  # the points as they were scaled
    labels: np.ndarray  # from 0; for a tree with classes, places in that list
    tree: ThresholdTree | None = None
    linkage: np.ndarray | None = None
    rules: LabelRules | None = None  # for the clusters of a linkage
    figures: dict[str, Any] = field(default_factory=dict)  # those that only the model knows

    def files(self) -> dict[str, run_folder.Writer]:
        writers = {"labels.csv": run_folder.spreadsheet(self._labelled_rows())}
        if self.tree:
            writers["tree.json"] = run_folder.text(self.tree.to_json())
        if self.linkage is not None:
            writers["linkage.npy"] = run_folder.npy(self.linkage)
        if self.rules:
            writers["rules.json"] = run_folder.text(self.rules.tree.to_json())
        return writers

    def _labelled_rows(self) -> pd.DataFrame:
        classes = self.tree and self.tree.classes
        labels = pd.Series(np.array(classes)[self.labels] if classes else self.labels)
        if (kept := self.data.kept) is not None:
            labels = labels.astype(object).set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
        if (ids := self.data.ids) is None:
            return pd.DataFrame({"label": labels})
        name = "id" if str(ids.name).casefold() == "label" else ids.name
        return pd.DataFrame({name: ids.reset_index(drop=True), "label": labels})
