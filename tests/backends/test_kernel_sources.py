"""Every instantiation compiles with NVRTC as CuPy would compile it. That needs no driver."""

import itertools
import re

import pytest

from gpuclust.backends.cuda import sources
from gpuclust.backends.layout import GONE, SHORTLIST, TILE, Charge, Link, Norm

VALUES = {
    "typename": ["float", "double"],
    "bool": ["false", "true"],
    "NORM": [str(int(norm)) for norm in Norm],
    "CHARGE": [str(int(charge)) for charge in Charge],
}
FILES = sorted({kernel.file for kernel in sources.kernels().values()})


def instantiations(file):
    for kernel in sources.kernels().values():
        if kernel.file == file:
            names = [parameter.name for parameter in kernel.template]
            kinds = [each.name if each.type == "int" else each.type for each in kernel.template]
            for values in itertools.product(*(VALUES[kind] for kind in kinds)):
                yield kernel.expression(dict(zip(names, values, strict=True)))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("file", FILES)
def test_compiles_without_spills(file, architecture):
    from cupy.cuda import nvrtc

    expressions = list(instantiations(file))
    program = nvrtc.createProgram(sources.source(file), file, [], [])
    for expression in expressions:
        nvrtc.addNameExpression(program, expression)
    options = [*sources.OPTIONS, f"-arch={architecture}", "-ftz=true", "--ptxas-options=-v"]
    try:
        nvrtc.compileProgram(program, options)
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    log = nvrtc.getProgramLog(program)
    assert log.count("Compiling entry function") == len(expressions)
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}


@pytest.mark.parametrize("file", FILES)
def test_the_launcher_knows_every_kernel(file):
    known = [kernel for kernel in sources.kernels().values() if kernel.file == file]
    assert sources.source(file).count("__global__") == len(known)


def test_constants_agree_with_python(emulation):
    from gpuclust.backends.cuda import launcher, tiles

    expected = {"TILE": TILE, "SHORTLIST": SHORTLIST, "PAIR_LANES": tiles.PAIR_LANES}
    expected |= {"THREADS": launcher.THREADS, "WARP": launcher.WARP, "GONE": GONE}
    expected |= {member.name: member.value for member in (*Norm, *Link, *Charge)}
    found = dict(re.findall(r"([A-Z_]+) = (\d+)", sources.source("pair_distances.cu")))
    assert {name: int(found[name]) for name in expected} == expected
