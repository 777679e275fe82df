"""Find the kinks and jumps that move with the parameters, and round them off."""

from collections.abc import Mapping, Sequence
from functools import reduce

import sympy as sp

from symgeo.programs.logarithms import log_abs
from symgeo.simplify.calculus import break_expressions, differentiate


def moving_kinks(term: sp.Expr, columns: Sequence[sp.Symbol], params: Sequence[sp.Symbol]) -> tuple[sp.Expr, ...]:
    """Return the expressions at whose zeros the formula changes, if they hold both a column and a parameter."""
    return tuple(u for u in break_expressions(term) if u.has(*columns) and u.has(*params))


def rounded(expr: sp.Expr, widths: Mapping[sp.Expr, sp.Symbol], columns: Sequence[sp.Symbol]) -> sp.Expr:
    """Write each kink u of ``widths`` in terms of ``|u|``, and replace that by ``sqrt(u^2 + width^2)``."""

    def size(u: sp.Expr) -> sp.Expr:
        return sp.sqrt(visit(u) ** 2 + widths[u] ** 2)

    def step(u: sp.Expr) -> sp.Expr:
        return (1 + visit(u) / size(u)) / 2

    def visit(node: sp.Expr) -> sp.Expr:
        if not any(u in widths for u in (*break_expressions(node), *(call.args[0] for call in node.atoms(log_abs)))):
            return node
        if isinstance(node, sp.Piecewise):
            *cases, (last, _) = node.args
            return reduce(lambda rest, case: switch(case[1], visit(case[0]), rest), reversed(cases), visit(last))
        u = node.args[0]
        if isinstance(node, log_abs):
            return sp.log(size(u)) if u in widths else log_abs(visit(u))
        if isinstance(node, sp.Abs | sp.sign | sp.Heaviside) and u in widths:
            return size(u) if isinstance(node, sp.Abs) else 2 * step(u) - 1 if isinstance(node, sp.sign) else step(u)
        if isinstance(node, sp.Max | sp.Min) and (u := node.args[-1] - node.args[0]) in widths:
            side = 1 if isinstance(node, sp.Max) else -1
            return node.func(visit(node.args[0]) + (visit(u) + side * size(u)) / 2, *map(visit, node.args[1:-1]))
        return node.func(*map(visit, node.args))

    def switch(condition: sp.Basic, then: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
        if isinstance(condition, sp.And):
            return reduce(lambda inner, part: switch(part, inner, otherwise), condition.args, then)
        if isinstance(condition, sp.Or):
            return reduce(lambda inner, part: switch(part, then, inner), condition.args, otherwise)
        is_order = isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le)
        if not is_order or (u := condition.lhs - condition.rhs) not in widths or (then + otherwise).has(sp.oo, -sp.oo):
            return sp.Piecewise((then, condition), (otherwise, True))
        above, below = (then, otherwise) if isinstance(condition, sp.Gt | sp.Ge) else (otherwise, then)
        blend = step(u) * above + (1 - step(u)) * below
        for x in columns:
            if (rate := differentiate(u, x)) != 0 and not rate.has(*columns):
                # Each branch is read on its own side only, where it is sure to be defined, and the two meet at u = 0.
                up, down, kink = ({x: x - shift / rate} for shift in ((u - size(u)) / 2, (u + size(u)) / 2, u))
                meeting = (1 - step(u)) * above.xreplace(kink) + step(u) * below.xreplace(kink)
                return above.xreplace(up) + below.xreplace(down) - meeting
        return blend

    return visit(expr)
