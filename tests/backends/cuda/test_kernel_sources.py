"""Every instantiation compiles with NVRTC as CuPy would compile it. That needs no driver."""

import itertools
import re

import pytest

from gpuclust.backends import layout
from gpuclust.backends.cuda import sources
from gpuclust.backends.layout import Formula, Link, Norm, Refinement, SplitCriterion
from gpuclust.backends.tiled.layout import TILE
from gpuclust.backends.tiled.rounding import LEAST_LENGTH
from tests.backends.cuda import nvrtc

VALUES = {
    "typename": ["float", "double"],
    "bool": ["false", "true"],
    "NORM": [str(int(norm)) for norm in Norm],
    "FORMULA": [str(int(formula)) for formula in Formula if formula < Formula.SQUARED_LENGTH],
    "CRITERION": [str(int(criterion)) for criterion in SplitCriterion],
}
# Minkowski in float64 between clusters of several points: close calls only, and bound by pow.
MAY_SPILL = "nearest_clustersIdLi3ELb1E"
FILES = sorted({kernel.file for kernel in sources.kernels().values()})


def instantiations(file):
    for kernel in sources.kernels().values():
        if kernel.file == file:
            names = [parameter.name for parameter in kernel.template]
            kinds = [each.name if each.type == "int" else each.type for each in kernel.template]
            for values in itertools.product(*(VALUES[kind] for kind in kinds)):
                yield kernel.expression(dict(zip(names, values, strict=True)))


@pytest.mark.slow
@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize("file", FILES)
def test_compiles_without_spills(request, file, cuda):
    known, expressions = nvrtc.architectures(cuda), list(instantiations(file))
    ends = known[:1] if cuda == 12 else known[-1:]
    spilling = []
    for architecture in known if request.config.getoption("thorough") else ends:
        options = [*sources.OPTIONS, f"-arch=sm_{architecture}", "-ftz=true", "--ptxas-options=-v"]
        log = nvrtc.compile_log(cuda, sources.source(file), expressions, options)
        assert log.count("Compiling entry function") == len(expressions)
        found = re.findall(r"properties for (\S+)\n.* (\d+) bytes spill stores", log)
        assert len(found) >= len(expressions)
        spilling += [
            (architecture, name, size)
            for name, size in found
            if size != "0" and MAY_SPILL not in name
        ]
    assert spilling == []


def test_widening_is_one_conversion_that_keeps_subnormals():
    """The emulator has its own form of it, so only the PTX can show this."""
    nvrtc.architectures(13)  # skips without that NVRTC
    from cupy.cuda import nvrtc as compiler

    kernel = "__global__ void probe(const float* in, double* out) { *out = widen(*in); }"
    program = compiler.createProgram(sources.source("common.cuh") + kernel, "probe.cu", [], [])
    compiler.compileProgram(program, [*sources.OPTIONS, "-arch=compute_75", "-ftz=true"])
    ptx = compiler.getPTX(program).decode()
    compiler.destroyProgram(program)
    assert re.findall(r"\S+\.f(?:32|64)\b", re.sub(r"\b(ld|st)\.\S+", "", ptx)) == ["cvt.f64.f32"]


@pytest.mark.parametrize("file", FILES)
def test_the_launcher_knows_every_kernel(file):
    known = [kernel for kernel in sources.kernels().values() if kernel.file == file]
    assert sources.source(file).count("__global__") == len(known)


def test_constants_agree_with_python(emulation):
    from gpuclust.backends.cuda import launcher, pair_distances
    from gpuclust.backends.cuda.linkage import quantize
    from gpuclust.backends.cuda.trees import columns, stretches

    shared = "GONE", "N_NEIGHBORS", "UNKNOWN", "MOST_JOINED_PARTS", "CANCELLATION", "CLOSE_SHARE"
    expected = {name: getattr(layout, name) for name in shared}
    expected |= {
        "TILE": TILE,
        "PAIR_LANES": pair_distances.PAIR_LANES,
        "LEAST_LENGTH": LEAST_LENGTH,
    }
    expected |= {"THREADS": launcher.THREADS, "WARP": launcher.WARP}
    expected |= {"SHARED_EDGES": columns.SHARED_EDGES, "NARROW": stretches.NARROW}
    expected |= {"SHARED_WORDS": stretches.SHARED_WORDS}
    expected |= {"LAYER": quantize.LAYER, "SHEET": quantize.SHEET}
    expected |= {
        member.name: member.value
        for member in (*Norm, *Formula, *Link, *Refinement, *SplitCriterion)
    }
    text = "".join(
        map(sources.source, ("pair_distances.cu", "quantize.cu", "columns.cu", "fragments.cuh"))
    )
    found = dict(re.findall(r"([A-Z_]+) = (-?\d[\de-]*)", text))
    assert {name: float(found[name]) for name in expected} == expected
