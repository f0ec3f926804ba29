"""float32 functions that LLVM can vectorise, where libm's would force one call per element."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from phonokern.core.compiled import vectorised

f32 = np.float32
intrinsic: Any = extending.intrinsic  # its type hints keep the typing context as an argument


@intrinsic
def float_from_bits(_context: Any, _bits: Any) -> Any:
    """Reinterpret the bits of an int32 as a float32, in compiled code."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), generate


@vectorised
def exp32(x: Any) -> Any:
    """Compute e**x in compiled code.

    Parameters
    ----------
    x : float32
        The exponent, below 88.

    Returns
    -------
    float32
        e**x, to about 3e-7 relative, and never less than e**-60.
    """
    # The floor keeps products of results clear of denormal numbers, which are slow.
    power = max(x, f32(-60)) * f32(1.4426950408889634)
    whole = np.floor(power + f32(0.5))
    r = (power - whole) * f32(0.6931471805599453)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * (f32(1 / 6) + r * series)))
    return series * float_from_bits(np.int32(np.int32(np.int32(whole) + 127) << 23))


@intrinsic
def bits_of_float(_context: Any, _value: Any) -> Any:
    """Reinterpret the bits of a float32 as an int32, in compiled code."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(32))

    return types.int32(types.float32), generate


@vectorised
def log32(x: Any) -> Any:
    """Compute the natural logarithm in compiled code.

    Parameters
    ----------
    x : float32
        A positive number that is not denormal.

    Returns
    -------
    float32
        Its logarithm, to about 2e-7.
    """
    # Split x into a power of two and a factor between 1/sqrt(2) and sqrt(2).
    bits = bits_of_float(x)
    power = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    factor = float_from_bits(np.int32(bits - np.int32(power << 23)))
    s = (factor - f32(1)) / (factor + f32(1))
    series = f32(2) + s * s * (f32(2 / 3) + s * s * (f32(2 / 5) + s * s * f32(2 / 7)))
    return s * series + f32(power) * f32(0.6931471805599453)
