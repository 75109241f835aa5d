"""Compiles a user's rule with checks, each of which raises a `UserError` that gives the user's line.

The checks are added as Numba lowers the rule for the CPU. A GPU compiles the plain function, and our own games
never come here.
"""

import inspect
import operator
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.callconv import CPUCallConv
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.cpu import CPUContext
from numba.core.errors import ForceLiteralArg, NumbaError, TypingError, UnsupportedBytecodeError
from numba.core.ir_utils import compute_cfg_from_blocks
from numba.core.lowering import Lower
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NativeLowering
from numba.extending import is_jitted

from sparring.envs.core.jit import conditions
from sparring.envs.core.jit.diagnosis import diagnosis, misspelling
from sparring.envs.core.jit.fields import has_fields
from sparring.errors import UserError

PACKAGE = Path(__file__).parents[3]
MAX_ITERATIONS = 10**8  # of one `while` loop in one call
DIVISIONS = (operator.floordiv, operator.ifloordiv, operator.mod, operator.imod)
OUT_OF_BOUNDS = "an index is out of bounds"
NO_INDEX = "a state with fields takes no index; name the field"
BAD_REWARD = "`step` returned a reward that is not a finite number"
BAD_RESULT = "`step` must return PLAYING, WIN, LOSS or DRAW as its second value"


class Rule(CPUDispatcher):
    """A class of its own, so that a rule keeps its checks when it is sent to another process."""

    def __init__(self, py_func: Callable[..., Any], locals: Any = None, targetoptions: Any = None) -> None:
        options = {"_nrt": True, "forceinline": True, "error_model": "numpy", "nopython": True, "boundscheck": None}
        super().__init__(py_func, {}, options | {"no_cfunc_wrapper": True}, pipeline_class=_Compiler)

    def compile(self, sig: Any) -> Any:
        try:
            return super().compile(sig)
        except ForceLiteralArg:  # no fault, but a request to compile again
            raise
        except (NumbaError, UnsupportedBytecodeError) as error:
            # Still one of Numba's errors, since a caller may try again once it has inferred wider types.
            raise TypingError(diagnosis(self.py_func, str(error))) from None
        except KeyError as error:  # all that Numba says of a record's missing field
            if not (fields := {name for kind in sig if has_fields(kind) for name in kind.fields}):
                raise
            name = str(error.args[0])
            raise TypingError(misspelling(self.py_func, name, fields - {name})) from None


def is_users(file: str) -> bool:
    path = Path(file).resolve()
    return path.is_file() and PACKAGE not in path.parents and not file.startswith((sys.prefix, sys.base_prefix))


def place(file: str, line: int) -> str:
    """Without the folder, so that machine code that holds it stays right when the file moves."""
    return f"{Path(file).name}, line {line}"


# What must hold of the value that a rule returns, by the part that it plays.
RETURNS = {
    "step": ((conditions.has_result, BAD_RESULT),),
    "heuristic": ((conditions.is_finite, "`heuristic` returned a value that is not a finite number"),),
    "earned": ((conditions.is_finite, "`earned` returned a reward that is not a finite number"),),
    "rate": ((conditions.is_number, "a script rated an action as NaN"),),
}
# The argument that each writes to.
FILLS = {"reset": 0, "step": 0, "encode": 2, "mask": 2, "perceive": 3, "transform": 3, "redeal": 0}
ROLES = {*RETURNS, *FILLS, "legal", "to_move"}


