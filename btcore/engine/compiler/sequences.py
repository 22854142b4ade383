"""Teaches Numba to measure, index and iterate over the fixed-length lists in state."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, overload, overload_method, type_callable

from btcore.engine.compiler import storage
from btcore.engine.compiler.diagnosis import refusal
from btcore.engine.compiler.kinds import SequenceIteratorType, SequenceType, size_of

_ITEM = "an item of this list"


def _length(builder: Any, sequence: Any) -> Any:
    return storage.settled(builder, sequence, 1)


def _address(builder: Any, kind: SequenceType, sequence: Any, index: Any) -> Any:
    offset = builder.mul(index, index.type(size_of(kind.element)))
    return storage.shifted(builder, storage.follow(builder, sequence), offset)


def _checked_address(
    context: Any, builder: Any, kind: SequenceType, sequence: Any, index: Any
) -> Any:
    length = _length(builder, sequence)
    index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, length), index)
    outside = builder.icmp_unsigned(">=", index, length)
    storage.raise_if(context, builder, outside, IndexError, "list index out of range")
    return _address(builder, kind, sequence, index)


def _indexes(kind: Any, index: Any) -> bool:
    return isinstance(kind, SequenceType) and isinstance(index, types.Integer)


@type_callable(len)
def _type_length(typing: Any) -> Any:
    return lambda kind: types.intp if isinstance(kind, SequenceType) else None


@lower_builtin(len, SequenceType)
def _get_length(context: Any, builder: Any, call: Any, args: Any) -> Any:
    return _length(builder, args[0])


@type_callable(operator.getitem)
def _type_get(typing: Any) -> Any:
    return lambda kind, index: kind.element(kind, types.intp) if _indexes(kind, index) else None


@lower_builtin(operator.getitem, SequenceType, types.intp)
def _get(context: Any, builder: Any, call: Any, args: Any) -> Any:
    address = _checked_address(context, builder, call.args[0], *args)
    return storage.load(context, builder, address, call.return_type)


@type_callable(operator.setitem)
def _type_set(typing: Any) -> Any:
    def typer(kind: Any, index: Any, given: Any) -> Any:
        if not _indexes(kind, index):
            return None
        storage.check_store(_ITEM, kind.element, given)
        return types.none(kind, types.intp, given)

    return typer


@lower_builtin(operator.setitem, SequenceType, types.intp, types.Any)
def _set(context: Any, builder: Any, call: Any, args: Any) -> Any:
    kind, _, given = call.args
    address = _checked_address(context, builder, kind, *args[:2])
    storage.store(context, builder, _ITEM, address, kind.element, args[2], given)
    return context.get_dummy_value()


@lower_builtin("getiter", SequenceType)
def _iterate(context: Any, builder: Any, call: Any, args: Any) -> Any:
    iterator = context.make_helper(builder, call.return_type)
    iterator.sequence = args[0]
    iterator.index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return iterator._getvalue()


@lower_builtin("iternext", SequenceIteratorType)
@iternext_impl(RefType.BORROWED)
def _next(context: Any, builder: Any, call: Any, args: Any, result: Any) -> None:
    kind = call.args[0].sequence
    iterator = context.make_helper(builder, call.args[0], args[0])
    index = builder.load(iterator.index)
    remains = builder.icmp_signed("<", index, _length(builder, iterator.sequence))
    result.set_valid(remains)
    with builder.if_then(remains):
        address = _address(builder, kind, iterator.sequence, index)
        result.yield_(storage.load(context, builder, address, kind.element))
        builder.store(builder.add(index, index.type(1)), iterator.index)


def _contains(sequence: Any, wanted: Any) -> bool:
    found = False
    for value in sequence:
        found = found or value == wanted
    return found


def _sum(sequence: Any) -> Any:
    total = 0
    for value in sequence:
        total += value
    return total


def _array(sequence: Any) -> Any:
    return np.array(list(sequence))


overload(operator.contains, strict=False)(
    lambda kind, wanted: _contains if isinstance(kind, SequenceType) else None
)
overload(sum, strict=False)(lambda kind: _sum if isinstance(kind, SequenceType) else None)
overload(np.array, strict=False)(lambda kind: _array if isinstance(kind, SequenceType) else None)


@overload_method(SequenceType, "append")
def _refuse_append(sequence: Any, value: Any) -> None:
    raise refusal(
        "a list keeps the length that it had after setup. "
        "Keep recent values in bt.indicators.Lag, or in a NumPy array."
    )
