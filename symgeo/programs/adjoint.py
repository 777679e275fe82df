"""Reverse-mode differentiation of a program: all the partial derivatives of an output, for a few times its own cost."""

from collections.abc import Collection, Sequence
from functools import cache

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.functions.table import COMPARISONS, FUNCTIONS, STEPWISE
from symgeo.programs.lowering import lower
from symgeo.programs.program import Builder, Node, Program

_STEP_FUNCTIONS = {*STEPWISE, *COMPARISONS}
_FORMULAS = {op: entry.sympy for op, entry in FUNCTIONS.items() if entry.sympy} | {
    "log": sp.log,
    "log1p": lambda z: sp.log(1 + z),
    "sqrt": sp.sqrt,
    "power": sp.Pow,
    "exp_remainder": lambda z: sp.exp(z) - 1 - z,
}


def with_gradients(program: Program, inputs: Collection[int]) -> tuple[Program, list[list[int]]]:
    """Return a program for the outputs and then their gradients, and the inputs that each gradient has entries for.

    ``inputs`` are positions. Derivatives are those away from kinks, and there is none for an input that is not used.

    >>> from symgeo.programs.floats import DOUBLE
    >>> a, b = sp.symbols("a b")
    >>> program, entries = with_gradients(lower([a * b**2, 3 * b], [a, b]), [0, 1])
    >>> [float(value) for value in program.run(DOUBLE, [2.0, 5.0])], entries
    ([50.0, 15.0, 25.0, 20.0, 3.0], [[0, 1], [1]])
    """
    build, steps = Builder(fast_division=True), program.steps
    values: list[Node] = []
    active: list[bool] = []
    for op, args, literal, level in steps:
        if op == "input":
            values.append(build.input(literal, level))
        else:
            values.append(build.call(op, *(values[arg] for arg in args)) if args else build.number(literal))
        varies = literal in inputs if op == "input" else any(active[arg] for arg in args)
        active.append(varies and op not in _STEP_FUNCTIONS and not op.startswith("logical"))

    derivatives, entries = [], []
    for output in program.outputs:
        adjoints, gradient = {output: build.one}, {}
        for node in reversed(range(output + 1)):
            if node not in adjoints or not active[node]:
                continue
            op, args, literal, _ = steps[node]
            if op == "input":
                gradient[literal] = adjoints[node]
            for index, arg in enumerate(args):
                if active[arg]:
                    share = _pulled_back(build, op, index, [values[a] for a in args], values[node], adjoints[node])
                    adjoints[arg] = build.call("add", adjoints[arg], share) if arg in adjoints else share
        entries.append(sorted(gradient))
        derivatives += [gradient[position] for position in entries[-1]]
    return build.finish([*(values[output] for output in program.outputs), *derivatives]), entries


def _pulled_back(build: Builder, op: str, index: int, args: Sequence[Node], value: Node, adjoint: Node) -> Node:
    """Return the adjoint of a step times its derivative in one argument."""
    match op, index:
        case ("add", _) | ("sub", 0):
            return adjoint
        case ("neg", _) | ("sub", 1):
            return build.call("neg", adjoint)
        case "div", 0:
            return build.call("div", adjoint, args[1])
        case "where", _:
            return build.call("where", args[0], *((adjoint, build.zero) if index == 1 else (build.zero, adjoint)))
        case "maximum" | "minimum", _:
            chosen = build.call("ne" if index else "eq", args[0], value)
            return build.call("where", chosen, adjoint, build.zero)
        case "mul", _:
            slope = args[1 - index]
        case "div", 1:
            slope = build.call("neg", build.call("div", value, args[1]))
        case "abs", _:
            slope = build.call("sign", args[0])
        case _:
            (slope,) = _partial(op, index, len(args)).run(build, args)
    return build.product([adjoint, slope])


@cache
def _partial(op: str, index: int, arity: int) -> Program:
    if op not in _FORMULAS:
        raise SymgeoError(f"Cannot differentiate {op} in reverse mode. Write it with standard functions.")
    symbols = sp.symbols(f"z:{arity}", real=True)
    return lower([sp.powsimp(_FORMULAS[op](*symbols).diff(symbols[index]))], symbols)
