"""How the engine compiles its kernels. Every file that has one imports `maxset.native`."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.codegen import get_host_cpu_features

_config: Any = numba.config
INTERPRETED = bool(_config.DISABLE_JIT)
# Those that the kernels are compiled for, which in an image are not the host's own.
CPU_FEATURES: str = get_host_cpu_features() if _config.CPU_FEATURES is None else _config.CPU_FEATURES  # type: ignore[no-untyped-call]


def _sources_digest() -> str:
    sources = map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))
    kernels = b"".join(text for text in sources if b"maxset.native" in text)
    target = f"{numba.__version__} {sys.version} {_config.CPU_NAME} {CPU_FEATURES}"
    return hashlib.sha256(kernels + target.encode()).hexdigest()[:12]


# Numba names a cache file after its function. It misses a change to a kernel in another file, and fails on a
# cache whose types have moved, so each version of the kernels gets names of its own.
_VERSION = _sources_digest()


def _compiled[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_VERSION}"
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


def rare_step[Function: Callable[..., object]](function: Function) -> Function:
    """A step that stays a call, so that it takes no registers from the loop around it."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def cache_file(compiled: Any, name: str) -> Path:
    """A path in the folder that holds this kernel's machine code, for this version and processor."""
    return Path(compiled.stats.cache_path, f"{name}_{_VERSION}")