class _Blaming(CPUCallConv):
    """Turns every error that leaves the rule into one that gives the line being lowered."""

    @property
    def lower(self) -> "_CheckedLower":
        return self.context.checked_lower

    def return_user_exc(self, builder: Any, exc: Any, exc_args: Any = None, *rest: Any, **named: Any) -> None:
        if builder is self.lower.builder and exc not in (UserError, None):
            words = [word for word in exc_args or () if isinstance(word, str)]
            mistake = OUT_OF_BOUNDS if exc is IndexError else ": ".join([exc.__name__, *words])
            exc = UserError
            exc_args = (self.lower.message(mistake),)
        super().return_user_exc(builder, exc, exc_args, *rest, **named)

    def return_dynamic_user_exc(self, builder: Any, exc: Any, exc_args: Any, *rest: Any, **named: Any) -> None:
        if builder is self.lower.builder:
            self.return_user_exc(builder, exc, exc_args)
        else:
            super().return_dynamic_user_exc(builder, exc, exc_args, *rest, **named)

    def return_status_propagate(self, builder: Any, status: Any) -> None:
        if builder is self.lower.builder and not self.lower.calls_rule:
            mistake = "an operation failed, as on an empty array or shapes that differ; NUMBA_DISABLE_JIT=1 says how"
            self.return_user_exc(builder, UserError, (self.lower.message(mistake),))
        else:
            super().return_status_propagate(builder, status)


class _BlamingContext(CPUContext):
    call_conv = property(_Blaming)


