"""Kernels that become machine code only where Python calls them.

numba gives every function a Python wrapper, optimises it and makes machine code, and then optimises and translates it
again inside each of its callers. For a kernel that only other kernels call, the first round is wasted.
"""

import functools
from typing import Any

from numba.core import codegen, compiler, environment, registry

from heldout.compiled.bounds import Kernel


class LinkedKernel(Kernel):
    """An ordinary kernel for calls from Python, which hands the calls from kernels to a `_Callee`."""

    @functools.cached_property
    def _callee(self) -> Any:
        return _Callee(self.py_func, {}, self.targetoptions, _CalleeCompiler)

    @property
    def is_compiling(self) -> Any:  # by which numba recognises recursion
        return super().is_compiling or self._callee.is_compiling

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return self._callee.get_call_template(args, kws)

    def get_overload(self, sig: Any) -> Any:
        return self._callee.get_overload(sig)

    def add_overload(self, cres: Any) -> None:
        super().add_overload(cres)
        # A callee needs its environment to raise an error that holds a value. numba sets those of cached code itself.
        for variable in cres.library._final_module.global_variables:
            if found := environment.lookup_environment(variable.name):
                cres.library.codegen.set_env(variable.name, found)


class _Callee(registry.CPUDispatcher):
    _compiler: Any

    def compile(self, sig: Any) -> Any:
        if sig not in self.overloads:
            with self._compiling_counter:
                result = self._compiler.compile(sig, None)._replace(entry_point=object())  # just a key
            self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
            self.overloads[sig] = result


class _CalleeCompiler(compiler.Compiler):
    def __init__(
        self,
        typingctx: Any,
        targetctx: Any,
        library: Any,
        args: Any,
        return_type: Any,
        flags: Any,
        locals: Any,
    ) -> None:
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _ForLinking(targetctx.codegen(), "callee")
        super().__init__(typingctx, targetctx, library, args, return_type, flags, locals)


class _ForLinking(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
