"""Numba's pipeline with one more pass, which keeps Python's meaning where Numba's differs."""

import inspect
import operator
from typing import Any

from numba.core import ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NoPythonSupportedFeatureValidation
from numba.core.untyped_passes import InlineClosureLikes, TranslateByteCode

from btcore.engine.compiler import checked, gaps, members, sequences, text  # noqa: F401  (they register)
from btcore.engine.compiler.bytecode import InlineNested, Translate
from btcore.engine.compiler.constants import Constants
from btcore.engine.compiler.flow import Flow, variables_read
from btcore.engine.places import is_ours

_VERSIONS = checked.VERSIONS | text.VERSIONS
_PASSES = {TranslateByteCode: Translate, InlineClosureLikes: InlineNested}
_POWERS = operator.pow, operator.ipow


class _Rewriter:
    """Rebuilds a function's blocks, with calls to checked operations where they are needed."""

    def __init__(self, function_ir: Any) -> None:
        self._ir = function_ir
        self._guards = not is_ours(function_ir.func_id.filename)
        self._body: list[Any] = []
        self._scope = function_ir.blocks[min(function_ir.blocks)].scope
        flow = Flow(function_ir)
        self._outliving = list(flow.outliving_readings()) if self._guards else []
        # Numba reads a variable that no path has assigned as 0, so each such one gets a flag.
        self._flags = {
            name: self._scope.redefine(f"{name}_is_assigned", function_ir.loc)
            for name in sorted(flow.maybe_unassigned)
            if self._guards and name in function_ir.func_id.code.co_varnames
        }

    def rewrite(self) -> None:
        for label, block in self._ir.blocks.items():
            self._body = []
            if label == min(self._ir.blocks):
                for flag in self._flags.values():
                    self._body.append(ir.Assign(ir.Const(False, block.loc), flag, block.loc))
            for statement in block.body:
                self._add(statement)
            block.body = self._body

    def _value(self, source: Any, loc: Any) -> Any:
        variable = self._scope.redefine("$rewritten", loc)
        self._body.append(ir.Assign(source, variable, loc))
        return variable

    def _call(self, function: Any, args: list[Any], loc: Any) -> Any:
        if inspect.isfunction(function):
            function = members.PlainFunction(function)
        return ir.Expr.call(self._value(ir.Global("checked", function, loc), loc), args, (), loc)

    def _add(self, statement: Any) -> None:
        loc = statement.loc
        is_assignment = isinstance(statement, ir.Assign)
        for variable in variables_read(statement):
            if variable.name in self._flags:
                flag = self._flags[variable.name]
                self._value(self._call(checked.require_assigned, [flag], loc), loc)
        if isinstance(statement, ir.SetAttr):
            for _, reading in (each for each in self._outliving if each[0] is statement):
                self._value(
                    self._call(members.not_an_array, [ir.Var(self._scope, reading, loc)], loc), loc
                )
            name = self._value(ir.Const(statement.attr, loc), loc)
            self._value(
                self._call(members.assign, [statement.target, name, statement.value], loc), loc
            )
            return
        if is_assignment and self._guards and isinstance(statement.value, ir.Expr):
            statement.value = self._checked(statement.value)
        self._body.append(statement)
        if is_assignment and statement.target.name in self._flags:
            self._body.append(
                ir.Assign(ir.Const(True, loc), self._flags[statement.target.name], loc)
            )

    def _checked(self, expression: Any) -> Any:
        def definition(variable: Any) -> Any:
            return ir_utils.guard(ir_utils.get_definition, self._ir, variable)

        loc = expression.loc
        if expression.op == "call" and isinstance(callee := definition(expression.func), ir.Global):
            for argument in expression.args if callee.value is print else ():
                self._value(self._call(text.require_printable, [argument], loc), loc)
            for builtin, version in _VERSIONS.items():
                if callee.value is builtin and len(expression.args) == 1 and not expression.kws:
                    return self._call(version, expression.args, loc)
        if expression.op in ("binop", "inplace_binop") and expression.fn in _POWERS:
            exponent = definition(expression.rhs)
            whole = isinstance(exponent, ir.Const) and exponent.value in range(100)
            if not whole:
                operands = [expression.lhs, expression.rhs]
                self._value(self._call(checked.require_real_power, operands, loc), loc)
        return expression


@register_pass(mutates_CFG=False, analysis_only=False)
class _PlainPython(FunctionPass):
    _name = "btcore_plain_python"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function_ir = state.func_ir
        for step in (
            Constants(function_ir, state.args).fold,
            lambda: _Rewriter(function_ir).rewrite(),
        ):
            function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
            step()
        function_ir._definitions = ir_utils.build_definitions(function_ir.blocks)
        return True


class Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_PlainPython, InlineClosureLikes)
        passes.passes = [
            (_PASSES.get(step, step), description)
            for step, description in passes.passes
            # This check takes any attribute that is named `view` for the method of an array.
            if step is not NoPythonSupportedFeatureValidation
        ]
        passes.finalize()
        return [passes]
