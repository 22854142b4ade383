"""Sixteen float32 values that compiled code handles as one number.

Numba's vectoriser gains little on loops as short as these networks' layers. LLVM maps an explicit
vector to the widest registers that the processor has, and keeps running sums in them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from btcore.engine.kernels import kernel_with

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("btcore.lanes")


_lanes = _LanesType()
_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, a plain number being repeated in every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        vectors.append(value)
    return vectors


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index : index + LANES]` of a contiguous float32 array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_VECTOR)

    return (_lanes(array, types.intp), generate) if _is_flat(array) else None


@_intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _is_flat(array) else None


@_intrinsic
def clip(typing: Any, lanes: Any, low: Any, high: Any) -> Any:
    """Each lane held between two numbers. NaN stays NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, floor, ceiling = _vectors(context, builder, signature, values)
        value = builder.select(builder.fcmp_ordered("<", value, floor), floor, value)
        return builder.select(builder.fcmp_ordered(">", value, ceiling), ceiling, value)

    return _lanes(lanes, low, high), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _vectors(context, builder, signature, values)
            return getattr(builder, instruction)(*operands, flags=("contract",))

        return _lanes(left, right), generate

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    overload(operation, strict=False)(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# For kernels that allocate nothing, and so need no reference counts, which cost as much as a layer.
bare = kernel_with(_nrt=False, error_model="numpy")
inlined = kernel_with(_nrt=False, error_model="numpy", forceinline=True)


@inlined
def tanh(x: Any) -> Any:
    """Thirteen terms of Lambert's continued fraction, which is then within 4e-8 of tanh."""
    x = clip(x, -9.0, 9.0)
    y = x * x
    above = ((y + 4095) * y + 2552550) * y + 523783260
    above = ((above * y + 41247931725) * y + 1159525191825) * y + 7905853580625
    below = ((91 * y + 120120) * y + 41351310) * y + 5237832600
    below = ((below * y + 252070693875) * y + 3794809718700) * y + 7905853580625
    return x * above / below


@inlined
def sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * tanh(0.5 * x)
