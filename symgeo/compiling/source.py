"""Write a program as Python text, and turn such text into a function.

The text holds generated names, operation names from our own tables, and numbers: nothing that a user wrote.
"""

from collections.abc import Callable
from typing import Any

from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import Program

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_INFIX = _ARITHMETIC | _COMPARISONS


def function_source(program: Program, arity: int) -> str:
    """A function of ``arity`` arguments that returns a tuple. Names are reused, to keep few temporaries alive."""
    last_use = {arg: node for node, step in enumerate(program.steps) for arg in step.args}
    last_use |= dict.fromkeys(program.outputs, len(program.steps))
    texts: list[str] = []
    lines: list[str] = []
    free: list[str] = []
    for node, (op, args, literal, _) in enumerate(program.steps):
        if not args:
            texts.append(f"x{literal}" if op == "input" else repr(float(DOUBLE.number(literal))))
            continue
        free += [texts[arg] for arg in dict.fromkeys(args) if last_use[arg] == node and program.steps[arg].args]
        texts.append(free.pop() if free else f"t{node}")
        lines.append(f"{texts[node]} = {_operation(op, [texts[arg] for arg in args])}")
    lines.append(f"return ({''.join(f'{texts[node]}, ' for node in program.outputs).strip()})")
    return f"def compiled({', '.join(f'x{j}' for j in range(arity))}):\n" + "".join(f"    {line}\n" for line in lines)


def define(source: str, program: Program, find: Callable[[str], Any]) -> Callable[..., Any]:
    """The function that ``source`` defines, with ``find(op)`` for each operation that it calls."""
    called = [op for op in {step.op for step in program.steps if step.args} if f"{op}(" in source]
    namespace = {"__name__": __name__, "inf": float("inf"), "nan": float("nan"), **{op: find(op) for op in called}}
    exec(compile(source, "<symgeo>", "exec"), namespace)
    return namespace["compiled"]


def _operation(op: str, args: list[str]) -> str:
    if op == "neg":
        return f"-{args[0]}"
    return f" {_INFIX[op]} ".join(args) if op in _INFIX else f"{op}({', '.join(args)})"
