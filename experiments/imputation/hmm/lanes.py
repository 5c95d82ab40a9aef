"""Arithmetic on all the states of the HMM at once, for use inside kernels.

A `lanes` value is STATES float32 numbers that stay in the processor's vector registers, where a numpy array would go
through memory at each step. LLVM cuts it to the width of the processor at hand: SSE, AVX2, AVX-512 or NEON.
It has `+` and `*`, with other lanes or with a number.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

STATES = 128

_FLOATS = ir.VectorType(ir.FloatType(), STATES)
_FAST = ("reassoc", "contract", "nsz")


def rows_of_lanes(rows: int) -> NDArray[np.float32]:
    """Allocate an empty (rows, STATES) array whose rows start on cache lines."""
    spare = np.empty(rows * STATES + 16, dtype=np.float32)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * STATES].reshape(rows, STATES)


def _operation(define: Any) -> Any:
    """Make a numba intrinsic. Its first argument is numba's own, so kernels call it without."""
    return intrinsic(define)


class _Lanes(types.Type):
    """Numba's type of a `lanes` value."""

    pass


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    """Its form in compiled code: one LLVM vector."""

    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _repeat(builder: Any, value: Any) -> Any:
    """Build a vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, STATES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(ir.IntType(32), STATES), None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == _lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Build a pointer to the row, named by the second argument, of the (rows, STATES) array that is the first."""
    kind = signature.args[0]
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    array = context.make_array(kind)(context, builder, arguments[0])
    start = builder.gep(array.data, [builder.mul(row, row.type(STATES))])
    return builder.bitcast(start, ir.VectorType(context.get_data_type(kind.dtype), STATES).as_pointer())


def _define(operation: Any, instruction: str) -> None:
    """Teach numba an arithmetic `operation` on lanes, as this LLVM `instruction`."""

    @type_callable(operation)
    def _(context: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, _Lanes, types.Number)
    @lower_builtin(operation, types.Number, _Lanes)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (_as_lanes(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return getattr(builder, instruction)(left, right, flags=_FAST)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")


@_operation
def spread(typer: Any, number: Any) -> Any:
    """Put the same number in every lane."""
    return _lanes(number), lambda context, builder, _, arguments: _as_lanes(context, builder, arguments[0], number)


@_operation
def load(typer: Any, array: Any, row: Any) -> Any:
    """Read `array[row]`, of a C-ordered (rows, STATES) float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=4)

    return _lanes(array, row), generate


@_operation
def store(typer: Any, array: Any, row: Any, values: Any) -> Any:
    """Write `array[row] = values`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=4)

    return types.void(array, row, values), generate


@_operation
def compare(typer: Any, words: Any, row: Any, word: Any, mask: Any, if_same: Any, if_not: Any) -> Any:
    """Choose for each state by whether its alleles match `word` at the markers in `mask`.

    That is `np.where(words[row] & mask == word & mask, if_same, if_not)`, of a C-ordered (rows, STATES) uint32 array.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_row(context, builder, signature, arguments), align=4)
        wanted, among = (
            _repeat(builder, context.cast(builder, arguments[i], signature.args[i], words.dtype)) for i in (2, 3)
        )
        differences = builder.and_(builder.xor(loaded, wanted), among)
        return builder.select(
            builder.icmp_unsigned("==", differences, ir.Constant(differences.type, None)),
            _as_lanes(context, builder, arguments[4], if_same),
            _as_lanes(context, builder, arguments[5], if_not),
        )

    return _lanes(words, row, word, mask, if_same, if_not), generate


@_operation
def total(typer: Any, values: Any) -> Any:
    """Sum over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        add_up = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{STATES}f32")
        return builder.call(add_up, [ir.FloatType()(0), arguments[0]], fastmath=_FAST)

    return types.float32(values), generate


@_operation
def alleles_among(typer: Any, words: Any, row: Any, weights: Any, least: Any) -> Any:
    """Give the markers at which any, and those at which all, of the states that weigh `least` or more have allele 1.

    Both are words, made of `words[row]` of a C-ordered (rows, STATES) uint32 array.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_row(context, builder, signature, arguments), align=4)
        counts = builder.fcmp_ordered(">=", arguments[2], _as_lanes(context, builder, arguments[3], least))
        kind, reduced = ir.FunctionType(ir.IntType(32), [loaded.type]), []
        for name, neutral in ("or", 0), ("and", -1):
            reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.{name}.v{STATES}i32")
            among = builder.select(counts, loaded, _repeat(builder, ir.IntType(32)(neutral)))
            reduced.append(builder.call(reduce, [among]))
        return context.make_tuple(builder, signature.return_type, reduced)

    return types.UniTuple(types.uint32, 2)(words, row, weights, least), generate


@_operation
def lowest_bit(typer: Any, word: Any) -> Any:
    """Give the place of the lowest bit that is set in a word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(context.cast(builder, arguments[0], word, types.intp), ir.IntType(1)(0))

    return types.intp(word), generate
