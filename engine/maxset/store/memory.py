"""Machine operations that Numba has no spelling for. They work inside kernels only, unchecked."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

# Numba tests a signed index for counting from the end, which is much of the work of a tight loop.
unsigned = np.uint64
signed = cast(Callable[[Any], int], np.int64)
lowest_bit = cast(Callable[[Any], int], trailing_zeros)

LANES = 16

_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_llvm: Any = cgutils  # it has no annotations


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def repeated(builder: Any, number: Any, lanes: int) -> Any:
    """Writes the instructions for a vector with this number in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), lanes)(None))


@_operation
def load_word(_: Any, data: Any, index: Any) -> Any:
    """The eight bytes from `data[index]` on, as one integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, data, *args)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(data, types.int64), emit


@_operation
def pick(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice between two integers that is too hard to guess. LLVM would make a branch of it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


@_operation
def count_below(_: Any, numbers: Any, first: Any, end: Any, limit: Any) -> Any:
    """How many of the first LANES in `numbers[first:end]` are below `limit`. All LANES are read."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, flags, word = ir.VectorType(ir.IntType(32), LANES), ir.IntType(LANES), ir.IntType(64)

        limits, lengths = (
            repeated(builder, builder.trunc(number, vector.element), LANES)
            for number in (args[3], builder.sub(args[2], args[1]))
        )
        address = builder.bitcast(_address(context, builder, numbers, *args[:2]), vector.as_pointer())
        below = builder.icmp_signed("<", builder.load(address, align=4), limits)
        inside = builder.icmp_signed("<", vector(list(range(LANES))), lengths)
        return builder.zext(builder.ctpop(builder.bitcast(builder.and_(below, inside), flags)), word)

    return types.int64(types.int32[::1], types.int64, types.int64, types.int64), emit


@_operation
def copy(_: Any, target: Any, target_index: Any, source: Any, source_index: Any, count: Any) -> Any:
    """Copy `count` elements between two contiguous arrays of one type. They may overlap."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to = _address(context, builder, target, args[0], args[1])
        start = _address(context, builder, source, args[2], args[3])
        _llvm.raw_memmove(builder, to, start, args[4], target.dtype.bitwidth // 8)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@_operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = _llvm.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data

    return types.void(array, types.int64), emit
