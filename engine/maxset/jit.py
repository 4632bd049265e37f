"""How the engine compiles its kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba

INTERPRETED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]


def _compiled[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use to machine code that is cached on disk and releases the GIL."""
    return _compiled(function, nogil=True, cache=True)


def lean_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """A kernel that may not allocate. It counts no references, which can cost more than a small loop."""
    return _compiled(function, nogil=True, cache=True, _nrt=False)


def step[Function: Callable[..., object]](function: Function) -> Function:
    """A lean part of a kernel. Only kernels can call it, which spares compiling an entry point for Python."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)
