"""Undo a change of parameters, by taking the inner expressions of a density as coordinates.

If they have independent gradients they are part of a chart, and the density, the prior and the edges of the domain do
not depend on its other coordinates. So the learning coefficient is the same in them, and far easier to find.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point
from symgeo.simplify.tidy import size
from symgeo.singular.from_model.generators.inner_expressions import depends, folded, in_terms_of, layers, template
from symgeo.singular.from_model.generators.series import is_analytic
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint
from symgeo.singular.from_model.witnesses import has_rank

_MAX_PARAMETERS = 12


def straightened(model: ModelAtTruth) -> tuple[ModelAtTruth, Point]:
    """Return the model in new coordinates, and what each stands for. With none to be had, it is returned as it is."""
    truth = model.truth
    if len(truth.params) > _MAX_PARAMETERS:
        return model, {}
    formula, contents = template(folded(model.density), truth.variables, truth.params)
    parts = [model.prior, *truth.edges, *contents.values()]
    cores = _independent_cores(parts, truth)
    if cores is None or all(core.is_Symbol for core in cores):
        return model, {}
    fresh = _fresh_symbols(model)
    new = {core: core if core.is_Symbol else next(fresh) for core in cores}
    prior, *rest = (in_terms_of(part, new, truth.params) for part in parts)
    if any(depends(part, set(truth.params) - set(cores)) for part in (prior, *rest)):
        return model, {}
    edges, fills = rest[: len(rest) - len(contents)], rest[len(rest) - len(contents) :]
    changed = model._replace(
        density=formula.xreplace(dict(zip(contents, fills, strict=True))),
        truth=replace(truth, point={z: truth.at_point(core) for core, z in new.items()}, boundaries=tuple(edges)),
        prior=prior,
    )
    return changed, {symbol: core for core, symbol in new.items() if symbol != core}


def _fresh_symbols(model: ModelAtTruth) -> Iterator[sp.Symbol]:
    taken = {symbol.name for symbol in model.family.symbols}
    return (sp.Symbol(name, real=True) for k in itertools.count(1) if (name := f"z{k}") not in taken)


def in_tanh_coordinates(model: ModelAtTruth, generators: list[sp.Expr]) -> tuple[ModelAtTruth, list[sp.Expr], Point]:
    """Take ``tanh(k*w)`` as a coordinate, where w occurs in no other way. The model's density is left behind."""
    truth, fresh, system = model.truth, _fresh_symbols(model), sp.Tuple(*generators)
    calls = [call for call in sp.ordered(system.atoms(sp.tanh)) if call.args[0].as_coeff_Mul()[1] in truth.params]
    rest = sp.Tuple(system.xreplace({call: sp.Dummy() for call in calls}), model.prior, *truth.boundaries).free_symbols
    uses = Counter(w for call in calls for w in call.free_symbols)
    new = {w: (next(fresh), call) for call in calls for w in call.free_symbols if uses[w] == 1 and w not in rest}
    if not new:
        return model, generators, {}
    point = dict((new[w][0], truth.at_point(new[w][1])) if w in new else (w, truth.point[w]) for w in truth.params)
    ends = [1 + side * z for z, _ in new.values() for side in (1, -1)]
    changed = model._replace(truth=replace(truth, point=point, boundaries=(*truth.boundaries, *ends)))
    return changed, list(system.xreplace({call: z for z, call in new.values()})), dict(new.values())


def _independent_cores(parts: list[sp.Expr], truth: TruePoint) -> list[sp.Expr] | None:
    """Take the parts apart until what is left are sums and parameters with independent gradients."""
    kept: list[sp.Expr] = []
    pending = [part for part in parts if depends(part, truth.params)]
    while pending:
        pending = sorted({layers(part, truth.params)[-1] for part in pending} - set(kept), key=_smallest_last)
        if not pending:
            break
        core = pending.pop()
        if (core.is_Symbol or core.is_Add) and is_submersion([*kept, core], truth):
            kept.append(core)
        elif core.is_Symbol or not all(isinstance(argument, sp.Expr) for argument in core.args):
            return None
        else:
            pending += [argument for argument in core.args if depends(argument, truth.params)]
    return kept


def _smallest_last(expr: sp.Expr) -> tuple[bool, int, str]:
    """Products come off the end first, so that their factors are tried in turn with the rest."""
    return not (expr.is_Add or expr.is_Symbol), -size(expr), str(expr)


def is_submersion(cores: list[sp.Expr], truth: TruePoint) -> bool:
    if not is_analytic(cores[-1], truth.point):
        return False
    with precision():
        balls = Balls(truth.point)
        return has_rank(([balls(differentiate(c, w)) for c in cores] for w in truth.params), len(cores))
