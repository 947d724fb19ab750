"""A Numba type of 16 float32 values, on which + - * / act at once.

The kernels put one A-line in each lane. Every step of reconstruction then is the same arithmetic
in all lanes, with no gathers, and LLVM maps it to whatever vector width the processor has.
"""

import operator
import platform
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

from octmonai._kernels.cache import KernelCache

LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.HalfType(), LANES)
HALF = np.int16  # Numba has no float16 arrays, so these hold their bits
ROUNDER = 1.5 * 2**23  # beside which float32 holds no fractions

intrinsic: Any = extending.intrinsic  # which hides the first argument from callers
inline = njit(nogil=True, forceinline=True, error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` when it is first called, and keep the result on disk."""
    compiled: Any = njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function, implicit=sys.modules[__name__])
    return compiled


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(start, vector.as_pointer())


def read(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    values = builder.load(address(context, builder, kind, array, index), align=1)
    if kind.dtype == types.int16:
        return builder.fpext(builder.bitcast(values, _HALVES), FLOATS)
    return values if kind.dtype == types.float32 else builder.uitofp(values, FLOATS)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 values from flat position `index` of a contiguous uint16, float32 or `HALF` array."""
    return _lanes(array, types.intp), lambda context, builder, _, given: read(
        context, builder, array, *given
    )


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write 16 values from flat position `index` of a contiguous float32 or `HALF` array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        where = address(context, builder, array, *arguments[:2])
        stored = broadcast(context, builder, arguments[2], values)
        if array.dtype == types.int16:
            stored = builder.bitcast(builder.fptrunc(stored, _HALVES), where.type.pointee)
        builder.store(stored, where, align=1)

    return types.void(array, types.intp, values), build


def _binary(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            a = broadcast(context, builder, arguments[0], left)
            return emit(builder, a, broadcast(context, builder, arguments[1], right))

        return _lanes(left, right), build

    return operation


def _overload(symbol: Any, instruction: str) -> None:
    operation = _binary(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])
    )

    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if _lanes in (left, right):
            return lambda left, right: operation(left, right)


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")

larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def zeros(_: Any) -> Any:
    return _lanes(), lambda *_: FLOATS(None)


@intrinsic
def transpose(_: Any, block: Any, target: Any, index: Any) -> Any:
    """Write the transpose of the 16 x 16 values in `block` from flat position `index`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offsets = [context.get_constant(types.intp, row * LANES) for row in range(LANES)]
        sources = [address(context, builder, block, arguments[0], at) for at in offsets]
        rows = [builder.load(source, align=1) for source in sources]
        half = LANES // 2
        zips = [[h + i // 2 + i % 2 * LANES for i in range(LANES)] for h in (0, half)]
        for _ in range(4):  # four perfect shuffles swap the row's four index bits with the column's
            pairs = [(rows[row], rows[row + half]) for row in range(half)]
            rows = [builder.shuffle_vector(a, b, INTEGERS(z)) for a, b in pairs for z in zips]
        for row, offset in zip(rows, offsets, strict=True):
            at = builder.add(arguments[2], offset)
            builder.store(row, address(context, builder, target, arguments[1], at), align=1)

    return types.void(block, target, types.intp), build


def _each(number: int) -> Any:
    return INTEGERS([number] * LANES)


@intrinsic
def _split(_: Any, values: Any) -> Any:
    """Positive values as (mantissa in 1..2, exponent)."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], INTEGERS)
        mantissa = builder.or_(builder.and_(bits, _each(0x007FFFFF)), _each(0x3F800000))
        exponent = builder.sub(builder.lshr(bits, _each(23)), _each(127))
        parts = [builder.bitcast(mantissa, FLOATS), builder.sitofp(exponent, FLOATS)]
        return cgutils.pack_array(builder, parts)

    return types.UniTuple(_lanes, 2)(values), build


@inline
def decibels(power: Any) -> Any:
    """10 log10 of positive values, to 1e-5 dB, by the series of the logarithm in atanh."""
    mantissa, exponent = _split(power)
    z = (mantissa - 1.41421356) / (mantissa + 1.41421356)
    series = z * (8.68588964 + z * z * (2.89529655 + z * z * 1.77))
    return (exponent + 0.5) * 3.01029996 + series


@intrinsic
def _two_to_the(_: Any, wholes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = builder.add(builder.fptosi(arguments[0], INTEGERS), _each(127))
        return builder.bitcast(builder.shl(exponent, _each(23)), FLOATS)

    return _lanes(wholes), build


@inline
def exponential(values: Any, lowest: float, highest: float) -> Any:
    """e to the power of values that are first clamped, within -80 to 80. Good to 4 parts in 1e6."""
    values = smaller(larger(values, lowest), highest)
    whole = values * 1.44269504 + ROUNDER - ROUNDER
    x = values - whole * 0.69314718
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return series * _two_to_the(whole)


@inline
def scratch(vectors: int) -> np.ndarray:
    """Room for `vectors` groups of lanes, none of which straddles a cache line."""
    room = np.empty((vectors + 1) * LANES, np.float32)
    return room[(LANES - np.intp(room.ctypes.data) // 4 % LANES) % LANES :]


def has_wide_vectors() -> bool:
    """Whether kernels are compiled for this kind of processor's vector instructions: on x86,
    AVX2."""
    stated = vars(config)["CPU_FEATURES"]  # empty under NUMBA_CPU_NAME=generic
    features = get_host_cpu_features() if stated is None else stated
    return "+avx2" in features or platform.machine().lower() not in ("x86_64", "amd64")
