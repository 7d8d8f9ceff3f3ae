"""Eight floats at a time, for loops too short for the compiler to vectorise by itself.

Inside kernels only. `+`, `-` and `*` work lane by lane. LLVM turns the vectors into whatever
the processor has: one AVX-512 register, two of AVX2, four of NEON.

The C library's exponential takes one number a call, so there is one for lanes here:

    exp(-x) = 2^n 2^r,  where n + r = -x log2(e), n is whole and |r| <= 1/2

2^r is a polynomial, and n is added to the bits of its exponent.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gmbl.arrays import Floats
from gmbl.engine.runtime.jit import kernel

WIDTH = 8

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(None)
    first = builder.insert_element(empty, value, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, WIDTH)(None))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """repeat(value): the value in every lane."""
    return _lanes(types.float64), lambda context, builder, _, args: _repeat(builder, args[0])


@intrinsic
def load(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """load(array, start, count): `array.flat[start:]` in the first `count` lanes, 0 in the rest."""
    if array.dtype != types.float64 or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args[:2])
        numbers = ir.VectorType(args[2].type, WIDTH)(list(range(WIDTH)))
        wanted = builder.icmp_signed("<", numbers, _repeat(builder, args[2]))
        arguments = [address, _INDEX(8), wanted, _VECTOR(None)]
        kind = ir.FunctionType(_VECTOR, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{WIDTH}f64.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _lanes(array, types.int64, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """store(array, start, values): write all lanes to `array.flat[start:]`."""
    if array.dtype != types.float64 or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _lanes), generate


@intrinsic
def shifted(typing: Any, before: Any, values: Any) -> Any:
    """shifted(before, values): the values moved up a lane, after the last lane of `before`."""
    picks = ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH - 1, 2 * WIDTH - 1)))
    return _lanes(_lanes, _lanes), lambda _, builder, __, args: builder.shuffle_vector(*args, picks)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """if_less(a, b, then, otherwise): in each lane, `then if a < b else otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return _lanes(_lanes, _lanes, _lanes, _lanes), generate


@intrinsic
def lane(typing: Any, values: Any, index: Any) -> Any:
    """lane(values, index): one of the values."""
    return types.float64(_lanes, types.int64), lambda _, builder, __, args: builder.extract_element(
        *args
    )


@intrinsic
def total(typing: Any, values: Any) -> Any:
    """total(values): their sum, added in pairs."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        while (half := sums.type.count // 2) >= 1:
            picks = [ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half)]
            sums = builder.fadd(*[builder.shuffle_vector(sums, sums, pick) for pick in picks])
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_lanes), generate


@intrinsic
def below(typing: Any, values: Any, limit: Any) -> Any:
    """below(values, limit): an integer with bit i set where lane i is less than the limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered("<", args[0], _repeat(builder, args[1]))
        return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_lanes, types.float64), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """lowest_bit(bits): the place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.true_bit
    )


@kernel(inline=True, allocates=False)
def first_lanes(count: int) -> int:
    """An integer with the bits of the first `count` lanes set."""
    return (1 << (count if count < WIDTH else WIDTH)) - 1


@intrinsic
def root(typing: Any, values: Any) -> Any:
    """root(values): their square roots."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.sqrt.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _lanes(_lanes), generate


def _lane_by_lane(operation: Any) -> Any:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda _, builder, __, args: operation(builder, *args)

    return apply


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda a, b: _lanes if a == b == _lanes else None

    @lower_builtin(symbol, _LanesType, _LanesType)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=("contract",))


lesser = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.isub, "fsub")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


_LOG2_E = math.log2(math.e)
# Adding this rounds to a whole number, and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
# (2**r - 1) / r for |r| <= 1/2, interpolated at ten Chebyshev points; highest power first.
_SERIES = (
    7.070977866508139e-09,
    1.0205905413765595e-07,
    1.3215451633221434e-06,
    1.5252672924850737e-05,
    0.00015403530424776529,
    0.0013333558200794592,
    0.009618129107618665,
    0.05550410866465167,
    0.24022650695910075,
    0.6931471805599462,
)


@intrinsic
def _scaled_below(typing: Any, values: Any, rounded: Any, x: Any, limit: Any) -> Any:
    """values * 2**n, where n is in the lowest bits of `rounded`; but 0 unless x < limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), WIDTH)
        exponent = builder.shl(builder.bitcast(args[1], integers), integers([52] * WIDTH))
        bits = builder.add(builder.bitcast(args[0], integers), exponent)
        kept = builder.fcmp_ordered("<", args[2], args[3])
        return builder.select(kept, builder.bitcast(bits, args[0].type), args[0].type(None))

    return values(values, values, values, values), generate


@kernel(inline=True, allocates=False)
def decayed(x: Any, limit: float) -> Any:
    """exp(-x) in the lanes where -700 < x < limit <= 700, and 0 from the limit on."""
    rounded = repeat(_ROUNDER) - x * repeat(_LOG2_E)
    rest = (repeat(_ROUNDER) - rounded) - x * repeat(_LOG2_E)
    series = repeat(_SERIES[0])
    for index in range(1, len(_SERIES)):
        series = series * rest + repeat(_SERIES[index])
    return _scaled_below(series * rest + repeat(1.0), rounded, x, repeat(limit))


@kernel(inline=True, allocates=False)
def fill_decayed(exponents: Floats, out: Floats, count: int, limit: float) -> None:
    """`out[:count] = decayed(exponents[:count])`. Both need room up to a multiple of 8."""
    for at in range(0, count, WIDTH):
        store(out, at, decayed(load(exponents, at, WIDTH), limit))
