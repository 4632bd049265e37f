"""How the engine compiles its kernels."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use to machine code that is cached on disk and releases the GIL."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
