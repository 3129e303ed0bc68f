"""A Numba value that holds `WIDTH` numbers, so that a kernel reads as scalar code and runs as vector code.

LLVM maps it onto whatever the processor has (AVX-512, AVX2, NEON). The width is the same everywhere, so a
seed gives the same stream everywhere. Operators work lane by lane and repeat a scalar operand; integer
lanes are unsigned and wrap; comparisons give masks, for `where` and `anywhere`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ebrw.kernels.simd.compile import intrinsic

WIDTH = 16
Lanes = Any  # for annotations: the type exists only inside kernels


class LanesType(types.Type):
    def __init__(self, element: Any, llvm: Any) -> None:
        self.element, self.llvm = element, ir.VectorType(llvm, WIDTH)
        super().__init__(f"Lanes({element})")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.llvm)


FLOATS = LanesType(types.float64, ir.DoubleType())
BITS = LanesType(types.uint64, ir.IntType(64))
MASK = LanesType(types.boolean, ir.IntType(1))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def widen(context: Any, builder: Any, value: Any, given: Any, kind: LanesType) -> Any:
    """Emit `value` as lanes of `kind`, repeating it if it is a scalar."""
    if isinstance(given, LanesType):
        return value
    scalar = context.cast(builder, value, given, kind.element)
    return _shuffle(builder, builder.insert_element(kind.llvm(None), scalar, ir.IntType(32)(0)), [0] * WIDTH)


def _common(*operands: Any) -> LanesType | None:
    kinds = {operand for operand in operands if isinstance(operand, LanesType)}
    return kinds.pop() if len(kinds) == 1 else None


def _binary(functions: tuple[Any, ...], emit: dict[LanesType, Callable[..., Any]], mask: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        kind = _common(left, right)
        return (MASK if mask else kind) if kind in emit else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _common(*signature.args)
        assert kind is not None
        operands = (widen(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        return emit[kind](builder, *operands)

    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
            lower_builtin(function, *operands)(lower)


def _fused(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


_IR = ir.IRBuilder
_binary((operator.add, operator.iadd), {FLOATS: _fused("fadd"), BITS: _IR.add})
_binary((operator.sub, operator.isub), {FLOATS: _fused("fsub"), BITS: _IR.sub})
_binary((operator.mul, operator.imul), {FLOATS: _fused("fmul"), BITS: _IR.mul})
_binary((operator.truediv, operator.itruediv), {FLOATS: _IR.fdiv})
_binary((operator.and_, operator.iand), {BITS: _IR.and_, MASK: _IR.and_})
_binary((operator.or_, operator.ior), {BITS: _IR.or_, MASK: _IR.or_})
_binary((operator.xor,), {BITS: _IR.xor, MASK: _IR.xor})
_binary((operator.lshift,), {BITS: _IR.shl})
_binary((operator.rshift,), {BITS: _IR.lshr})
for _name, _sign in ("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "=="), ("ne", "!="):
    _binary((getattr(operator, _name),), {FLOATS: _compare(_sign)}, mask=True)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger in each lane; `b` where either is NaN."""


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller in each lane; `b` where either is NaN."""


def sqrt(x: Lanes) -> Lanes:
    """The square root of each lane."""


def floor(x: Lanes) -> Lanes:
    """Each lane rounded down."""


def as_bits(x: Lanes) -> Lanes:
    """The bit patterns of floats."""


def as_floats(x: Lanes) -> Lanes:
    """The floats that bit patterns spell."""


def anywhere(mask: Lanes) -> Any:
    """Whether any lane of a mask is set."""


def total(x: Lanes) -> Any:
    """The sum of the lanes."""


def largest(x: Lanes) -> Any:
    """The largest of the lanes."""


def _unary(function: Any, given: LanesType, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda operand: result if operand == given else None)
    lower_builtin(function, given)(lambda context, builder, signature, values: emit(builder, values[0]))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [x])

    return emit


def _reduce(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) > 0:
            x = combine(builder, *(_shuffle(builder, x, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(x, ir.IntType(32)(0))

    return emit


def _any(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))


_binary((maximum,), {FLOATS: _pick(">")})
_binary((minimum,), {FLOATS: _pick("<")})
_unary(operator.neg, FLOATS, FLOATS, _IR.fneg)
_unary(operator.invert, MASK, MASK, _IR.not_)
_unary(abs, FLOATS, FLOATS, _llvm("fabs"))
_unary(sqrt, FLOATS, FLOATS, _llvm("sqrt"))
_unary(floor, FLOATS, FLOATS, _llvm("floor"))
_unary(as_bits, FLOATS, BITS, lambda builder, x: builder.bitcast(x, BITS.llvm))
_unary(as_floats, BITS, FLOATS, lambda builder, x: builder.bitcast(x, FLOATS.llvm))
_unary(anywhere, MASK, types.boolean, _any)
_unary(total, FLOATS, types.float64, _reduce(_IR.fadd))
_unary(largest, FLOATS, types.float64, _reduce(_pick(">")))


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """A number in every lane, as a float."""
    return FLOATS(value), lambda context, builder, signature, x: widen(context, builder, x[0], value, FLOATS)


@intrinsic
def positions(typing: Any) -> Any:
    """0.0, 1.0, ... across the lanes."""
    return FLOATS(), lambda *_: FLOATS.llvm([float(at) for at in range(WIDTH)])


@intrinsic
def lane(typing: Any, x: Any, at: Any) -> Any:
    """One lane's number."""
    return x.element(x, types.intp), lambda context, builder, signature, given: builder.extract_element(*given)


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes that the mask sets and `no` in the others."""
    kind = _common(yes, no) or FLOATS

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        chosen, other = (
            widen(context, builder, given[1], yes, kind),
            widen(context, builder, given[2], no, kind),
        )
        return builder.select(given[0], chosen, other)

    return kind(mask, yes, no), emit
