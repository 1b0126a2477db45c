"""Sixteen numbers that compiled loops treat as one, so that sums stay in the processor's vector registers.

`Lanes` take + − × ÷, comparisons, `min`, `max`, `abs` and `math.sqrt`. A plain number that meets them takes their
precision. `min(a, b)` and `max(a, b)` give b where either is NaN. LLVM maps them onto whatever registers there are.
Positions count through a contiguous array, whatever its shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.np import arrayobj

from measdenoise.engine.simd.compiled import inlined

LANES = 16
CACHE_LINE = 64
LANE_NUMBERS = np.arange(LANES, dtype=np.float32)

Lanes = Any

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic(prefer_literal=True)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_ZIPS = [[half + k // 2 + k % 2 * LANES for k in range(LANES)] for half in (0, LANES // 2)]


class _Type(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@extending.register_model(_Type)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Type) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args[:2]), align=1)

    return _Type(array.dtype)(array, types.intp), code


@_intrinsic
def load_pair(_: Any, array: Any, at: Any) -> Any:
    """Two neighbouring numbers, in turn."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = builder.load(_address(context, builder, array, args[0], args[1], 2), align=1)
        return builder.shuffle_vector(pair, pair, _INDICES([0, 1] * (LANES // 2)))

    return _Type(array.dtype)(array, types.intp), code


@_intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = _converted(context, builder, args[2], value, array.dtype)
        builder.store(lanes, _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, value), code


@_intrinsic
def like(_: Any, model: Any, value: Any) -> Any:
    """A number, or other lanes, in the precision of `model`: an array, lanes, or a type such as `numpy.float32`."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _converted(context, builder, args[1], value, model.dtype)

    return _Type(model.dtype)(model, value), code


@_intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    dtype = _common([yes, no]) or types.float32

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], *(_converted(context, builder, args[k], (yes, no)[k - 1], dtype) for k in (1, 2))
        )

    return _Type(dtype)(mask, yes, no), code


@_intrinsic
def local(_: Any, size: Any, model: Any) -> Any:
    """An unset array on the stack. `size` must be a constant, and `model` is as for `like`."""
    return _on_stack((size,), model)


@_intrinsic
def local_rows(_: Any, rows: Any, size: Any, model: Any) -> Any:
    """As `local`, with room for several rows end to end."""
    return _on_stack((rows, size), model)


@_intrinsic
def transpose(_: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, target_stride: Any) -> Any:
    """Copy a square of lanes, whose rows lie a stride apart, with rows and columns exchanged. It may work in place."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            places = (builder.add(first, builder.mul(step, cgutils.intp_t(k))) for k in range(LANES))
            return [_address(context, builder, kind, array, place) for place in places]

        square = [builder.load(row, align=1) for row in rows(source, *args[:3])]
        for _ in range(4):  # perfect shuffles
            pairs = zip(square[: LANES // 2], square[LANES // 2 :], strict=True)
            square = [builder.shuffle_vector(*pair, _INDICES(order)) for pair in pairs for order in _ZIPS]
        for value, row in zip(square, rows(target, *args[3:]), strict=True):
            builder.store(value, row, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), code


@_intrinsic
def sort_down(_: Any, block: Any, count: Any) -> Any:
    """Sort each column of a constant `count` of rows, a power of two, by Batcher's odd-even merges. None may be NaN."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    size = count.literal_value

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = [_address(context, builder, block, args[0], cgutils.intp_t(k * LANES)) for k in range(size)]
        rows = [builder.load(place, align=1) for place in places]
        for run, gap in ((1 << p, 1 << p >> k) for p in range(size.bit_length() - 1) for k in range(p + 1)):
            for i in (first + k for first in range(gap % run, size - gap, 2 * gap) for k in range(gap)):
                if i // (2 * run) == (i + gap) // (2 * run):
                    pair = rows[i], rows[i + gap]
                    rows[i], rows[i + gap] = _lesser(builder, *pair), _greater(builder, *pair)
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=1)

    return types.void(block, count), code


@_intrinsic
def _split(_: Any, x: Any) -> Any:
    """Positive doubles as a number from 1 to 2, and the power of two that it is multiplied by."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), LANES)
        bits, one = builder.bitcast(args[0], words), words([1023 << 52] * LANES)
        fraction = builder.or_(builder.and_(bits, words([(1 << 52) - 1] * LANES)), one)
        power = builder.sitofp(builder.ashr(builder.sub(bits, one), words([52] * LANES)), args[0].type)
        return context.make_tuple(builder, signature.return_type, [builder.bitcast(fraction, args[0].type), power])

    return types.UniTuple(x, 2)(_Type(types.float64)), code


@inlined
def logarithm(x: Lanes) -> Lanes:
    """Of positive doubles, within 1e-11, from the series of the inverse hyperbolic tangent."""
    fraction, power = _split(x)
    s, series = (fraction - math.sqrt(2)) / (fraction + math.sqrt(2)), like(x, 0)
    for k in range(13, 0, -2):
        series = series * (s * s) + 2 / k
    return s * series + (power + 0.5) * math.log(2)


def _on_stack(factors: tuple[Any, ...], model: Any) -> Any:
    if not all(isinstance(each, types.IntegerLiteral) for each in factors):
        return None
    kind, size = types.Array(model.dtype, 1, "C"), math.prod(each.literal_value for each in factors)

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = context.get_data_type(model.dtype)
        data = cgutils.alloca_once(builder, item, size)
        data.align = CACHE_LINE
        array, width = context.make_array(kind)(context, builder), cgutils.intp_t(context.get_abi_sizeof(item))
        arrayobj.populate_array(array, data, [cgutils.intp_t(size)], [width], width, None)
        return array._getvalue()

    return kind(*factors, model), code


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: int = LANES) -> Any:
    if kind.layout != "C":
        raise TypeError("lanes need a contiguous array")
    data = context.make_array(kind)(context, builder, array).data
    item = context.get_data_type(kind.dtype)
    return builder.bitcast(builder.gep(data, [at], inbounds=True), ir.VectorType(item, count).as_pointer())


def _common(kinds: Any) -> Any:
    return max((kind.dtype for kind in kinds if isinstance(kind, _Type)), default=None)


def _converted(context: Any, builder: Any, value: Any, kind: Any, dtype: Any) -> Any:
    vector = context.get_value_type(_Type(dtype))
    if not isinstance(kind, _Type):
        first = builder.insert_element(vector(None), context.cast(builder, value, kind, dtype), cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, _INDICES([0] * LANES))
    return value if kind.dtype == dtype else (builder.fpext if dtype > kind.dtype else builder.fptrunc)(value, vector)


def _shuffle(order: Any) -> Callable[..., Any]:
    """Picks from two lanes laid end to end."""

    @_intrinsic
    def shuffle(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, args: builder.shuffle_vector(*args, _INDICES(list(order)))

    return shuffle


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    @_intrinsic
    def reduce(_: Any, lanes: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            for half in (8, 4, 2, 1):
                upper = builder.shuffle_vector(value, value, _INDICES([half + k % half for k in range(LANES)]))
                value = combine(builder, value, upper)
            return builder.extract_element(value, cgutils.int32_t(0))

        return lanes.dtype(lanes), code

    return reduce


def _define(names: tuple[Any, ...], emit: Callable[..., Any], result: Any = None, unary: bool = False) -> None:
    def typed(*kinds: Any) -> Any:
        return _common(kinds) and _Type(result or _common(kinds))

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype, pairs = _common(signature.args), zip(args, signature.args, strict=True)
        return emit(builder, *(_converted(context, builder, value, kind, dtype) for value, kind in pairs))

    for name in names:
        extending.type_callable(name)(lambda _: (lambda a: typed(a)) if unary else (lambda a, b: typed(a, b)))
        for kinds in [(_Type,)] if unary else [(_Type, _Type), (_Type, types.Number), (types.Number, _Type)]:
            extending.lower_builtin(name, *kinds)(code)


def _call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        full_name = f"llvm.{name}.v{LANES}{a.type.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), full_name)
        return builder.call(function, [a])

    return emit


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul)
_define((operator.truediv,), ir.IRBuilder.fdiv)
_define((min,), _lesser)
_define((max,), _greater)
_define((abs,), _call("fabs"), unary=True)
_define((math.sqrt,), _call("sqrt"), unary=True)
_define((operator.lt,), lambda builder, a, b: builder.fcmp_ordered("<", a, b), types.boolean)
_define((operator.gt,), lambda builder, a, b: builder.fcmp_ordered(">", a, b), types.boolean)
_define((operator.eq,), lambda builder, a, b: builder.fcmp_ordered("==", a, b), types.boolean)

total, lowest, highest = _reduction(ir.IRBuilder.fadd), _reduction(_lesser), _reduction(_greater)
evens, odds = _shuffle(range(0, 2 * LANES, 2)), _shuffle(range(1, 2 * LANES, 2))
zip_low, zip_high = map(_shuffle, _ZIPS)  # a₀ b₀ a₁ b₁ …, from the first halves and from the second
backwards = _shuffle(range(LANES - 1, -1, -1))  # of the first
