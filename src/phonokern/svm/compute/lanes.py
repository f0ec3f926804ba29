"""A SIMD value for Numba code: `LANES` numbers that move through arithmetic together.

LLVM maps them onto whatever vector registers the processor has. Left to itself it vectorises
neither a search for the largest value nor a matrix product that stays in registers. Every lane
is computed alike, so a result never depends on which rows shared a vector.

The operators + - * / < > == take two such values, or one and a scalar. Arrays must be
C-contiguous and are addressed by flat offset, unchecked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from phonokern.core.prebuilt import cpu_features

_WIDE = "avx512f" in cpu_features()

LANES = 32 if _WIDE else 16
TILE = 8  # rows in one call of `tile_products`
SQUARE = 8  # columns in one call of `transpose`
_ACCUMULATOR_BITS = 16 * 512 if _WIDE else 8 * 256  # half of the vector registers

intrinsic: Any = extending.intrinsic  # its type hints keep the typing context as an argument
_INDEX = ir.IntType(32)
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
    types.boolean: ir.IntType(1),
}


def padded(count: int) -> int:
    """Round a length up to whole vectors.

    Parameters
    ----------
    count : int
        A number of values.

    Returns
    -------
    int
        The least multiple of `LANES` that holds them.
    """
    return -(-count // LANES) * LANES


def aligned_empty(size: int, dtype: Any) -> Any:
    """Allocate an array that starts on a cache line, so that no vector straddles two.

    Parameters
    ----------
    size : int
        The number of values.
    dtype : dtype
        Their type.

    Returns
    -------
    ndarray of shape (size,)
        The array, uninitialised.
    """
    spare = np.empty(size + 64, dtype)
    start = -spare.__array_interface__["data"][0] % 64 // spare.itemsize
    return spare[start : start + size]


class Lanes(types.Type):
    """The Numba type of a SIMD vector of `LANES` values of one `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _vector(kind.dtype))


def _vector(dtype: Any) -> Any:
    return ir.VectorType(_ELEMENTS[dtype], LANES)


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, LANES), None))


def _convert(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    """A scalar or a vector of either precision, as a vector of `dtype`."""
    if not isinstance(kind, Lanes):
        return _broadcast(builder, context.cast(builder, value, kind, dtype))
    resize = builder.fpext if dtype == types.float64 else builder.fptrunc
    return resize(value, _vector(dtype))


def _call(builder: Any, name: str, *arguments: Any, result: Any = None) -> Any:
    vector = arguments[0].type
    bits = 32 if vector.element == ir.FloatType() else 64
    signature = ir.FunctionType(result or vector, [vector] * len(arguments))
    function = cgutils.get_or_insert_function(
        builder.module, signature, f"llvm.{name}.v{LANES}f{bits}"
    )
    return builder.call(function, arguments, fastmath=("nnan", "nsz"))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _load(builder: Any, address: Any, dtype: Any) -> Any:
    return builder.load(builder.bitcast(address, _vector(dtype).as_pointer()), align=4)


def _store(builder: Any, value: Any, address: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=4)


def _common_dtype(*kinds: Any) -> Any:
    dtypes = [kind.dtype for kind in kinds if isinstance(kind, Lanes)]
    return max(dtypes, key=lambda dtype: dtype.bitwidth, default=None)


def _define(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a two-argument `function` on lanes; the wider precision wins."""

    @type_callable(function)
    def infer(_context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            dtype = _common_dtype(left, right)
            return dtype and Lanes(types.boolean if gives_mask else dtype)

        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype = _common_dtype(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, *pair, dtype) for pair in pairs))

    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(function, *kinds)(lower)


_FUSE = ("contract",)
for _plain, _in_place, _emit in (
    (operator.add, operator.iadd, lambda b, x, y: b.fadd(x, y, flags=_FUSE)),
    (operator.sub, operator.isub, lambda b, x, y: b.fsub(x, y, flags=_FUSE)),
    (operator.mul, operator.imul, lambda b, x, y: b.fmul(x, y, flags=_FUSE)),
    (operator.truediv, operator.itruediv, lambda b, x, y: b.fdiv(x, y)),
):
    _define(_plain, _emit)
    _define(_in_place, _emit)
_define(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), gives_mask=True)
_define(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), gives_mask=True)
_define(operator.eq, lambda b, x, y: b.fcmp_ordered("==", x, y), gives_mask=True)
_define(np.maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_define(np.minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


@intrinsic
def load(_typing: Any, array: Any, _offset: Any) -> Any:
    """Read `LANES` values of an array, from a flat offset on."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _load(builder, _address(context, builder, array, *values), array.dtype)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, _offset: Any, value: Any) -> Any:
    """Write lanes, or one scalar `LANES` times, in the array's precision."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = _convert(context, builder, values[2], value, array.dtype)
        _store(builder, vector, _address(context, builder, array, *values[:2]))

    return types.void(array, types.intp, value), generate


@intrinsic
def splat(_typing: Any, like: Any, value: Any) -> Any:
    """Broadcast or convert `value` to lanes in the precision of the array `like`."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _convert(context, builder, values[1], value, like.dtype)

    return Lanes(like.dtype)(like, value), generate


@intrinsic
def lane_numbers(_typing: Any, like: Any) -> Any:
    """0, 1, 2 ... in the precision of the array `like`."""
    numbers = ir.Constant(_vector(like.dtype), [float(lane) for lane in range(LANES)])
    return Lanes(like.dtype)(like), lambda *_: numbers


@intrinsic
def where(_typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Take each lane from `chosen` where `mask` is true, and else from `other`."""
    dtype = _common_dtype(chosen, other)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        yes = _convert(context, builder, values[1], chosen, dtype)
        return builder.select(values[0], yes, _convert(context, builder, values[2], other, dtype))

    return Lanes(dtype)(mask, chosen, other), generate


@intrinsic
def largest(_typing: Any, lanes: Any) -> Any:
    """The largest lane, as a scalar."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", values[0], result=_ELEMENTS[lanes.dtype])

    return lanes.dtype(lanes), generate


@intrinsic
def multiply_add(_typing: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z for three scalars, rounded as `tile_products` rounds it."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = values[0].type
        function = builder.module.declare_intrinsic(
            "llvm.fmuladd", [kind], ir.FunctionType(kind, [kind] * 3)
        )
        return builder.call(function, values)

    return x(x, y, z), generate


@intrinsic
def exp(_typing: Any, lanes: Any) -> Any:
    """e**x to about the last digit, for x up to 88. A floor on x avoids denormal results."""
    single = lanes.dtype == types.float32
    floor, terms, mantissa_bits = (-60.0, 7, 23) if single else (-300.0, 13, 52)
    # Adding this rounds to a whole number and leaves it in the mantissa's low bits.
    rounder = 1.5 * 2.0**mantissa_bits
    integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), LANES)

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def constant(number: float, kind: Any = values[0].type) -> Any:
            return ir.Constant(kind, [number] * LANES)

        x = builder.select(
            builder.fcmp_ordered(">", values[0], constant(floor)), values[0], constant(floor)
        )
        rounded = _call(builder, "fmuladd", x, constant(1 / math.log(2)), constant(rounder))
        whole = builder.fsub(rounded, constant(rounder))
        rest = _call(builder, "fmuladd", whole, constant(-math.log(2)), x)
        series = constant(1 / math.factorial(terms - 1))
        for power in reversed(range(terms - 1)):
            series = _call(builder, "fmuladd", series, rest, constant(1 / math.factorial(power)))
        exponent = builder.shl(
            builder.bitcast(rounded, integers), constant(mantissa_bits, integers)
        )
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), x.type)

    return lanes(lanes), generate


@intrinsic
def transpose(_typing: Any, out: Any, _at: Any, rows: Any, starts: Any, _column: Any) -> Any:
    """Write `SQUARE` columns of `LANES` rows as one vector each, at flat `out[at:]`.

    Row r begins at flat offset `starts[r]` of `rows`, and is read from `column` on.
    """
    piece = ir.VectorType(_ELEMENTS[rows.dtype], SQUARE).as_pointer()

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def number(value: int) -> Any:
            return context.get_constant(types.intp, value)

        def row(r: int) -> Any:
            start = builder.load(_address(context, builder, starts, values[3], number(r)))
            address = _address(context, builder, rows, values[2], builder.add(start, values[4]))
            return builder.load(builder.bitcast(address, piece), align=4)

        def shuffled(pair: tuple[Any, Any], places: list[int]) -> Any:
            return builder.shuffle_vector(*pair, ir.Constant(ir.VectorType(_INDEX, SQUARE), places))

        for group in range(0, LANES, SQUARE):
            square = [row(group + r) for r in range(SQUARE)]
            for size in (1, 2, 4):  # swap the blocks of this size across the diagonal
                upper = [c + SQUARE - size if c & size else c for c in range(SQUARE)]
                for r in (r for r in range(SQUARE) if not r & size):
                    pair = square[r], square[r + size]
                    square[r] = shuffled(pair, upper)
                    square[r + size] = shuffled(pair, [place + size for place in upper])
            for c, column in enumerate(square):
                place = builder.add(values[1], number(c * LANES + group))
                _store(builder, column, _address(context, builder, out, values[0], place))

    return types.void(out, types.intp, rows, starts, types.intp), generate


def _products_of(height: int) -> Any:
    @intrinsic
    def products(
        _typing: Any,
        out: Any,
        rows: Any,
        starts: Any,
        panels: Any,
        _at: Any,
        _span: Any,
        _first: Any,
    ) -> Any:
        """Dot products of `height` rows with the `LANES` columns of one panel, into `out`.

        Row r begins at flat offset `starts[first + r]` of `rows`, and the panel, one vector per
        feature, at `at`. The sum runs over the features `span[0]` to `span[1] - 1`.
        """
        dtype = rows.dtype
        together = min(_ACCUMULATOR_BITS // (LANES * dtype.bitwidth), height)

        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            def number(value: int) -> Any:
                return context.get_constant(types.intp, value)

            panel = _address(context, builder, panels, values[3], values[4])
            first, stop = cgutils.unpack_tuple(builder, values[5])
            for group in range(0, height, together):
                sums = {}
                for r in range(group, group + together):
                    place = builder.add(values[6], number(r))
                    start = builder.load(_address(context, builder, starts, values[2], place))
                    total = cgutils.alloca_once_value(builder, ir.Constant(_vector(dtype), None))
                    sums[r] = _address(context, builder, rows, values[1], start), total
                with cgutils.for_range(builder, stop, start=first) as loop:
                    offset = builder.mul(loop.index, number(LANES))
                    column = _load(builder, builder.gep(panel, [offset]), dtype)
                    for row, total in sums.values():
                        factor = _broadcast(builder, builder.load(builder.gep(row, [loop.index])))
                        added = _call(builder, "fmuladd", factor, column, builder.load(total))
                        builder.store(added, total)
                for r, (_, total) in sums.items():
                    address = _address(context, builder, out, values[0], number(r * LANES))
                    _store(builder, builder.load(total), address)

        span = types.UniTuple(types.intp, 2)
        return types.void(out, rows, starts, panels, types.intp, span, types.intp), generate

    return products


tile_products, half_tile_products = _products_of(TILE), _products_of(TILE // 2)
