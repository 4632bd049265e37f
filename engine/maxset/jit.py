"""How the engine compiles its kernels."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])
INTERPRETED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]


def kernel(function: Function) -> Function:
    """Compile on first use to machine code that is cached on disk and releases the GIL."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def step(function: Function) -> Function:
    """Compile a part of a kernel: only kernels may call it, and it may not allocate.

    It needs no entry point for Python, which halves its compile time, and it counts no references to
    its arrays, which would cost more than the work of a small step.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
