"""Imports go one way, counting those inside functions."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A package imports only from the lines before its own.
LAYERS = [
    {"progress", "version", "writing"},
    {"backends", "display", "options"},
    {"forests", "validation"},
    {"distances", "distributed"},
    {"data"},
    {"tables"},
    {"migrations"},
    {"base", "choosing"},
    {"explainable", "hierarchical"},
    {"metrics"},
    {"segments"},
    {"plot", "theory"},
    {"report"},
    {"app"},
    {"__main__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
# These only gather the public names, for users and for the command.
NAMESPACES = {"gpuclust", "gpuclust.data"}
MOST_MODULES = 24
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "gpuclust").rglob("*.py")
}


def imported(file):
    """The modules of gpuclust that a file imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            inner = (f"{node.module}.{each.name}" for each in node.names)
            yield from (own if own in FILES else node.module for own in inner)


GRAPH = {name: set(imported(file)) for name, file in FILES.items()}


def test_layers():
    wrong = []
    for name in GRAPH.keys() - NAMESPACES:
        own = name.split(".")[1]
        for other in GRAPH[name]:
            used = other.partition(".")[2].partition(".")[0]
            if other in NAMESPACES:
                is_allowed = own == "app"
            else:
                is_allowed = own == used or LEVELS[used] < LEVELS[own]
            if not is_allowed:
                wrong.append((name, other))
    assert wrong == []


def test_no_folder_is_crowded():
    files = [*FILES.values(), *(ROOT / "kernels").rglob("*.cu*")]
    counts = Counter(file.parent for file in files if file.name != "__init__.py")
    assert [folder for folder, count in counts.items() if count > MOST_MODULES] == []


def test_dask_loads_only_for_a_client():
    program = "import sys, gpuclust; gpuclust.linkage([[0], [1]]); sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_no_cycles():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(FILES)


def test_only_the_cuda_backend_imports_cupy():
    users = {name for name, file in FILES.items() if "import cupy" in file.read_text()}
    assert all(
        name.startswith("gpuclust.backends.cuda.") for name in users - {"gpuclust.backends.gpu"}
    )
