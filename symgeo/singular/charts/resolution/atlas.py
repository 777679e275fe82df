"""The atlas of a singular K: a tree of steps down to monomial patches, and toric blow-ups below those."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from symgeo.algebra.polynomials import to_polynomial, to_rational
from symgeo.algebra.sizes import TooLarge
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.charts.chart import Chart, pulled_back
from symgeo.singular.charts.proof.leaves import Negative
from symgeo.singular.charts.proof.maps import Root
from symgeo.singular.charts.proof.stratum import Stuck
from symgeo.singular.charts.proof.tiles import measure
from symgeo.singular.charts.proof.toric import Principalisation
from symgeo.singular.charts.proof.tree import PatchTree, Plan, replay
from symgeo.singular.charts.regular.quadratic import is_quadratic
from symgeo.singular.charts.resolution.assembly import ChartAssembler
from symgeo.singular.charts.resolution.germ import ForeignConstant, claims, make_germ
from symgeo.singular.charts.resolution.presentation import Presentation, Presenter
from symgeo.singular.charts.resolution.shear import sheared
from symgeo.singular.charts.search.planner import MAX_STEPS, Planner
from symgeo.singular.coefficient.negative_point import negative_point
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.problem import Problem, describe_briefly, positive_sides

_FIRST_WORK = 100
_HIGHER_ORDERS = (8, 16, 32)


class _Built(NamedTuple):
    tree: PatchTree
    toric: Principalisation
    assembler: ChartAssembler


@dataclass(frozen=True)
class SingularAtlas:
    problem: Problem
    form: Presentation
    plan: Plan

    @property
    def size(self) -> int:
        return self._built.tree.size

    @property
    def is_cheap(self) -> bool:
        nodes = list(self._built.tree.nodes())
        has_roots = any(isinstance(node.map, Root) or node.patch.stratum.numbers.degree > 2 for node in nodes)
        return not has_roots and len(self._built.assembler.germ.remainders) <= 1

    def threshold(self) -> tuple[sp.Rational, int]:
        found = filter(None, (node.leaf.threshold() for node in self._built.tree.nodes() if node.leaf and node.size))
        least = min(found, key=lambda threshold: (threshold.value, -threshold.multiplicity))
        return to_rational(least.value), least.multiplicity

    def measured(self) -> "SingularAtlas":
        """Replay the plan and lay out the tiles now, so that a failure to do so is not left for later."""
        _ = self._built
        return self

    def region(self) -> Any:
        return self._built.assembler.region()

    def chart(self, index: int) -> Chart:
        path = [self._built.tree]
        while (leaf := path[-1].leaf) is None:
            for child in path[-1].children:
                if index < child.size:
                    break
                index -= child.size
            path.append(child)
        chart = self._built.assembler.chart(path, leaf, self._built.toric.path(leaf.ideal, index))
        return _with_unit_one(chart) if is_quadratic(self.problem) else chart

    def is_sound(self) -> bool:
        with suppress(Stuck, Negative), suppress_refusal():
            fresh = replace(self)
            return self._presents_the_function() and (fresh.size, fresh.threshold()) == (self.size, self.threshold())
        return False

    def _presents_the_function(self) -> bool:
        variables, point, form = self.problem.variables, self.problem.point or {}, self.form
        forward = {w: point.get(w, 0) + z for w, z in zip(variables, form.images or variables, strict=True)}
        differences = [z.xreplace(forward) - w for w, z in zip(variables, form.inverse, strict=True)]
        function = Presenter(self.problem).cancelled(self.problem.function)
        return all(_is_zero(d, variables) for d in [function - form.expression(), *differences])

    @cached_property
    def _built(self) -> _Built:
        germ, toric = make_germ(self.problem, self.form), Principalisation()
        if germ.assumptions != self.problem.assumptions:
            raise Stuck("a sign was assumed that the result does not state")
        tree = replay(self.plan, germ.patch, toric)
        return _Built(tree, toric, ChartAssembler(self.problem, self.form, germ, measure(tree)))

    def __getstate__(self) -> dict[str, Any]:
        """FLINT's polynomials do not pickle, so the tree is replayed after loading."""
        return {item.name: getattr(self, item.name) for item in fields(self)}


