"""Old module names, kept so that the pickles of earlier releases still load.

A pickle names the module of each class in it. When such a class moves, add its old module here.
"""

import importlib
import sys

# Each released module name maps to the module that now holds its classes.
MOVED = {
    "gpuclust.describing": "gpuclust.segments.description",
    "gpuclust.explainable.conditions": "gpuclust.explainable.tree.conditions",
    "gpuclust.explainable.export": "gpuclust.explainable.tree.export",
    "gpuclust.hierarchical.driver": "gpuclust.hierarchical.linkage",
    "gpuclust.hierarchical.misfit": "gpuclust.hierarchical.linkages.custom",
    "gpuclust.metrics.distance": "gpuclust.distances.metric",
}


def keep_old_names() -> None:
    """Let pickle find each moved module by its old name."""
    sys.modules.update({old: importlib.import_module(new) for old, new in MOVED.items()})
