"""The innermost steps of a convolution, written out so that their sums stay in registers.

Arrays are contiguous, and positions in them are flat.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from octmonai._kernels import lanes
from octmonai._kernels.lanes import FLOATS, INTEGERS, LANES, ROUNDER, address, broadcast, intrinsic
from octmonai._kernels.winograd import SCHEMES

ROWS = 6  # of a product: with 16 columns, 12 of AVX2's 16 registers
_FUSED = ["contract"]
_SHORTS, _PAIRS = (ir.VectorType(ir.IntType(16), count) for count in (LANES, 2 * LANES))
_whole = cgutils.intp_t


def _times(builder: Any, values: Any, factor: float) -> Any:
    return builder.fmul(values, FLOATS([float(factor)] * LANES), flags=_FUSED)


def _applied(builder: Any, matrix: np.ndarray, values: Sequence[Any]) -> list[Any]:
    """`matrix @ values`, in every lane.

    A scheme's points come in pairs of opposite sign. Their rows or columns share their sums.
    """

    @cache
    def combined(*terms: tuple[float, Any]) -> Any:
        (factor, value), *others = sorted(terms, key=lambda term: term[0] != 1)
        total = _times(builder, value, factor)
        for factor, value in others:
            total = builder.fadd(total, _times(builder, value, factor), flags=_FUSED)
        return total

    def result(row: np.ndarray) -> Any:
        terms = [(row[at], values[at]) for at in np.flatnonzero(row).tolist()]
        alike = [list(run) for _, run in groupby(terms, lambda term: abs(term[0]))]
        groups = alike if len(matrix) < len(values) else [terms[::2], terms[1::2]]
        return combined(
            *(
                (group[-1][0], combined(*((factor / group[-1][0], v) for factor, v in group)))
                for group in groups
                if group
            )
        )

    return [result(row) for row in matrix]


def _both_ways(builder: Any, matrix: np.ndarray, read: Callable[[int], Any]) -> Any:
    """The row, column and value of each entry of `matrix @ X @ matrix.T`."""
    size = matrix.shape[1]
    rows = ([read(row * size + column) for column in range(size)] for row in range(size))
    half = [_applied(builder, matrix, values) for values in rows]
    for column, entries in enumerate(zip(*half, strict=True)):
        for row, value in enumerate(_applied(builder, matrix, entries)):
            yield row, column, value


def _each_scheme(builder: Any, number: Any) -> Any:
    for index, scheme in enumerate(SCHEMES):
        with builder.if_then(builder.icmp_signed("==", number, _whole(index))):
            yield scheme


def _stepped(builder: Any, start: Any, count: Any, step: Any) -> Any:
    return builder.add(start, builder.mul(_whole(count) if isinstance(count, int) else count, step))


@intrinsic
def spread_tile(_: Any, scheme: Any, x: Any, source: Any, scale: Any, points: Any, to: Any) -> Any:
    """A tile of 16 channels of `x` to int16 `points`, each times `scale` over its own gain.

    `source` is the tile's start and its steps down and across, and `to` a start and a step.
    """

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        start, down, across = cgutils.unpack_tuple(builder, given[2])
        first, step = cgutils.unpack_tuple(builder, given[5])
        factor = broadcast(context, builder, given[3], scale)
        for each in _each_scheme(builder, given[0]):
            size = len(each.spread)

            def read(entry: int, size: int = size) -> Any:
                at = _stepped(
                    builder, _stepped(builder, start, entry // size, down), entry % size, across
                )
                return lanes.read(context, builder, x, given[1], at)

            for row, column, value in _both_ways(builder, each.spread, read):
                own = _times(builder, factor, 1 / (each.gains[row] * each.gains[column]))
                value = builder.fmul(value, own, flags=_FUSED)
                value = builder.fadd(value, FLOATS([ROUNDER] * LANES), flags=_FUSED)
                at = _stepped(builder, first, row * size + column, step)
                short = builder.trunc(builder.bitcast(value, INTEGERS), _SHORTS)
                builder.store(short, address(context, builder, points, given[4], at), align=1)

    return types.void(
        types.intp, x, types.UniTuple(types.intp, 3), scale, points, types.UniTuple(types.intp, 2)
    ), build


@intrinsic
def gather_tile(_: Any, scheme: Any, products: Any, first: Any, step: Any, tile: Any) -> Any:
    """16 channels of the `products` at `first`, `first + step` and so on, to a tile's outputs."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        def read(entry: int) -> Any:
            at = _stepped(builder, given[2], entry, given[3])
            return builder.load(address(context, builder, products, given[1], at), align=1)

        for each in _each_scheme(builder, given[0]):
            for row, column, value in _both_ways(builder, each.gather, read):
                at = _whole((row * len(each.gather) + column) * LANES)
                builder.store(value, address(context, builder, tile, given[4], at), align=1)

    return types.void(types.intp, products, types.intp, types.intp, tile), build


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    """In the form that LLVM turns into one `pmaddwd`, or with the sum one `vpdpwssd`."""
    wide = ir.VectorType(ir.IntType(32), 2 * LANES)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    halves = [INTEGERS(list(range(odd, 2 * LANES, 2))) for odd in (0, 1)]
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))


