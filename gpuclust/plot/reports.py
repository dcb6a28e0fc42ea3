"""The figures on the page of a run.

They bypass pyplot, so they need no display and are freed as soon as they are saved.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from gpuclust.plot.merges import dendrogram
from gpuclust.plot.profiles import criteria
from gpuclust.plot.style import cluster_color

_LINKAGE_KEYS = "silhouette", "max_diam", "kmeans_cost", "sep_min", "min_spacing", "cs_ratio_av"


def color(label: int) -> str:
    """Return a cluster's colour in hexadecimal, so that the page's tables match its figures."""
    return to_hex(cluster_color(label))


def cut_dendrogram(Z: np.ndarray, n_clusters: int, labels: Any) -> Figure:
    """Draw the dendrogram with its cut into n_clusters marked."""
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    dendrogram(Z, n_clusters, labels=labels, ax=figure.add_subplot())
    return figure


def marked_criteria(profile: pd.DataFrame, k: int) -> Figure:
    """Draw the criteria that have values against the number of clusters, with a line at k."""
    keys = _LINKAGE_KEYS if _LINKAGE_KEYS[0] in profile else profile.columns
    keys = [key for key in keys if profile[key].notna().any()]
    n_rows = -(-len(keys) // 3)
    figure = Figure(figsize=(10, 2.7 * n_rows), layout="constrained")
    panels = [figure.add_subplot(n_rows, 3, place + 1) for place in range(len(keys))]
    for ax in criteria(profile, keys, axes=panels):
        ax.axvline(k, color="0.2", linestyle="--", linewidth=1)
    return figure
