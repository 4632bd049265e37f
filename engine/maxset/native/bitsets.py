"""Operations on bitsets, 512 bits at a time.

A bitset is `width` words of an array, and `width` is a multiple of BLOCK. Left to itself, LLVM vectorises
such loops only when they are long, and most of ours are one or two blocks. So each is given twice: in NumPy,
which says what it means and runs when the JIT is off, and as vector code that LLVM fits to the processor.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from maxset.native.intrinsics import compiled_as, llvm, repeated

Words = NDArray[np.int64]

WORD_BITS = 64
BLOCK = 8
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, BLOCK)


class _Code:
    """Writes the LLVM instructions of an operation on one array of words."""

    def __init__(self, builder: Any, words: Any) -> None:
        self.builder = builder
        self.words = words

    def blocks(self, width: Any) -> Any:
        return llvm.for_range_slice(self.builder, _WORD(0), width, _WORD(BLOCK))

    def address(self, start: Any, offset: Any) -> Any:
        word = self.builder.gep(self.words, [self.builder.add(start, offset)])
        return self.builder.bitcast(word, _VECTOR.as_pointer())

    def load(self, start: Any, offset: Any) -> Any:
        return self.builder.load(self.address(start, offset), align=8)

    def common(self, left: Any, right: Any, offset: Any) -> Any:
        return self.builder.and_(self.load(left, offset), self.load(right, offset))

    def call(self, name: str, returns: Any, vector: Any) -> Any:
        shape = ir.FunctionType(returns, [_VECTOR])
        function = llvm.get_or_insert_function(self.builder.module, shape, f"llvm.{name}.v{BLOCK}i64")
        return self.builder.call(function, [vector])


def _vector_code[Function](write: Callable[..., Any]) -> Callable[[Function], Function]:
    """Compile a function of an array and four integers, that returns an integer, to what `write` writes."""

    def operation(_: Any, words: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return write(_Code(builder, context.make_array(words)(context, builder, args[0]).data), *args[1:])

        return types.int64(words, *[types.int64] * 4), emit

    return compiled_as(operation)


def _write_common_weight(code: _Code, left: Any, right: Any, shifts: Any, width: Any) -> Any:
    builder = code.builder
    total = llvm.alloca_once_value(builder, _VECTOR(None))
    with code.blocks(width) as (offset, _):
        rows = code.call("ctpop", _VECTOR, code.common(left, right, offset))
        builder.store(builder.add(builder.load(total), builder.shl(rows, code.load(shifts, offset))), total)
    return code.call("vector.reduce.add", _WORD, builder.load(total))


@_vector_code(_write_common_weight)
def common_weight(words: Words, left: int, right: int, shifts: int, width: int) -> int:
    """The weight of the rows that are in both bitsets."""
    common = words[left : left + width] & words[right : right + width]
    return int((np.bitwise_count(common.view(np.uint64)) << words[shifts : shifts + width]).sum())


def _write_intersect(code: _Code, target: Any, left: Any, right: Any, width: Any) -> Any:
    with code.blocks(width) as (offset, _):
        code.builder.store(code.common(left, right, offset), code.address(target, offset), align=8)
    return target


@_vector_code(_write_intersect)
def intersect(words: Words, target: int, left: int, right: int, width: int) -> int:
    """Store at `target` the rows that are in both bitsets, and return `target`."""
    words[target : target + width] = words[left : left + width] & words[right : right + width]
    return target


def _write_swap(code: _Code, upper: Any, lower: Any, places: Any, low_bits: Any) -> Any:
    builder, start = code.builder, _WORD(0)
    first, second = code.load(upper, start), code.load(lower, start)
    shift, mask = (repeated(builder, word, BLOCK) for word in (places, low_bits))
    change = builder.and_(builder.xor(builder.lshr(first, shift), second), mask)
    builder.store(builder.xor(first, builder.shl(change, shift)), code.address(upper, start), align=8)
    builder.store(builder.xor(second, change), code.address(lower, start), align=8)
    return upper


@_vector_code(_write_swap)
def swap_bits(words: Words, upper: int, lower: int, places: int, low_bits: int) -> int:
    """Swap the `low_bits` of the block at `lower` with those `places` higher at `upper`. Returns `upper`."""
    first, second = words[upper : upper + BLOCK], words[lower : lower + BLOCK]
    # Plainly: where the two differ, so flipping both swaps them.
    change = (first >> places ^ second) & low_bits
    first ^= change << places
    second ^= change
    return upper
