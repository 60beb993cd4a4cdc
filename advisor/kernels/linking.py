"""Helpers are optimised once, inside the kernels that use them.

Numba optimises every helper and makes machine code for it, and then does both again in each of its callers. Only the
kernel's own code ever runs, and the rest is over half of the time that compiling takes.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        if not self._is_only_linked():
            passes, builder = self._codegen._module_pass_manager()  # without Numba's first round, for reference counts
            passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        if self._is_only_linked():
            self._finalized = True
            self._get_module_for_linking()  # keeps the code for its callers
            for function in self._final_module.functions:
                if not function.is_declaration:
                    function.linkage = "available_externally"
        super()._finalize_final_module()

    def _is_only_linked(self) -> bool:
        """Python cannot call it."""
        names = [function.name for function in self._final_module.functions if not function.is_declaration]
        return any(name.startswith("_ZN") for name in names) and not any(
            name.startswith("_ZN7cpython") for name in names
        )


@contextmanager
def optimising_only_kernels() -> Iterator[None]:
    with global_compiler_lock:  # so that no one else's code is compiled meanwhile
        codegen = cpu_target.target_context.codegen()
        usual, codegen._library_class = codegen._library_class, _Library
        try:
            yield
        finally:
            codegen._library_class = usual
