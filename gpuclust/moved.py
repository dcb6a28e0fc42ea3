"""The modules that stored pickles name, under the names that they had then."""

import importlib
import sys

MOVED = {
    "gpuclust.explainable.conditions": "gpuclust.explainable.tree.conditions",
    "gpuclust.explainable.export": "gpuclust.explainable.tree.export",
    "gpuclust.hierarchical.driver": "gpuclust.hierarchical.linkage",
    "gpuclust.hierarchical.misfit": "gpuclust.hierarchical.linkages.custom",
    "gpuclust.metrics.distance": "gpuclust.distances.metric",
}


def keep_old_names() -> None:
    """Let pickle find each moved module by its old name."""
    sys.modules.update({old: importlib.import_module(new) for old, new in MOVED.items()})
