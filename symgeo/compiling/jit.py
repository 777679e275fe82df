"""Turn LLVM's intermediate representation into machine code, with llvmlite, which is imported on first need."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

# Choosing instructions with care takes time that grows faster than the length of a function.
_MAX_OPTIMISED_LINES = 3_000
_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM in the middle of another thread's work
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


@cache
def available() -> bool:
    """Whether llvmlite is installed. It has no wheels for some platforms."""
    try:
        import llvmlite.binding as llvm
    except (ImportError, OSError):
        return False
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return True


@lru_cache(maxsize=256)
def compile_ir(text: str, name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """The function ``name`` of this module, with a signature of ctypes. It releases the GIL. Needs `available`."""
    import llvmlite.binding as llvm

    with _LOCK:
        available()
        machine = llvm.Target.from_default_triple().create_target_machine(
            cpu=llvm.get_host_cpu_name(),
            features=llvm.get_host_cpu_features().flatten(),
            opt=int(text.count("\n") <= _MAX_OPTIMISED_LINES),
            jit=True,
        )
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        function: Any = ctypes.CFUNCTYPE(result, *parameters)(engine.get_function_address(name))
    function.engine = engine  # which owns the code
    return function
