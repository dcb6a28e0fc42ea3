"""Numba's compiler, without the work whose results no loop uses.

Numba optimises every helper and turns it into machine code. Then it links the helper's IR into each
caller and does both again. Here a helper stops at its IR, so only the loop that Python calls pays.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.untyped_passes import InlineInlinables

from gpuclust.backends.jit.builtins import UseIntrinsics


class _LoopLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module repeat those over each function, so these go."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_LoopLibrary):
    def _optimize_final_module(self) -> None:
        """The loop that links this helper optimises it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LoopCompiler(Compiler):
    library_class: type = _LoopLibrary

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(UseIntrinsics, InlineInlinables)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        library.enable_object_caching()
        self.state.library = library
        # The compiler makes millions of objects, and each collection would visit them all.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(LoopCompiler):
    library_class = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        # Numba finds a helper's IR by its entry point, which must be a built-in but is not called.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context = result.target_context
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
