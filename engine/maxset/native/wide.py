"""Arithmetic on products that need 128 bits."""

from typing import Any

from llvmlite import ir
from numba import types

from maxset.native.intrinsics import compiled_as


def _cross_difference(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, word, real = ir.IntType(128), ir.IntType(64), ir.DoubleType()
        a, b, c, d = (builder.sext(number, wide) for number in args)
        exact = builder.sub(builder.mul(a, b), builder.mul(c, d))
        # Plainly: exact == high * 2**64 + low, both signed. LLVM cannot turn 128 bits into a float alone.
        low = builder.trunc(exact, word)
        high = builder.trunc(builder.ashr(builder.sub(exact, builder.sext(low, wide)), wide(64)), word)
        return builder.fadd(
            builder.fmul(builder.sitofp(high, real), real(2.0**64)), builder.sitofp(low, real)
        )

    return types.float64(types.int64, types.int64, types.int64, types.int64), emit


@compiled_as(_cross_difference)
def cross_difference(a: int, b: int, c: int, d: int) -> float:
    """Rounded only at the end, so its sign is always right."""
    return float(int(a) * int(b) - int(c) * int(d))
