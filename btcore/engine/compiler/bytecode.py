"""Reads the pieces of syntax that Numba's own translation of bytecode does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import byteflow, interpreter, ir
from numba.core.compiler_machinery import register_pass
from numba.core.untyped_passes import InlineClosureLikes, TranslateByteCode

from btcore.engine.compiler.text import formatted


def _trace_field(state: Any, instruction: Any, conversion: int, has_specification: bool) -> None:
    """A field of an f-string, which is one instruction up to Python 3.12, and then several."""
    specification = state.pop() if has_specification else None
    value, result = state.pop(), state.make_temp()
    state.append(instruction, field=(value, conversion, specification), res=result)
    state.push(result)


class _Tracer(byteflow.TraceRunner):
    def op_LOAD_SUPER_ATTR(self, state: Any, instruction: Any) -> None:
        """From Python 3.12 `super().name` is one instruction, and not a call and an attribute."""
        instance, cls, function = state.pop(), state.pop(), state.pop()
        state.push(state.make_temp())
        self.op_LOAD_ATTR(state, instruction)
        state.instructions[-1][1].update(function=function, args=(cls, instance))

    def op_FORMAT_VALUE(self, state: Any, instruction: Any) -> None:
        _trace_field(state, instruction, instruction.arg & 3, instruction.arg & 4)

    def op_CONVERT_VALUE(self, state: Any, instruction: Any) -> None:
        _trace_field(state, instruction, instruction.arg, False)

    def op_FORMAT_SIMPLE(self, state: Any, instruction: Any) -> None:
        _trace_field(state, instruction, 0, False)

    def op_FORMAT_WITH_SPEC(self, state: Any, instruction: Any) -> None:
        _trace_field(state, instruction, 0, True)


class _Interpreter(interpreter.Interpreter):
    def op_LOAD_SUPER_ATTR(
        self, instruction: Any, item: Any, res: Any, function: Any, args: Any
    ) -> None:
        self.store(ir.Expr.call(self.get(function), [*map(self.get, args)], (), self.loc), item)
        name = self.code_names[instruction.arg >> 2]
        self.store(ir.Expr.getattr(self.get(item), name, self.loc), res)

    def op_FORMAT_VALUE(self, instruction: Any, field: Any, res: Any) -> None:
        value, conversion, specification = field
        function = self.store(ir.Global("formatted", formatted, self.loc), f"{res}_function")
        args = [
            self.get(value),
            self.store(ir.Const(conversion, self.loc), f"{res}_conversion"),
            self.get(specification)
            if specification
            else self.store(ir.Const("", self.loc), f"{res}_specification"),
        ]
        self.store(ir.Expr.call(function, args, (), self.loc), res)

    op_CONVERT_VALUE = op_FORMAT_SIMPLE = op_FORMAT_WITH_SPEC = op_FORMAT_VALUE

    def _var_used_in_binop(self, name: str, expression: Any) -> bool:
        """Saying yes keeps every temporary, which Numba would drop while `:=` still needs it."""
        return True


@contextmanager
def _our_translation() -> Iterator[None]:
    """Numba names each of these in one place, and compiles under a lock."""
    usual = byteflow.TraceRunner, interpreter.Interpreter
    byteflow.TraceRunner, interpreter.Interpreter = _Tracer, _Interpreter
    try:
        yield
    finally:
        byteflow.TraceRunner, interpreter.Interpreter = usual


@register_pass(mutates_CFG=True, analysis_only=False)
class Translate(TranslateByteCode):
    _name = "btcore_translate"
    run_pass = _our_translation()(TranslateByteCode.run_pass)


@register_pass(mutates_CFG=True, analysis_only=False)
class InlineNested(InlineClosureLikes):
    """Comprehensions and inner functions have bytecode of their own."""

    _name = "btcore_inline_nested"
    run_pass = _our_translation()(InlineClosureLikes.run_pass)
