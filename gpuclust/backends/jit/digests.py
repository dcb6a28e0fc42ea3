"""A digest of all that decides a loop's machine code, and of nothing else.

Comments, docstrings, line numbers, paths and file times are left out, so a cached loop outlives a
reinstall, and an upgrade that changes other loops.
"""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, types
from numba.core.dispatcher import Dispatcher

_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")


def loop_digest(function: Any, arguments: tuple[Any, ...], processor: Any) -> str:
    """Return the digest of one signature of a loop, whose `arguments` are Numba's types."""
    versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
    settings = [getattr(config, name) for name in _SETTINGS]
    compiler = [
        _file_digest(Path(__file__).with_name(f"{name}.py"))
        for name in ("__init__", "builtins", "pipeline")
    ]
    signature = list(map(_type_description, arguments))
    return _hash([versions, settings, processor, compiler, _function_digest(function), signature])


def _hash(description: Any) -> str:
    return hashlib.sha256(repr(description).encode()).hexdigest()


def _type_description(kind: Any) -> Any:
    """Name a type in full. Numba's own name for a named tuple lacks its fields."""
    if isinstance(kind, types.BaseNamedTuple):
        fields = kind.fields, list(map(_type_description, kind.types))
        return str(kind), kind.instance_class.__module__, fields
    return str(kind)


@cache
def _function_digest(function: FunctionType) -> str:
    """Digest a function with all the helpers and constants that it reaches, none recursive."""
    parts = list(_with_inner_code(function.__code__))
    code = [
        (
            (part.co_code, part.co_names, part.co_varnames, part.co_argcount),
            [each for each in part.co_consts if not isinstance(each, CodeType | str)],
        )
        for part in parts
    ]
    names = sorted({name for part in parts for name in part.co_names} & function.__globals__.keys())
    read = [function.__globals__[name] for name in names]
    read += [cell.cell_contents for cell in function.__closure__ or ()]
    # A name may be an attribute that is spelled as the function itself is.
    read = [each for each in read if getattr(each, "py_func", None) is not function]
    # Loading machine code imports the modules that it came from, so a moved function is new.
    return _hash([function.__module__, code, function.__defaults__, list(map(_description, read))])


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _description(value: Any) -> Any:
    if isinstance(value, Dispatcher):
        return _function_digest(value.py_func), value.targetoptions
    if isinstance(value, ModuleType):
        is_ours = value.__name__.startswith("gpuclust.")
        return value.__name__, is_ours and _file_digest(Path(inspect.getfile(value)))
    if isinstance(value, EnumMeta):
        return value.__module__, dict(value.__members__)
    if isinstance(value, type) or callable(value):
        return getattr(value, "__module__", None), value.__name__, getattr(value, "_fields", None)
    return value


@cache
def _file_digest(file: Path) -> str:
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        is_documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if is_documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return _hash(ast.dump(tree))
