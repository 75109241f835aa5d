"""Compiles a kernel's own source for the CPU, where its threads run one after another."""

from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sparring.envs.core.jit.compiling import builtin_rule, specialise, template


def _thread_number(module: ir.Module) -> ir.GlobalVariable:
    """A variable inside the machine code. Numba freezes Python's globals, and can't cache their addresses."""
    if "thread_number" not in module.globals:
        variable = ir.GlobalVariable(module, ir.IntType(64), "thread_number")
        variable.linkage, variable.initializer = "linkonce", ir.Constant(ir.IntType(64), 0)
    return module.globals["thread_number"]


@intrinsic
def become_thread(typing_context, number):
    def generate(context, builder, signature, arguments):
        builder.store(arguments[0], _thread_number(builder.module))

    return types.void(types.int64), generate


@intrinsic
def grid(typing_context, dimensions):
    def generate(context, builder, signature, arguments):
        return builder.load(_thread_number(builder.module))

    return types.int64(dimensions), generate


def kernel(*arguments: Any) -> None:
    """A placeholder."""


@template
def run_threads(threads: int, arguments: tuple[Any, ...]) -> None:
    for number in range(threads - 1, -1, -1):  # a card promises no order, so not that of the CPU's batches
        become_thread(number)
        kernel(*arguments)


@cache
def on_cpu(function: FunctionType) -> Callable[[int, tuple[Any, ...]], None]:
    cuda = ModuleType("cuda")
    cuda.grid = grid
    copy = FunctionType(function.__code__, function.__globals__ | {"cuda": cuda}, function.__name__)
    return specialise(run_threads, function.__qualname__, kernel=builtin_rule(copy))
