"""The rules that solve the equations of a stratum, in a real number field."""

from dataclasses import replace
from typing import Any

from flint import fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import as_univariate, evaluate
from symgeo.algebra.polynomials import TooLarge, coefficients_in, substitute, variables_of, widen
from symgeo.algebra.realroots import adjoin_roots
from symgeo.singular.coefficient.proof.node import FREE, MAX_NODE_TERMS, NEAR, ROOT, Node, Variable
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, require

_MAX_RESULTANT_SIZE = 40_000


def resultant(node: Node, first: Any, second: Any, index: Any) -> Outcome:
    """Add the resultant of two equations, which vanishes wherever they do."""
    left, right = (node.equations[read_index(i, len(node.equations))] for i in (first, second))
    y = read_index(index, node.size)
    require(left.degrees()[y] > 0 and right.degrees()[y] > 0, "both equations involve the variable")
    degree, others = int(left.total_degree() * right.total_degree()), len({*variables_of(left * right)}) - 1
    if degree ** min(others, 4) > _MAX_RESULTANT_SIZE or degree > 400 or len(left) * len(right) > _MAX_RESULTANT_SIZE:
        raise TooLarge("A resultant is too large.")
    return Outcome([replace(node, equations=(*node.equations, left.resultant(right, y)))])


def move_to_roots(node: Node, equation: Any) -> Outcome:
    """Move to each real root of an equation in one coordinate."""
    poly = node.equations[read_index(equation, len(node.equations))]
    unknowns = [i for i in variables_of(poly) if node.variables[i].kind != ROOT]
    require(len(unknowns) == 1 and node.variables[unknowns[0]].kind == FREE, "the equation has one unknown")
    (y,) = unknowns
    if not node.of_kind(ROOT):
        node = node.mapped(lambda p: widen(p, p.context().nvars() + 1), (*node.variables, Variable(ROOT)))
    (alpha,) = node.of_kind(ROOT)
    coefficients = [as_univariate(c, alpha) for c in coefficients_in(widen(poly, node.size), y)]
    node = node.with_divisors_as_parts([y]).with_kind([y], NEAR)
    children = []
    for field, old, new in adjoin_roots(node.field, coefficients):
        children.append(replace(_moved(node, alpha, y, field.minimal, old, new), field=field))
    return Outcome(children)


def _moved(node: Node, alpha: int, y: int, minimal: fmpq_poly, old: fmpq_poly, new: fmpq_poly) -> Node:
    generator = node.ring.gen(alpha)
    modulus, shifted = evaluate(minimal, generator), node.ring.gen(y) + evaluate(new, generator)

    def move(poly: fmpq_mpoly) -> fmpq_mpoly:
        for index, image in ((alpha, evaluate(old, generator)), (y, shifted)):
            poly = substitute(poly, {index: image}, MAX_NODE_TERMS) % modulus
        return poly

    return node.mapped(move)
