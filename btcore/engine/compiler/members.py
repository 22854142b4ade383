"""Teaches Numba the attributes, methods and items of state objects."""

import contextlib
import dataclasses
import inspect
import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.core.typing import signature
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    typeof_impl,
)

from btcore.engine.attributes import from_library
from btcore.engine.compiler import checked, storage
from btcore.engine.compiler.diagnosis import refusal
from btcore.engine.compiler.kinds import Field, FunctionConstant, ObjectType, Unusable
from btcore.engine.compiler.layout import PARENT_OFFSET
from btcore.engine.compiler.unit import Unit
from btcore.engine.derived import DerivedContext
from btcore.errors import suggest

_MISSING = object()


class PlainFunction(types.Callable, types.Opaque):
    """An undecorated Python function. With `owner` it is a method, and its value is the object."""

    def __init__(self, function: Any, owner: ObjectType | None = None) -> None:
        self.function, self.owner = function, owner
        super().__init__(f"function {function.__qualname__}")

    @property
    def key(self) -> Any:
        return self.function, self.owner

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        bound = (self.owner,) if self.owner else ()
        python, args = Unit.current().bind(self.function, len(bound), args, dict(kws))
        returned = Unit.current().compile(self.function, (*bound, *args)).signature.return_type
        return signature(returned, *args, recvr=self).replace(pysig=python)

    def get_call_signatures(self) -> Any:
        return [], True

    def get_impl_key(self, call: Any) -> Any:
        return PlainFunction


register_model(PlainFunction)(models.OpaqueModel)
typeof_impl.register(PlainFunction)(lambda kind, _: kind)  # It stands in code as its own constant.
lower_constant(PlainFunction)(lambda context, *_: context.get_dummy_value())


@lower_builtin(PlainFunction, PlainFunction, types.VarArg(types.Any))
@lower_builtin(ObjectType, PlainFunction, types.VarArg(types.Any))  # through `__call__`
def _call(context: Any, builder: Any, call: Any, args: Any) -> Any:
    callee, *kinds = call.args
    if callee.owner:
        return Unit.current().call(context, builder, callee.function, (callee.owner, *kinds), args)
    return Unit.current().call(context, builder, callee.function, tuple(kinds), args[1:])


def type_of_function(function: Any) -> Any:
    """Numba's own version of a function where it has one, and otherwise a compiled copy."""
    if function in checked.VERSIONS:
        return PlainFunction(checked.VERSIONS[function])
    if checked.is_random(function):
        raise refusal(checked.UNSEEDED)
    with contextlib.suppress(ValueError):
        return cpu_target.typing_context.resolve_value_type(function)
    if not inspect.isfunction(function) or from_library(function):
        raise refusal(f"the library function {function.__name__} cannot be compiled.")
    return PlainFunction(function)


def inherited_name(position: int, name: str) -> str:
    """How `super().name` is spelled: the search starts at a position in the class's ancestry."""
    return f"{position}:{name}"


def _class_member(owner: ObjectType, name: str) -> Any:
    position, _, name = name.rpartition(":")
    ancestry = owner.cls.__mro__[int(position or 0) :]
    namespaces = [vars(cls) for cls in ancestry]  # Live views, which a sweep reads again and again.

    def read() -> Any:
        for namespace in namespaces:
            if name in namespace:
                return namespace[name]
        return _MISSING

    return Unit.current().watch((ancestry, name), read)


def _field(owner: ObjectType, name: str) -> Field:
    if name not in owner.fields:
        name = name.rpartition(":")[2]
        known = [each for each in {*owner.fields, *dir(owner.cls)} if not each.startswith("_")]
        advice = suggest(name, sorted(known))
        if hasattr(owner.cls, "setup"):  # The choices would be mostly those of the base class.
            advice = f"{advice} " * advice.endswith("?")
            advice += "State must be assigned in setup before on_tick uses it."
        raise refusal(f"{owner} has no attribute {name!r}. {advice}")
    field = owner.fields[name]
    if isinstance(field.type, Unusable):
        raise refusal(f"{owner}.{name} {field.type.reason}.")
    return field


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ObjectType

    def resolve(self, owner: ObjectType, name: str) -> Any:
        unit, member = Unit.current(), _class_member(owner, name)
        if isinstance(member, property):
            return unit.compile(member.fget, (owner,)).signature.return_type
        if name not in owner.fields and inspect.isfunction(member):
            return PlainFunction(member, owner)
        if name not in owner.fields and isinstance(member, staticmethod):
            return type_of_function(member.__func__)
        if name not in owner.fields and isinstance(member, classmethod):
            return PlainFunction(member.__func__, owner)  # The object has all that its class has.
        if name not in owner.fields and member is not _MISSING:
            raise refusal(f"{owner}.{name} is a {type(member).__name__}, which cannot be compiled.")
        kind = _field(owner, name).type
        return type_of_function(kind.function) if isinstance(kind, FunctionConstant) else kind


@lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, owner: ObjectType, address: Any, name: str) -> Any:
    member = _class_member(owner, name)
    if isinstance(member, property):
        return Unit.current().call(context, builder, member.fget, (owner,), (address,))
    if name not in owner.fields:
        return address
    field = owner.fields[name]
    slot = storage.shifted(builder, address, field.offset)
    if name == "parent" and issubclass(owner.cls, DerivedContext):  # `attach` changes this offset.
        return storage.shifted(builder, slot, builder.load(storage.word(builder, slot)))
    return storage.load(context, builder, slot, field.type)


@intrinsic(prefer_literal=True)
def assign(typing: Any, owner: Any, attribute: Any, given: Any) -> Any:
    """Replaces `owner.attribute = value`, for which Numba would convert the value unseen."""
    if not isinstance(attribute, types.StringLiteral):
        return None
    name = attribute.literal_value
    label = f"{owner}.{name}"
    given = types.unliteral(given)
    if not isinstance(owner, ObjectType):
        if (native := typing.resolve_setattr(owner, name, given)) is None:
            raise refusal(f"the attribute {name!r} of this object cannot be assigned to.")
        given = native.args[1]
    elif isinstance(member := _class_member(owner, name), property):
        if member.fset is None:
            raise refusal(f"{label} is read-only.")
        Unit.current().compile(member.fset, (owner, given))
    elif dataclasses.is_dataclass(owner.cls) and owner.cls.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        raise refusal(f"{label} is read-only, because its class is frozen.")
    else:
        storage.check_store(label, _field(owner, name).type, given)

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        target, _, value = args
        if not isinstance(owner, ObjectType):
            context.get_setattr(name, native)(builder, (target, value))
        elif isinstance(setter := _class_member(owner, name), property):
            Unit.current().call(context, builder, setter.fset, (owner, given), (target, value))
        else:
            field = owner.fields[name]
            address = storage.shifted(builder, target, field.offset)
            storage.store(context, builder, label, address, field.type, value, given)
        return context.get_dummy_value()

    return types.none(owner, attribute, given), generate


@intrinsic
def not_an_array(typing: Any, earlier: Any) -> Any:
    if isinstance(earlier, types.Array):
        raise refusal(
            "assigning to this array copies in place, which also changes an earlier reading of it "
            "that is still in use. Take that one with .copy()."
        )
    return types.none(earlier), lambda context, *_: context.get_dummy_value()


@intrinsic
def attach(typing: Any, derived: Any, parent: Any) -> Any:
    fields = derived.fields | {"parent": Field("parent", PARENT_OFFSET, parent)}

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        slot = storage.shifted(builder, args[0], PARENT_OFFSET)
        here, there = (builder.ptrtoint(address, cgutils.intp_t) for address in (slot, args[1]))
        builder.store(builder.sub(there, here), storage.word(builder, slot))
        return args[0]

    return ObjectType(derived.cls, tuple(fields.values()))(derived, parent), generate


@intrinsic(prefer_literal=True)
def label_number(typing: Any, ctx: Any, name: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        raise refusal("the text given to ctx.column, record or warn must be written out.")

    def generate(context: Any, builder: Any, call: Any, args: Any) -> Any:
        labels = Unit.current().labels
        return cgutils.intp_t(labels.setdefault(name.literal_value, len(labels)))

    return types.intp(ctx, name), generate


def _special_method(builtin: Any, name: str, arity: int) -> None:
    """Make a builtin such as `len` call the method that Python would."""

    def resolve(kinds: Any) -> tuple[Any, Any]:
        return _class_member(kinds[0], name), tuple(map(types.unliteral, kinds))

    def returned(*kinds: Any) -> Any:
        if isinstance(kinds[0], ObjectType) and hasattr(kinds[0].cls, name):
            return Unit.current().compile(*resolve(kinds)).signature
        return None

    typers = {1: lambda a: returned(a), 2: lambda a, b: returned(a, b)}
    type_callable(builtin)(lambda _: typers.get(arity, lambda a, b, c: returned(a, b, c)))
    lower_builtin(builtin, ObjectType, *[types.Any] * (arity - 1))(
        lambda context, builder, call, args: Unit.current().call(
            context, builder, *resolve(call.args), args
        )
    )


_special_method(len, "__len__", 1)
_special_method(operator.getitem, "__getitem__", 2)
_special_method(operator.setitem, "__setitem__", 3)