def singular_atlas(problem: Problem) -> SingularAtlas:
    try:
        atlas = _search(problem)
    except Negative as found:
        raise _negative(problem, *found.args) from None
    except Stuck:
        atlas = None
    if atlas is None:
        raise SymgeoError(
            f"No charts were found: within their limits on size, and {MAX_STEPS} to a chart, the steps available do "
            "not make this K monomial. Call learning_coefficient, which needs no charts and has more methods."
        )
    if not atlas.size:
        raise SymgeoError("K has no zero in the closure of the inside of the allowed region. Check K and constraints=.")
    return atlas


def _search(problem: Problem) -> SingularAtlas | None:
    """Give each presentation a growing share of work, and bring in the next whenever a round fails."""
    entries, work = _entries(Presenter(problem)), _FIRST_WORK
    running: list[tuple[SingularAtlas, Planner]] = []
    while running := [*itertools.islice(entries, 1), *(entry for entry in running if not entry[1].is_exhausted)]:
        for entry in list(running):
            atlas, planner = entry
            if (plan := planner.advance(work)) is not None:
                try:
                    return replace(atlas, plan=plan).measured()
                except (Stuck, TooLarge):
                    running.remove(entry)
        work *= 2
    return None


def _entries(presenter: Presenter) -> Iterator[tuple[SingularAtlas, Planner]]:
    first = presenter.as_written()
    problem = replace(presenter.problem, assumptions=tuple(presenter.signs.assumptions))
    try:
        germ = make_germ(problem, first)
    except ForeignConstant:
        germ = make_germ(problem, first := sheared(first, problem))
    problem = replace(problem, assumptions=germ.assumptions)
    yield SingularAtlas(problem, first, Plan()), Planner(germ.patch)
    others = (replace(first, order=n) for n in _HIGHER_ORDERS) if germ.remainders else presenter.rewritten(first)
    with suppress(Stuck, TooLarge):
        for form in others:
            yield SingularAtlas(problem, form, Plan()), Planner(make_germ(problem, form).patch)


def _with_unit_one(chart: Chart) -> Chart:
    """Absorb the unit into a coordinate with k = 1 that it does not depend on, as the regular charts do."""
    unit: sp.Expr = chart.unit
    radii = [u for u, k in zip(chart.coordinates, chart.k or (), strict=True) if k == 1 and not unit.has(u)]
    if unit == 1 or not radii or not all(isinstance(k, int) for k in chart.k or ()):
        return chart
    scale = 1 / sp.sqrt(unit)
    images = {radii[0]: radii[0] * scale}
    return replace(
        chart,
        substitution={w: image.xreplace(images) for w, image in chart.substitution.items()},
        jacobian=chart.jacobian.xreplace(images) * scale,
        prior=chart.prior.xreplace(images) * scale,
        domain=pulled_back(chart.domain, images),
        unit=sp.S.One,
    )


def _negative(problem: Problem, claim: int) -> SymgeoError:
    expression = claims(problem)[claim]
    name = {0: "K", 1: "The prior"}.get(claim, f"{expression}, which stands under a root,")
    sides = tuple(side for condition in problem.inequalities for side in positive_sides(condition))
    point = None if problem.point is None else tuple(problem.point.values())
    statement = Statement(problem.function, problem.variables, point, problem.prior, sides)
    fault = "has a factor that changes sign, or is negative, near a zero of K"
    with suppress_refusal():
        if found := negative_point(statement, expression, 8):
            fault = f"is negative near a zero of K: it is {found[1]} at {describe_briefly(problem.variables, found[0])}"
    return SymgeoError(f"{name} {fault}. Check its signs, or restrict the variables with constraints=.")


def _is_zero(expression: sp.Expr, variables: tuple[sp.Symbol, ...]) -> bool:
    with suppress_refusal():
        return bool(to_polynomial(expression, variables).is_zero())
    generic = expression.xreplace({piece: piece.args[-1].expr for piece in expression.atoms(sp.Piecewise)})
    return bool(sp.expand(sp.numer(sp.together(generic))) == 0)
