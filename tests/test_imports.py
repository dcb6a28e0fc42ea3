"""Imports go one way, counting those inside functions."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import gpuclust

ROOT = Path(__file__).parents[1]
# Each may import from those before it, and from itself.
LAYERS = [
    {"progress"},
    {"backends", "display", "moved", "options"},
    {"forests", "validation"},
    {"distances", "distributed"},
    {"tables"},
    {"base"},
    {"hierarchical"},
    {"choosing"},
    {"explainable"},
    {"describing", "metrics"},
    {"data", "plot", "theory"},
    {"app"},
    {"__main__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "gpuclust").rglob("*.py")
}


def imported(nodes):
    """The modules of gpuclust. A name from the package itself counts as its own module."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            for each in node.names:
                if (inner := f"{node.module}.{each.name}") in FILES:
                    yield inner
                else:
                    is_public = node.module == "gpuclust"
                    yield getattr(gpuclust, each.name).__module__ if is_public else node.module


def test_layers():
    wrong = []
    for name, file in FILES.items():
        for other in imported(ast.walk(ast.parse(file.read_text()))):
            if "gpuclust" not in (name, other):
                own, used = name.split(".")[1], other.split(".")[1]
                wrong += [(name, other)] * (own != used and LEVELS[used] >= LEVELS[own])
    assert wrong == []


def test_dask_loads_only_for_a_client():
    program = "import sys, gpuclust; gpuclust.linkage([[0], [1]]); sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_no_cycles():
    graph = {name: set(imported(ast.parse(file.read_text()).body)) for name, file in FILES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(FILES)


def test_only_the_cuda_backend_imports_cupy():
    users = {name for name, file in FILES.items() if "import cupy" in file.read_text()}
    assert all(
        name.startswith("gpuclust.backends.cuda.") for name in users - {"gpuclust.backends.gpu"}
    )
