"""Generates the machine code that reads and writes values where `Layout` put them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.np.arrayobj import populate_array

from btcore.engine.attributes import SHAPE_CHANGED
from btcore.engine.compiler.diagnosis import refusal
from btcore.engine.compiler.kinds import WORD, ObjectType, SequenceType, size_of

_INTEGER = ir.IntType(64)


def shifted(builder: Any, address: Any, offset: Any) -> Any:
    return builder.gep(address, [_INTEGER(offset) if isinstance(offset, int) else offset])


def word(builder: Any, address: Any, index: int = 0) -> Any:
    """A pointer to the `index`-th integer at an address."""
    return builder.bitcast(shifted(builder, address, WORD * index), _INTEGER.as_pointer())


def settled(builder: Any, address: Any, index: int = 0) -> Any:
    """An offset or a length. Told that these never change, LLVM can keep state in registers."""
    value = builder.load(word(builder, address, index))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def follow(builder: Any, address: Any) -> Any:
    """What the offset at an address points to."""
    return shifted(builder, address, settled(builder, address))


def raise_if(context: Any, builder: Any, condition: Any, error: type, message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, error, (message,))


def _members(builder: Any, address: Any, kind: Any) -> list[Any]:
    offsets = np.cumsum([0, *map(size_of, kind)])[:-1]
    return [shifted(builder, address, int(offset)) for offset in offsets]


def load(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    """The value at an address. Nothing in it is reference counted: the block outlives the call."""
    if isinstance(kind, ObjectType):
        return follow(builder, address)
    if isinstance(kind, SequenceType):
        return address
    if isinstance(kind, types.Record):
        return builder.bitcast(follow(builder, address), context.get_value_type(kind))
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [settled(builder, address, 1 + axis) for axis in range(kind.ndim)]
        strides = [_INTEGER(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.bitcast(follow(builder, address), array.data.type)
        populate_array(array, data, shape, strides[: kind.ndim], strides[-1], None)
        return array._getvalue()
    if isinstance(kind, types.BaseTuple):
        places = zip(_members(builder, address, kind), kind, strict=True)
        return context.make_tuple(builder, kind, [load(context, builder, *at) for at in places])
    if isinstance(kind, types.Optional):
        optional = context.make_helper(builder, kind)
        optional.valid = cgutils.is_true(builder, builder.load(word(builder, address)))
        optional.data = load(context, builder, shifted(builder, address, WORD), kind.type)
        return optional._getvalue()
    if isinstance(kind, types.UnicodeType):
        text = context.make_helper(builder, kind)
        data, text.length, width = (builder.load(word(builder, address, at)) for at in range(3))
        text.data = builder.inttoptr(data, cgutils.voidptr_t)
        text.kind, text.hash = builder.trunc(width, text.kind.type), _INTEGER(-1)
        return text._getvalue()
    if isinstance(kind, (types.Number, types.Boolean, types.EnumMember)):
        pointer = builder.bitcast(address, context.get_data_type(kind).as_pointer())
        return context.unpack_value(builder, kind, pointer)
    return context.get_dummy_value()  # A function, which its type alone identifies.


def _rank(kind: Any) -> int | None:
    """A number can be kept, without loss, in a place of its own rank or a higher one."""
    order = (types.Boolean, types.Integer, types.Float, types.Complex)
    return next((rank for rank, family in enumerate(order) if isinstance(kind, family)), None)


def _misfit(name: str, kind: Any, given: Any) -> TypingError:
    held, offered = (_rank(getattr(each, "dtype", each)) for each in (kind, given))
    if held is not None and offered is not None and held < offered:
        words = ("True or False", "an integer", "a float", "a complex number")
        start = ("False", "0", "0.0", "0j")[offered]
        if isinstance(kind, types.Array):
            start = "an array of " + ("bool", "int", "float", "complex")[offered]
        return refusal(
            f"{name} starts as {words[held]} and is given {words[offered]} here, which would be "
            f"truncated. Start it as {start} instead, or convert the value."
        )
    if isinstance(kind, types.Array):
        return refusal(
            f"{name} is a {kind.ndim}-dimensional array, and can only be given another of "
            f"its shape. To fill it, write {name}[:] = value."
        )
    if isinstance(kind, (ObjectType, SequenceType)):
        return refusal(f"{name} cannot be replaced after setup. Change what it holds instead.")
    return refusal(f"{name} starts as {kind}, so it cannot be given {types.unliteral(given)}.")


def check_store(name: str, kind: Any, given: Any) -> None:
    """Refuse, at compile time, a value that would not survive being kept in a place."""
    given = types.unliteral(given)
    if isinstance(kind, types.Optional):
        return None if given == types.none else check_store(name, kind.type, given)
    if isinstance(given, types.Optional):
        return check_store(name, kind, given.type)
    if isinstance(kind, types.BaseTuple) and isinstance(given, types.BaseTuple):
        if len(kind) != len(given):
            raise _misfit(name, kind, given)
        for index, pair in enumerate(zip(kind, given, strict=True)):
            check_store(f"{name}[{index}]", *pair)
        return None
    held, offered = _rank(kind), _rank(given)
    if isinstance(kind, types.Array) and isinstance(given, types.Array):
        if kind.ndim == given.ndim:
            held, offered = _rank(kind.dtype), _rank(given.dtype)
    elif kind == given and isinstance(kind, (types.UnicodeType, types.EnumMember)):
        return None
    if held is None or offered is None or offered > held:
        raise _misfit(name, kind, given)
    return None


def store(
    context: Any, builder: Any, name: str, address: Any, kind: Any, value: Any, given: Any
) -> None:
    """Keep a value that has passed `check_store`."""
    if isinstance(given, types.Optional) and isinstance(kind, types.Optional):
        optional = context.make_helper(builder, given, value)
        builder.store(_INTEGER(0), word(builder, address))
        with builder.if_then(cgutils.as_bool_bit(builder, optional.valid)):
            store(context, builder, name, address, kind, optional.data, given.type)
    elif isinstance(kind, types.Optional):
        builder.store(_INTEGER(int(given != types.none)), word(builder, address))
        if given != types.none:
            store(context, builder, name, shifted(builder, address, WORD), kind.type, value, given)
    elif isinstance(given, types.Optional):
        present = context.cast(builder, value, given, given.type)
        store(context, builder, name, address, kind, present, given.type)
    elif isinstance(kind, types.BaseTuple):
        for index, member in enumerate(_members(builder, address, kind)):
            part = builder.extract_value(value, index)
            store(context, builder, name, member, kind[index], part, given[index])
    elif isinstance(kind, types.Array):
        _store_array(
            context, builder, name, load(context, builder, address, kind), kind, value, given
        )
    elif isinstance(kind, types.UnicodeType):
        text = context.make_helper(builder, kind, context.cast(builder, value, given, kind))
        built = cgutils.is_not_null(builder, text.meminfo)
        raise_if(context, builder, built, TypeError, f"{name} can only be given constant text.")
        words = (
            builder.ptrtoint(text.data, _INTEGER),
            text.length,
            builder.zext(text.kind, _INTEGER),
        )
        for index, part in enumerate(words):
            builder.store(part, word(builder, address, index))
    else:
        kept = context.cast(builder, value, given, kind)
        if given == types.int64 and kind == types.float64:
            rounded = builder.icmp_signed("!=", builder.fptosi(kept, _INTEGER), value)
            message = f"{name} holds a float, which would round this integer. Start it as 0."
            raise_if(context, builder, rounded, OverflowError, message)
        pointer = builder.bitcast(address, context.get_data_type(kind).as_pointer())
        context.pack_value(builder, kind, kept, pointer)


def _copy_into(target: Any, source: Any) -> None:
    if target.ctypes.data == source.ctypes.data and target.strides == source.strides:
        return
    values = source.copy()  # The source may be a view of the target.
    for index in range(target.size):
        target.flat[index] = values.flat[index]


def _store_array(
    context: Any, builder: Any, name: str, target: Any, kind: Any, source: Any, given: Any
) -> None:
    shapes = [
        cgutils.unpack_tuple(builder, context.make_array(each)(context, builder, array).shape)
        for each, array in ((kind, target), (given, source))
    ]
    for lengths in zip(*shapes, strict=True):
        differ = builder.icmp_signed("!=", *lengths)
        raise_if(context, builder, differ, ValueError, SHAPE_CHANGED.format(name=name))
    context.compile_internal(builder, _copy_into, types.none(kind, given), (target, source))
