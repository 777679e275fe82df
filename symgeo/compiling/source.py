"""Write a program as Python text, and turn such text into a function.

The text holds generated names, operation names from our own tables, and numbers: nothing that a user wrote.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import Program

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_INFIX = _ARITHMETIC | _COMPARISONS


def function_source(program: Program, arity: int, *, exact: bool = False, in_place: bool = False) -> str:
    """A function of ``arity`` arguments that returns a tuple.

    With ``exact``, numbers stay fractions. ``in_place`` overwrites temporaries, which must all have one shape.
    """
    lines, outputs = _statements(program, exact, in_place)
    return _definition(_names("x", arity), [*lines, f"return ({''.join(f'{output}, ' for output in outputs).strip()})"])


def loop_source(program: Program, columns: int, invariant: int, *, summed: bool) -> str:
    """A loop over a range of rows. The program's inputs are the columns, and then the items of ``invariant``.

    ``out`` gets a line for each output or, if ``summed``, the sums.
    """
    lines, outputs = _statements(program)
    before = [f"x{columns + j} = invariant[{j}]" for j in range(invariant)]
    # Indices that start at 0 tell the compiler that they never wrap round, so that it can vectorise.
    before += [f"c{j} = column{j}[start:stop]" for j in range(columns)]
    inside = [*(f"x{j} = c{j}[i]" for j in range(columns)), *lines]
    if summed:
        before += [f"y{j} = 0.0" for j in range(len(outputs))]
        inside += [f"y{j} = accumulate(y{j}, {output})" for j, output in enumerate(outputs)]
        after = [f"out[{j}] = y{j}" for j in range(len(outputs))]
    else:
        before += [f"y{j} = out[{j}, start:stop]" for j in range(len(outputs))]
        inside += [f"y{j}[i] = {output}" for j, output in enumerate(outputs)]
        after = []
    loop = ["for i in range(stop - start):", *(f"    {line}" for line in inside or ["pass"])]
    return _definition(["start", "stop", "out", "invariant", *_names("column", columns)], [*before, *loop, *after])


def define(source: str, program: Program, find: Callable[[str], Any], **names: Any) -> Callable[..., Any]:
    """The function that ``source`` defines, with ``find(op)`` for each operation that it calls."""
    called = [op for op in {step.op for step in program.steps if step.args} if f"{op}(" in source]
    namespace = {"__name__": __name__, "inf": float("inf"), "nan": float("nan"), **{op: find(op) for op in called}}
    namespace.update(names)
    exec(compile(source, "<symgeo>", "exec"), namespace)
    return namespace["compiled"]


def _names(stem: str, count: int) -> list[str]:
    return [f"{stem}{j}" for j in range(count)]


def _definition(parameters: list[str], lines: list[str]) -> str:
    return f"def compiled({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)


def _statements(program: Program, exact: bool = False, in_place: bool = False) -> tuple[list[str], list[str]]:
    """The assignments, and the text of each output. Names are reused, so that few NumPy temporaries live at once."""
    last_use = {arg: node for node, step in enumerate(program.steps) for arg in step.args}
    last_use |= dict.fromkeys(program.outputs, len(program.steps))
    is_test = [step.op in _COMPARISONS or step.op.startswith("logical") for step in program.steps]
    texts: list[str] = []
    lines: list[str] = []
    # Truth values and numbers never share a name, as Numba gives each name one type.
    free: tuple[list[str], list[str]] = ([], [])
    for node, (op, args, literal, _) in enumerate(program.steps):
        if not args:
            texts.append(f"x{literal}" if op == "input" else _literal(literal, exact))
            continue
        spent = [arg for arg in dict.fromkeys(args) if last_use[arg] == node and program.steps[arg].args]
        if op in ("add", "mul") and args[0] not in spent:
            args = args[::-1]
        for arg in sorted(spent, key=lambda arg: arg == args[0]):
            free[is_test[arg]].append(texts[arg])
        pool, operands = free[is_test[node]], [texts[arg] for arg in args]
        texts.append(pool.pop() if pool else f"t{node}")
        if in_place and op in _ARITHMETIC and args[0] in spent:
            lines.append(f"{texts[node]} {_ARITHMETIC[op]}= {operands[1]}")
        else:
            lines.append(f"{texts[node]} = {_operation(op, operands, exact)}")
    return lines, [texts[node] for node in program.outputs]


def _operation(op: str, args: list[str], exact: bool) -> str:
    if op == "neg":
        return f"-{args[0]}"
    if op in _INFIX and not (exact and op == "div"):  # mpmath's own division raises at zero
        return f" {_INFIX[op]} ".join(args)
    return f"{op}({', '.join(args)})"


def _literal(literal: Fraction | str, exact: bool) -> str:
    if not exact:
        return repr(float(DOUBLE.number(literal)))
    if isinstance(literal, str):
        return f"named({literal!r})"
    # Python refuses to print a very long integer in decimal.
    return f"ratio({', '.join(str(n) if n.bit_length() < 999 else hex(n) for n in literal.as_integer_ratio())})"
