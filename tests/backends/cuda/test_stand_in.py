"""The stand-in offers nothing that the real CuPy lacks, and takes its arguments in the same way."""

import ast
import inspect
import re
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest

from tests.emulator.switch import emulated_cuda

OWN = {"emulation", "check_margin"}  # for the tests


def offered():
    """Each public name, as a path from the package."""
    with emulated_cuda():
        import cupy

        found = {}
        for prefix, module in {"": cupy, "cuda.": cupy.cuda, "random.": cupy.random}.items():
            for name, value in vars(module).items():
                if getattr(value, "__module__", "").startswith("cupy"):
                    found[prefix + name] = value
        found |= {"cuda.runtime": cupy.cuda.runtime, "RawKernel": cupy.raw.RawKernel}
    for path, owner in list(found.items()):
        if isinstance(owner, type | SimpleNamespace):
            found |= {f"{path}.{name}": value for name, value in vars(owner).items()}
    helpers = {"random.store", "RawKernel", "cuda.runtime"}
    return {
        path: value
        for path, value in found.items()
        if not (name := path.rpartition(".")[2]).startswith("_")
        and name not in OWN
        and path not in helpers
    }


def real_signature(function):
    """Cython keeps it only as the first line of the docstring, with C's types."""
    try:
        if not isinstance(function, type):
            return inspect.signature(function)
    except ValueError:
        pass
    listed = re.search(r"\((.*)\)", function.__doc__.partition("\n")[0].partition(" -> ")[0])[1]
    untyped = re.sub(r"\b[\w.]+ (?=\w)", "", listed).replace("\\*", "*")
    arguments = ast.parse(f"lambda {untyped}: 0", mode="eval")
    return inspect.signature(eval(compile(arguments, "CuPy", "eval"), {"numpy": np, "cupy": np}))


def mismatch(ours, real):
    ours, real = (
        [each for each in signature.parameters.values() if each.name != "self"]
        for signature in (ours, real)
    )
    by_name = {each.name: each for each in real}
    for place, own in enumerate(ours):
        if own.kind is own.VAR_POSITIONAL:
            continue
        theirs = real[place] if own.kind is own.POSITIONAL_ONLY else by_name.get(own.name)
        if theirs is None:
            return f"there is no {own.name}"
        if own.kind is own.POSITIONAL_OR_KEYWORD and real.index(theirs) != place:
            return f"{own.name} is in another place"
        if own.default is not own.empty and own.default != theirs.default:
            return f"{own.name} has another default"
    return None


@pytest.mark.parametrize(("path", "ours"), offered().items(), ids=offered())
def test_the_real_cupy_has_it(path, ours):
    import cupy

    assert "emulated" not in cupy.__version__
    real = reduce(getattr, path.split("."), cupy)
    # Of the classes, gpuclust calls only these.
    called = "RawModule", "cuda.Device", "cuda.UnownedMemory"
    if callable(ours) and (path in called or not isinstance(ours, type)):
        assert mismatch(inspect.signature(ours), real_signature(real)) is None


@pytest.mark.parametrize(
    ("ours", "message"),
    [
        (lambda a, stable=True: 0, "no stable"),
        (lambda a, kind=None: 0, "another place"),
        (lambda a, axis=0: 0, "another default"),
    ],
)
def test_a_mismatch_is_found(ours, message):
    import cupy

    assert message in mismatch(inspect.signature(ours), real_signature(cupy.argsort))
