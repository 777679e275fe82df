"""Split the parameters near a point into regions of activation, on each of which the density is analytic.

A kink at the zeros of ``g(w)*h(x)``, as in a ReLU unit with one input, stays where it is while g keeps its sign.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import sympy as sp
from sympy.core.relational import Relational

from symgeo.errors import SymgeoError
from symgeo.simplify.calculus import KINKS
from symgeo.singular.from_model.cells import without_kinks
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.reparametrising import is_submersion
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint

_MAX_REGIONS = 256
_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, Relational)


def regions(model: ModelAtTruth) -> list[ModelAtTruth]:
    """Return models with no kink that moves, whose domains cover that of this one near the point."""
    truth = model.truth
    if not model.density.has(*KINKS):
        return [model]
    density = without_kinks(model.density, truth).replace(
        lambda node: isinstance(node, sp.Max | sp.Min) and depends(node, truth.params), with_modulus
    )
    found = []
    for formula, where in _split(density, truth):
        if formula != density and not Atoms().is_zero(truth.at_point(formula) - truth.at_point(density)):
            raise _refusal("jumps as the parameters leave the point")
        found.append(model._replace(density=formula, truth=where))
        if len(found) > _MAX_REGIONS:
            raise _refusal(f"has kinks that cut the parameters into more than {_MAX_REGIONS} regions")
    return found


def _refusal(cause: str) -> SymgeoError:
    return SymgeoError(
        f"The density {cause}, so K is not analytic. Fix the parameters that move the kink, with Model.fix, or give a "
        "K of your own to learning_coefficient."
    )


def with_modulus(extreme: sp.Expr) -> sp.Expr:
    side = 1 if isinstance(extreme, sp.Max) else -1
    return reduce(lambda a, b: (a + b + side * sp.Abs(a - b)) / 2, extreme.args)


def _split(density: sp.Expr, truth: TruePoint) -> Iterator[tuple[sp.Expr, TruePoint]]:
    switches = (node for node in sp.postorder_traversal(density) if isinstance(node, _SWITCHES))
    switch = next((node for node in switches if depends(node, truth.params)), None)
    if switch is None:
        yield density, truth
        return
    argument = switch.lhs - switch.rhs if isinstance(switch, Relational) else switch.args[0]
    scale, shape = sp.factor_terms(argument).as_independent(*truth.variables, as_Add=False)
    if depends(shape, truth.params):
        raise _refusal("has a kink that moves with the parameters")
    side = 1
    for factor in sp.Mul.make_args(scale):
        if not (sign := truth.side(factor)):
            edge = factor.base if factor.is_Pow else factor
            if not is_submersion([*truth.edges, edge], truth):
                raise _refusal("has kinks whose regions of activation do not meet at angles")
            for half in (edge, -edge):
                yield from _split(density, replace(truth, boundaries=(*truth.boundaries, half)))
            return
        side *= sign
    if isinstance(switch, sp.Abs):
        fixed = side * scale * sp.Abs(shape)
    else:
        fixed = switch.func(side * shape, 0) if isinstance(switch, Relational) else switch.func(side * shape)
    yield from _split(density.xreplace({switch: fixed}), truth)