@intrinsic
def multiply(
    _: Any, points: Any, weights: Any, units: Any, products: Any, starts: Any, sizes: Any
) -> Any:
    """Six rows of int16 `points` times a matrix of `weights`, times each column's unit.

    `starts` has a position in each of the four arrays. `sizes` are the distance between rows of
    points, and the matrix's pairs of inputs and outputs: its axes are (pair, output, 2).
    """

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        origins = cgutils.unpack_tuple(builder, given[4])
        pitch, pairs, width = cgutils.unpack_tuple(builder, given[5])

        def place(array: int, row: Any, step: Any, column: Any, kind: Any) -> Any:
            at = builder.add(_stepped(builder, origins[array], row, step), column)
            where = address(context, builder, signature.args[array], given[array], at)
            return builder.bitcast(where, kind.as_pointer())

        def twice(number: Any) -> Any:
            return builder.add(number, number)

        def block(first: Any, vectors: int) -> None:
            columns = [builder.add(first, _whole(vector * LANES)) for vector in range(vectors)]
            sums = [
                [cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in columns]
                for _ in range(ROWS)
            ]
            with cgutils.for_range(builder, pairs) as loop:
                places = [place(1, loop.index, twice(width), twice(at), _PAIRS) for at in columns]
                factors = [builder.load(where, align=1) for where in places]
                for row, totals in enumerate(sums):
                    pair = builder.load(place(0, row, pitch, twice(loop.index), ir.IntType(32)))
                    pair = builder.insert_element(INTEGERS(None), pair, ir.IntType(32)(0))
                    pair = builder.bitcast(
                        builder.shuffle_vector(pair, pair, INTEGERS(None)), _PAIRS
                    )
                    for total, factor in zip(totals, factors, strict=True):
                        term = _pair_products(builder, pair, factor)
                        builder.store(builder.add(builder.load(total), term), total)
            for stack, column in zip(zip(*sums, strict=True), columns, strict=True):
                unit = builder.load(place(2, 0, width, column, FLOATS), align=1)
                for row, total in enumerate(stack):
                    value = builder.fmul(builder.sitofp(builder.load(total), FLOATS), unit)
                    builder.store(value, place(3, row, width, column, FLOATS), align=1)

        # As many columns at once as divide the width, and as the processor has registers for.
        roomy = "+avx512bw" in context.codegen().magic_tuple()[2]
        done = builder.append_basic_block()
        for vectors in (4, 3, 2, 1) if roomy else (1,):
            step = _whole(vectors * LANES)
            with builder.if_then(cgutils.is_null(builder, builder.urem(width, step))):
                with cgutils.for_range_slice(builder, _whole(0), width, step) as (first, _):
                    block(first, vectors)
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)

    positions = types.UniTuple(types.intp, 4), types.UniTuple(types.intp, 3)
    return types.void(points, weights, units, products, *positions), build


@intrinsic
def prefetch(_: Any, array: Any, start: Any, count: Any) -> Any:
    """Start bringing `count` values into the cache. Those past the end are harmless."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        reading, second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[reading.type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        span = given[1], builder.add(given[1], given[2]), _whole(512 // array.dtype.bitwidth)
        with cgutils.for_range_slice(builder, *span) as (index, _):
            where = address(context, builder, array, given[0], index)
            where = builder.bitcast(where, cgutils.voidptr_t)
            builder.call(function, [where, reading, second_level, data])

    return types.void(array, types.intp, types.intp), build
