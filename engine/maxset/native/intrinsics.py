"""Machine operations that Numba has no spelling for. They check no index.

Each is given twice: plainly, which says what it means and runs when the JIT is off, and as LLVM instructions.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from maxset.native.jit import CPU_FEATURES, INTERPRETED, step

# Numba tests a signed index for counting from the end, which is much of the work of a tight loop.
unsigned = np.uint64
signed = cast(Callable[[Any], int], np.int64)

LANES = 16
HAS_VECTOR_POPCOUNT = "+avx512vpopcntdq" in CPU_FEATURES

llvm: Any = cgutils  # it has no annotations


def compiled_as[Function](operation: Callable[..., Any]) -> Callable[[Function], Function]:
    """`operation` takes the types of the arguments, and returns a signature and what writes the code."""
    compiled: Any = intrinsic(operation)
    return lambda plain: plain if INTERPRETED else compiled


def repeated(builder: Any, number: Any, lanes: int) -> Any:
    """Writes the instructions for a vector with this number in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), lanes)(None))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


@compiled_as(lambda _, word: (types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(*args)))
def bit_count(word: Any) -> int:
    return int(np.bitwise_count(np.uint64(int(word) % 2**64)))


def _lowest_bit(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(*args, llvm.false_bit)


@compiled_as(_lowest_bit)
def lowest_bit(word: Any) -> int:
    """The position of the lowest bit that is set; 64 if none is."""
    return next((place for place in range(64) if int(word) >> place & 1), 64)


@step
def rotate(word: int, places: int) -> int:
    """Rotate towards the high bits."""
    bits = np.uint64(signed(word))
    return signed(bits << np.uint64(places & 63) | bits >> np.uint64(-places & 63))


def _load_word(_: Any, data: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, data, *args)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(data, types.int64), emit


@compiled_as(_load_word)
def load_word(data: Any, index: Any) -> int:
    return int.from_bytes(data[index : index + 8], "little", signed=True)


def _pick(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


@compiled_as(_pick)
def pick(condition: Any, if_true: Any, if_false: Any) -> int:
    """For a choice that is too hard to guess. LLVM would make a branch of it."""
    return int(if_true if condition else if_false)


def _count_below(_: Any, numbers: Any, first: Any, end: Any, limit: Any) -> Any:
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


@compiled_as(_count_below)
def count_below(numbers: Any, first: int, end: int, limit: int) -> int:
    """All LANES numbers from `first` on are read, even past `end`."""
    return int((numbers[first:end][:LANES] < limit).sum())


def _copy(_: Any, target: Any, target_index: Any, source: Any, source_index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to = _address(context, builder, target, args[0], args[1])
        start = _address(context, builder, source, args[2], args[3])
        llvm.raw_memmove(builder, to, start, args[4], target.dtype.bitwidth // 8)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@compiled_as(_copy)
def copy(target: Any, target_index: int, source: Any, source_index: int, count: int) -> None:
    """Between two contiguous arrays of one type. They may overlap."""
    target[target_index : target_index + count] = source[source_index : source_index + count]


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), llvm.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [llvm.voidptr_t, flag, flag, flag])
        function = llvm.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # to read, to keep, as data

    return types.void(array, types.int64), emit


@compiled_as(_prefetch)
def prefetch(array: Any, index: int) -> None:
    """Start to bring `array[index]` into the cache, without waiting for it."""
