"""The CUDA sources in kernels/, and the signatures of the kernels in them."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

OPTIONS = ("--std=c++17",)
_KERNEL = re.compile(
    r"(?:template <([^>]*)>\s*)?__global__ void __launch_bounds__\([^)]*\)\s+(\w+)\(([^)]*)\)"
)


class Parameter(NamedTuple):
    type: str
    is_array: bool
    name: str


class Kernel(NamedTuple):
    name: str
    file: str
    template: tuple[Parameter, ...]  # of type "typename", "int" or "bool"
    parameters: tuple[Parameter, ...]

    def expression(self, values: dict[str, str]) -> str:
        """Return the name of one instantiation."""
        arguments = ", ".join(values[parameter.name] for parameter in self.template)
        return f"{self.name}<{arguments}>" if self.template else self.name


@cache
def paths() -> dict[str, Path]:
    """Find each file by its name alone, as an #include does. No two have the same."""
    return {file.name: file for file in sorted(Path(str(files("gpuclust.kernels"))).rglob("*.cu*"))}


def _read(file: str) -> str:
    return paths()[file].read_text(encoding="utf-8")


@cache
def source(file: str) -> str:
    """Return a file with its headers inlined. CuPy's cache does not look into included files."""
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = _read(name).replace("#pragma once\n", "")
        return re.sub(r'#include "(.+)"', lambda include: expand(include[1]), text)

    return expand(file)


def _parameters(text: str) -> tuple[Parameter, ...]:
    declarations = re.findall(r"(\w+)(\*?)\s+(\w+)\s*(?:,|$)", text)
    return tuple(Parameter(kind, bool(star), name) for kind, star, name in declarations)


@cache
def kernels() -> dict[str, Kernel]:
    return {
        name: Kernel(name, file, _parameters(template), _parameters(parameters))
        for file in paths()
        if file.endswith(".cu")
        for template, name, parameters in _KERNEL.findall(_read(file))
    }
