"""A primitive's CPU form, its CUDA form and its test are in modules of one name."""

import operator
from pathlib import Path

from gpuclust.backends import Backend, get_backend
from gpuclust.backends.protocols.device import Device

TESTS = Path(__file__).parent
PRIMITIVES = sorted(name for name in set(dir(Backend)) - set(dir(Device)) if name[0] != "_")
# What the two backends share in `binned` is for trees.
FOLDERS = {"cpu": "", "cuda": "", "cpu.trees": "trees", "cuda.trees": "trees", "binned": "trees"}
FOLDERS |= {"cpu.linkage": "linkage", "cuda.linkage": "linkage"}


def place(form):
    """Where the test of this form of a primitive belongs."""
    module = getattr(form, "func", form).__module__
    package, _, name = module.removeprefix("gpuclust.backends.").rpartition(".")
    return TESTS / FOLDERS[package] / f"test_{name}.py"


def test_each_primitive_has_a_twin_and_a_test_of_its_name(emulation):
    cpu, cuda = get_backend("numpy"), get_backend("cuda")
    assert len(PRIMITIVES) > 50
    for name in PRIMITIVES:
        file, on_cpu = place(getattr(cuda, name)), getattr(cpu, name)
        # The CPU needs no module of its own to negate.
        assert on_cpu is operator.neg or place(on_cpu) == file, name
        assert f"device.{name}(" in file.read_text(), name
