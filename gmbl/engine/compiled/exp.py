"""An exponential that runs on eight lanes at once. The C library's takes one number a call."""

import math
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from gmbl.arrays import Floats
from gmbl.engine.jit import kernel
from gmbl.engine.lanes import WIDTH, load, repeat, store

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
