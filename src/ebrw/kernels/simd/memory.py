"""Moving lanes to and from contiguous arrays, which are indexed as if flat.

No access passes an array's end: a load gives zeros there, a store stops, and a gather reads the last element.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ebrw.kernels.simd.compile import intrinsic
from ebrw.kernels.simd.lanes import BITS, FLOATS, WIDTH

_INDEX = ir.VectorType(ir.IntType(32), WIDTH)


def _copy(context: Any, builder: Any, kind: Any, array: Any, start: Any, buffer: Any, store: bool) -> None:
    array = context.make_array(kind)(context, builder, array)
    size = kind.dtype.bitwidth // 8
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, start, builder.add(array.nitems, start.type(WIDTH)))
    left = builder.sub(array.nitems, start)
    place = builder.bitcast(builder.gep(array.data, [start]), buffer.type)
    source, target = (buffer, place) if store else (place, buffer)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(WIDTH)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(source, align=size), target, align=size)
        with part:
            # A buffer of its own, so that the usual path's stays in registers.
            spare = cgutils.alloca_once(builder, buffer.allocated_type)
            builder.store(builder.load(buffer), spare)
            count = builder.select(builder.icmp_signed(">", left, left.type(0)), left, left.type(0))
            cgutils.raw_memcpy(builder, *((place, spare) if store else (spare, place)), count, size)
            builder.store(builder.load(spare), buffer)


def _contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + WIDTH]`, of float64 or uint64."""
    kind = {types.float64: FLOATS, types.uint64: BITS}[array.dtype]

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        buffer = cgutils.alloca_once_value(builder, kind.llvm(None))
        _copy(context, builder, array, given[0], given[1], buffer, store=False)
        return builder.load(buffer)

    return (kind(array, types.intp), emit) if _contiguous(array) else None


@intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + WIDTH] = values`; floats go into an integer array by truncation."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = given[2]
        if values.element != array.dtype:
            vector = builder.fptosi(vector, ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH))
        _copy(context, builder, array, given[0], given[1], cgutils.alloca_once_value(builder, vector), store=True)
        return context.get_dummy_value()

    return (types.none(array, types.intp, values), emit) if _contiguous(array) else None


@intrinsic
def gather(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]` of float64, where the float lanes `index` are truncated and lie below 2**31."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        source = context.make_array(array)(context, builder, given[0])
        last = builder.trunc(builder.sub(source.nitems, source.nitems.type(1)), _INDEX.element)
        last = builder.shuffle_vector(*[builder.insert_element(_INDEX(None), last, last.type(0))] * 2, _INDEX(None))
        places = builder.fptosi(given[1], _INDEX)
        places = builder.select(builder.icmp_unsigned("<", places, last), places, last)
        result = FLOATS.llvm(None)
        for at in map(_INDEX.element, range(WIDTH)):
            place = builder.zext(builder.extract_element(places, at), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(source.data, [place])), at)
        return result

    return (FLOATS(array, index), emit) if _contiguous(array) else None
