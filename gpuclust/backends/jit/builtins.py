"""Emit min, max, int and NumPy's constructors in place in compiled loops.

Numba compiles each of them as a function of its own, once for each type of argument. That would be
a fifth of a first call's wait.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import cgutils, ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic
from numba.np.arrayobj import _empty_nd_impl, _parse_shape


def _extreme(beats: Callable[[Any, Any], bool]) -> Any:
    @intrinsic
    def extreme(typing: Any, a: Any, b: Any, c: Any = None) -> Any:
        given = [types.unliteral(each) for each in (a, b, c) if each is not None]
        common = typing.unify_types(*given)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            compare = context.get_function(beats, types.boolean(common, common))
            best = values[0]
            for value in values[1 : len(given)]:
                best = builder.select(compare(builder, (value, best)), value, best)
            return best

        return common(common, common, types.none if c is None else common), emit

    return extreme


@intrinsic
def _int(_: Any, value: Any) -> Any:
    """As in Numba, an integer keeps its type."""
    result = types.unliteral(value) if isinstance(value, types.Integer) else types.int64
    return result(result), lambda _, __, ___, values: values[0]


def _new_array(shape: Any, dtype: Any, filling: Callable[[Any, Any], Any] | None) -> Any:
    """Return the array's type and its code. filling(context, arguments) gives each entry."""
    array_type = types.Array(dtype, parse_shape(shape), "C")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sizes = _parse_shape(context, builder, shape, values[0])
        array = _empty_nd_impl(context, builder, array_type, sizes)
        if filling:
            entry = context.get_value_as_data(builder, dtype, filling(context, values))
            with cgutils.for_range(builder, array.nitems) as loop:
                builder.store(entry, builder.gep(array.data, [loop.index]))
        return array._getvalue()

    return array_type, emit


def _constructor(constant: int | None) -> Any:
    @intrinsic
    def construct(_: Any, shape: Any, dtype: Any = None) -> Any:
        element = types.float64 if dtype is None else parse_dtype(dtype)

        def filling(context: Any, _: Any) -> Any:
            return context.get_constant(element, constant)

        array_type, emit = _new_array(shape, element, None if constant is None else filling)
        return array_type(shape, dtype or types.none), emit

    return construct


@intrinsic
def _full(_: Any, shape: Any, value: Any, dtype: Any = None) -> Any:
    element = types.unliteral(value) if dtype is None else parse_dtype(dtype)
    array_type, emit = _new_array(shape, element, lambda _, values: values[1])
    return array_type(shape, element, dtype or types.none), emit


_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt), "int": _int}
_OF_NUMPY = {
    "empty": _constructor(None),
    "zeros": _constructor(0),
    "ones": _constructor(1),
    "full": _full,
}


@register_pass(mutates_CFG=False, analysis_only=False)
class UseIntrinsics(FunctionPass):
    _name = "gpuclust_use_intrinsics"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for block in function.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if (replacement := _intrinsic_for(function, assignment.value)) is not None:
                    assignment.value = ir.Global("intrinsic", replacement, assignment.loc)
        function._definitions = build_definitions(function.blocks)
        return True


def _intrinsic_for(function: Any, value: Any) -> Any:
    if isinstance(value, ir.Global):
        return _BUILTINS.get(value.name)
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = guard(get_definition, function, value.value)
        if isinstance(owner, ir.Global) and owner.value is np:
            return _OF_NUMPY.get(value.attr)
    return None