class _CheckedLower(Lower):
    def init(self) -> None:
        super().init()
        self.role = getattr(self.func_ir.func_id.func, "role", "")
        self.players = getattr(self.func_ir.func_id.func, "players", 0)
        self.calls_rule = False
        self.context.__class__ = _BlamingContext  # the context is this function's own copy
        self.context.checked_lower = self
        self.context.enable_boundscheck = True
        self.while_lines = {
            self.blocks[header]: min(inst.loc.line for label in loop.body for inst in self.blocks[label].body)
            for header, loop in compute_cfg_from_blocks(self.blocks).loops().items()
            if not any(self.blocks[header].find_exprs("iternext"))
        }

    def pre_lower(self) -> None:
        super().pre_lower()
        self.spoilt_at = cgutils.alloca_once(self.builder, cgutils.intp_t)  # the last line to store a NaN or infinity

    def extract_function_arguments(self) -> Any:
        """Where no array can outlive the call, counting references to the caller's would cost more than the checks."""
        self.fnargs = super().extract_function_arguments()
        kinds = self.fndesc.argtypes
        if not self.context.data_model_manager[self.fndesc.restype].contains_nrt_meminfo() and all(
            map(_is_plain, kinds)
        ):
            self.fnargs = [self.borrowed(kind, value) for kind, value in zip(kinds, self.fnargs, strict=True)]
        return self.fnargs

    def borrowed(self, kind: types.Type, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = self.context.make_array(kind)(self.context, self.builder, value)
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            for size in cgutils.unpack_tuple(self.builder, array.shape):  # lets one comparison test both bounds
                self.builder.assume(self.builder.icmp_signed(">=", size, size.type(0)))
            return array._getvalue()
        for index, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            value = self.builder.insert_value(
                value, self.borrowed(part, self.builder.extract_value(value, index)), index
            )
        return value

    def message(self, mistake: str, line: int | None = None) -> str:
        return f"{place(self.loc.filename, line or self.loc.line)}: {mistake}"

    def holds(self, test: Any, *arguments: Any) -> Any:
        """Emits a call of a `condition` on variables, constants, and pairs of a type and a value."""
        kinds, values = zip(*map(self.typed, arguments), strict=True)
        function = types.Dispatcher(test)
        signature = function.get_call_type(self.context.typing_context, kinds, {})
        return self.context.get_function(function, signature)(self.builder, values)

    def typed(self, argument: Any) -> tuple[types.Type, Any]:
        if isinstance(argument, ir.Var):
            kind = types.unliteral(literal := self.typeof(argument.name))
            return kind, self.context.cast(self.builder, self.loadvar(argument.name), literal, kind)
        if isinstance(argument, int | float):
            return numba.typeof(argument), self.context.get_constant(numba.typeof(argument), argument)
        return argument

    def argument(self, index: int) -> tuple[types.Type, Any]:
        return self.fndesc.argtypes[index], self.fnargs[index]

    def require(self, is_met: Any, mistake: str, line: int | None = None) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(is_met)):
            self.call_conv.return_user_exc(self.builder, UserError, (self.message(mistake, line),))

    def pre_block(self, block: ir.Block) -> None:
        super().pre_block(block)
        size = getattr(self.func_ir.func_id.func, "state_size", 0)
        is_flat = size and not has_fields(self.fndesc.argtypes[0])
        if is_flat and block is self.blocks[self.firstblk] and self.role not in ("perceive", "earned"):  # not views
            self.loc = block.loc
            state = self.context.make_array(self.fndesc.argtypes[0])
            (length,) = cgutils.unpack_tuple(self.builder, state(self.context, self.builder, self.fnargs[0]).shape)
            self.require(self.builder.icmp_signed("==", length, length.type(size)), f"a state has {size} numbers")
        if line := self.while_lines.get(block):
            self.loc = block.loc
            counter = cgutils.alloca_once(self.builder, cgutils.intp_t)
            turns = self.builder.add(self.builder.load(counter), cgutils.intp_t(1))
            self.builder.store(turns, counter)
            continues = self.builder.icmp_signed("<=", turns, turns.type(MAX_ITERATIONS))
            self.require(continues, f"this loop is endless: it has gone round {MAX_ITERATIONS:,} times", line)

    def lower_inst(self, inst: ir.Inst) -> None:
        self.calls_rule = False
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            self.check_index(inst.target, inst.index if isinstance(inst, ir.SetItem) else inst.index_var)
            self.check_store(getattr(self.typeof(inst.target.name), "dtype", None), inst.value, "array")
        elif isinstance(inst, ir.SetAttr) and has_fields(self.typeof(inst.target.name)):
            self.lower_field_store(inst)
            return
        super().lower_inst(inst)
        filled = self.fndesc.args[FILLS[self.role]] if self.role in FILLS else None
        if (
            isinstance(inst, ir.Assign)
            and inst.target.unversioned_name == filled
            and not isinstance(inst.value, ir.Arg)
        ):
            self.check_in_place(inst.target, "is given another array")

    def check_in_place(self, array: ir.Var, mistake: str) -> None:
        name = self.fndesc.args[FILLS[self.role]]
        kind, filled = self.argument(FILLS[self.role])
        given = self.typeof(array.name)
        if has_fields(kind):
            if given == kind:
                is_same = self.builder.icmp_unsigned("==", self.loadvar(array.name), filled)
                self.require(is_same, f"`{name}` {mistake}, which nobody sees; write into each of its fields")
        elif isinstance(given, types.Array):
            is_same = self.holds(conditions.is_view_of, array, (kind, filled))
            self.require(is_same, f"`{name}` {mistake}, which nobody sees; write into it, as in {name}[:] = ...")

    def lower_expr(self, resty: types.Type, expr: ir.Expr) -> Any:
        if expr.op == "call":
            self.check_call(expr)
        elif expr.op == "cast":  # of the value that is about to be returned
            self.check_return(expr.value)
        elif expr.op in ("getitem", "static_getitem"):
            self.check_index(expr.value, expr.index if expr.op == "getitem" else expr.index_var)
        elif expr.op in ("binop", "inplace_binop") and expr.fn in DIVISIONS and isinstance(resty, types.Integer):
            self.require(self.holds(conditions.is_not_zero, expr.rhs), "an integer is divided by zero")
        return super().lower_expr(resty, expr)

    def check_index(self, cells: ir.Var, index: ir.Var) -> None:
        """Numba's own check leaves out `array.flat[index]`, and it takes `state[0]` for the first field."""
        kind = self.typeof(cells.name)
        if isinstance(kind, types.NumpyFlatType):
            self.require(self.holds(conditions.is_inside, cells, index), OUT_OF_BOUNDS)
        elif has_fields(kind):
            raise UserError(self.message(f"{NO_INDEX}, as in state.{next(iter(kind.fields))}"))

    def lower_field_store(self, store: ir.SetAttr) -> None:
        """Numba would copy an array into a field without a look at its shape."""
        kind = self.typeof(store.target.name).typeof(store.attr)
        if not isinstance(kind, types.Array):
            if isinstance(self.typeof(store.value.name), types.Array):
                raise UserError(self.message(f"the field `{store.attr}` is one number, and is given an array"))
            self.check_store(kind, store.value, "field")
            super().lower_inst(store)
        elif getattr(self.func_ir.get_definition(store.value), "op", "") != "inplace_binop":  # `+=` has written it
            cure = f"write into it, as in state.{store.attr}[:] = ..."
            raise UserError(self.message(f"the field `{store.attr}` is an array; {cure}"))

    def check_store(self, cell: Any, value: ir.Var, holder: str) -> None:
        given = types.unliteral(self.typeof(value.name))
        number = given.dtype if isinstance(given, types.Array) else given
        if self.role == "encode" and isinstance(cell, types.Float) and isinstance(given, types.Float):
            with cgutils.if_unlikely(self.builder, self.builder.not_(self.holds(conditions.is_finite, value))):
                self.builder.store(cgutils.intp_t(self.loc.line), self.spoilt_at)
        if not (isinstance(cell, types.Integer) and isinstance(number, types.Integer | types.Float)):
            return
        # Between 64-bit integers no bit is lost, and bitboards rely on that.
        if isinstance(number, types.Integer) and (cell.bitwidth == 64 or np.can_cast(str(number), str(cell))):
            return
        low, high = (float(end) if isinstance(number, types.Float) else end for end in (cell.minval, cell.maxval))
        overflow = f"a number overflows its {holder} of {cell}, which holds {cell.minval:,} to {cell.maxval:,}"
        article = "an" if holder == "array" else "a"
        fraction = (
            f"a fraction is stored in {article} {holder} of {cell}; round it with int(), or use a dtype of floats"
        )
        if isinstance(given, types.Array):
            self.require(self.holds(conditions.all_fit, value, low, high), f"{overflow}, or {fraction}")
            return
        if isinstance(given, types.Float):
            self.require(self.holds(conditions.is_whole, value), fraction)
        self.require(self.holds(conditions.within, value, low, high), f"{overflow}; use a wider dtype")

    def check_call(self, call: ir.Expr) -> None:
        kind = self.typeof(call.func.name)
        if _is_random(kind) and not any(_is_random(other, "seed") for other in self.fndesc.typemap.values()):
            raise UserError(self.message("this chance doesn't follow the game's seed; take all chance from `dice`"))
        callee = getattr(kind, "dispatcher", None)
        self.calls_rule = isinstance(callee, Rule) or isinstance(kind, types.RecursiveCall)
        if callee and is_unchecked(callee):
            raise UserError(self.message(f"{callee.__name__} needs the decorator @rule in place of Numba's"))
        for test, mistake in getattr(callee, "preconditions", ()):
            if not call.vararg:
                arguments = inspect.signature(test.py_func).bind(*call.args, **dict(call.kws)).args
                self.require(self.holds(test, *arguments), mistake)

    def check_return(self, value: ir.Var) -> None:
        kind = self.typeof(value.name)
        if self.role in ("reset", "encode", "mask", "transform", "redeal"):
            self.check_in_place(value, "is passed over for a returned array")
            if self.role == "encode":
                self.check_observation()
        elif self.role and isinstance(kind, types.NoneType):
            self.require(cgutils.false_bit, f"`{self.fndesc.qualname}` ends without returning a value")
        elif not isinstance(kind, types.Optional):
            if self.role == "step":
                self.check_step_types(kind)
                self.check_rewards(value, kind[0])
            elif self.role == "to_move":
                places = "0 or 1" if self.players == 2 else f"a whole number from 0 to {self.players - 1}"
                self.require(self.holds(conditions.is_player, value, self.players), f"`to_move` must return {places}")
            for test, mistake in RETURNS.get(self.role, ()):
                self.require(self.holds(test, value), mistake)

    def check_step_types(self, kind: types.Type) -> None:
        if not (isinstance(kind, types.BaseTuple) and len(kind) == 2):
            raise UserError(self.message("`step` returns the wrong things: it must return (reward, result)"))
        if not isinstance(kind[1], types.Integer):
            habit = ", not True or False as in Gym" if isinstance(kind[1], types.Boolean) else ""
            raise UserError(self.message(BAD_RESULT + habit))

    def check_rewards(self, returned: ir.Var, kind: types.Type) -> None:
        if not isinstance(kind, types.BaseTuple | types.Array | types.List):
            self.require(self.holds(conditions.has_reward, returned), BAD_REWARD)
            return
        if not self.players:
            raise UserError(self.message("`step` returns several rewards, and only a game with `players` may"))
        if isinstance(kind, types.List) or getattr(kind, "ndim", 1) != 1:
            raise UserError(self.message("`step` must return its rewards as a tuple or as an array of one axis"))
        miscount = f"`step` must return one reward, or one for each of the {self.players} players"
        self.require(self.holds(conditions.pays_all, returned, self.players), miscount)
        self.require(self.holds(conditions.has_rewards, returned), BAD_REWARD)

    def check_observation(self) -> None:
        """At the end, because an encoder may start a minimum at infinity, or mend a NaN."""
        if not isinstance(self.fndesc.argtypes[2].dtype, types.Float) or not self.handles_floats():
            return
        is_finite = self.holds(conditions.all_finite, self.argument(2))
        mistake = f"the encoder {self.fndesc.qualname} wrote NaN or infinity into an observation"
        stores = (inst for block in self.blocks.values() for inst in block.find_insts((ir.SetItem, ir.StaticSetItem)))
        with cgutils.if_unlikely(self.builder, self.builder.not_(is_finite)):
            for line in sorted({inst.loc.line for inst in stores}):
                elsewhere = self.builder.icmp_signed("!=", self.builder.load(self.spoilt_at), cgutils.intp_t(line))
                self.require(elsewhere, mistake, line)
            self.require(is_finite, mistake, self.defn_loc.line)

    def handles_floats(self) -> bool:
        """False for an encoder that only stores integers, as a one-hot one does."""
        out = self.fndesc.args[2]
        return any(
            isinstance(getattr(kind, "dtype", kind), types.Float | types.Dispatcher)
            for name, kind in self.fndesc.typemap.items()
            if name not in (out, f"arg.{out}")
        )


def is_unchecked(function: Any) -> bool:
    """Whether a user has compiled this with one of Numba's own decorators."""
    return (
        is_jitted(function)  # a block of `objmode` is not
        and not isinstance(function, Rule)
        and "_nrt" not in function.targetoptions
        and is_users(function.__code__.co_filename)
    )


def _is_plain(kind: types.Type) -> bool:
    """Whether an argument of this type has no way to keep an array."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_plain, kind))
    return isinstance(kind, types.Array | types.Number | types.Boolean | types.Record)


def _is_random(kind: types.Type, name: str = "") -> bool:
    function = kind.typing_key if isinstance(kind, types.Function) else None
    generator = getattr(function, "__self__", None)
    home = getattr(type(generator) if generator else function, "__module__", "")
    return str(home).startswith(("numpy.random", "random")) and name in ("", getattr(function, "__name__", None))


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(NativeLowering):
    _name = "sparring_checked_lowering"
    lowering_class = _CheckedLower


class _Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_CheckedLowering if each is NativeLowering else each, text) for each, text in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
