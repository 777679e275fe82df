"""Turn a presentation of K, with its prior and constraints, into the first patch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.constants import common_field
from symgeo.algebra.guesses import is_algebraic
from symgeo.algebra.lift import Lift, NotAnalytic
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import rational, ring, variables_of
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.singular.charts.assumed_signs import doubtful_radicands, steady_conditions
from symgeo.singular.charts.proof.field import NumberField
from symgeo.singular.charts.proof.patch import FUNCTION_BIT, PRIOR_BIT, Patch, PatchFactor
from symgeo.singular.charts.proof.stratum import Stratum, Stuck
from symgeo.singular.charts.resolution.presentation import Presentation, Presenter
from symgeo.singular.problem import Problem, positive_sides


class ForeignConstant(SymgeoError):
    """A coefficient that matters to the singularity is not an algebraic number."""


class Remainder(NamedTuple):
    """``error / scale``, a function of the variables that is analytic and zero at the point."""

    error: sp.Expr
    scale: sp.Expr


@dataclass(frozen=True)
class Germ:
    """The first patch, and what is needed to write its charts in the user's terms.

    `powers` and `generators` are the presentation's polynomials, and `conditions` hold near the point by continuity.
    """

    patch: Patch
    powers: tuple[fmpq_mpoly, ...]
    generators: tuple[fmpq_mpoly, ...]
    remainders: tuple[Remainder, ...]
    conditions: tuple[Any, ...]
    jacobian: sp.Expr
    assumptions: tuple[Any, ...]


class _ExactLift(Lift):
    """A lift that knows each remainder's formula, and takes its value at the point into the Taylor polynomial."""

    def __init__(self, point: dict[sp.Symbol, sp.Expr], form: Presentation) -> None:
        self.centre = point
        self.remainders: dict[int, Remainder] = {}
        self.conditions: list[Any] = []
        self._expanding: list[tuple[sp.Expr, sp.Expr]] = []
        coordinates = {w: sp.Dummy() for w in point}
        super().__init__(list(coordinates.values()), [sp.S.Zero] * len(point), form.order + 1)
        for w, image in zip(point, form.images or point, strict=True):
            self.define(w, self.polynomial(point[w] + image.xreplace(coordinates)))
        for term, coordinate in zip(form.inverse, ring(len(point)).gens(), strict=True):
            self.define(term, coordinate)

    def define(self, term: sp.Expr, poly: fmpq_mpoly) -> None:
        """Write `term` as `poly` from now on. `Lift` lacks this, so that no finder of proofs can redefine K."""
        self._known[term] = poly
        if term.is_Symbol:
            self.varying.add(term)

    def expand_function(self, template: sp.Expr, argument: sp.Expr, term: sp.Expr) -> fmpq_mpoly:
        centre = argument.xreplace(self.centre)
        self._expanding.append((term, argument - centre))
        poly = super().expand_function(template, argument, term)
        self._expanding.pop()
        if centre.is_number and not isinstance(term, sp.exp | sp.sin | sp.cos | sp.sinh | sp.cosh | sp.tanh):
            gap = min(abs(centre - branch) for branch in (-1, 0, 1) if centre != branch)
            self.conditions.append(sp.Le(sp.Abs(argument - centre, evaluate=False), gap / 2, evaluate=False))
        elif isinstance(term, sp.Abs | sp.sign):
            self.conditions.append(sp.Le(sp.Abs(argument / centre - 1, evaluate=False), sp.S.Half, evaluate=False))
        return poly

    def sum_series(self, coefficients: Any, offset: fmpq_mpoly) -> fmpq_mpoly:
        term, step = self._expanding[-1]
        result = self.new_function(self.arguments_of(offset))
        taylor = sp.Add(*(coefficient * step**power for power, coefficient in enumerate(coefficients)))
        self.remainders[self.size - 1] = Remainder(term - taylor, step ** (len(coefficients) - 1))
        result = self.add([result, self.polynomial(coefficients[-1], tidy=False)])
        for coefficient in reversed(coefficients[:-1]):
            result = self.add([self.multiply([result, offset]), self.polynomial(coefficient, tidy=False)])
        return result

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return poly


def claims(problem: Problem) -> list[sp.Expr]:
    """Return what must not be negative on the region: K, the prior, and the bases of roots."""
    parts = [problem.function, problem.prior]
    return [*parts, *doubtful_radicands([*parts, *problem.constraints], problem.variables)]


def make_germ(problem: Problem, form: Presentation) -> Germ:
    presenter, origin = Presenter(problem), dict.fromkeys(problem.variables, sp.S.Zero)
    weights = [weight for weight, _ in form.squares]
    # A weight that is a quotient with a removable singularity has its limit as its first piece.
    if any(presenter.unit_sign(w.replace(sp.Piecewise, lambda limit, *_: limit.expr)) != 1 for w in set(weights)):
        raise Stuck("the weight of a square is not positive")
    prior_unit, parts = _prior_parts(presenter)
    radicands = claims(problem)[2:]
    real = [base for base in radicands if presenter.unit_sign(base) == 1]
    # A base that is positive at the point needs no resolving, and keeps only its place among the claims.
    signed = [*(sp.S.One if base in real else base for base in radicands), *_inequalities(problem, presenter)]
    parts += [(side, sp.S.Zero, 1 << bit) for bit, side in enumerate(signed, 2)]
    parts = [(*piece, bit) for base, power, bit in parts for piece in presenter.split_quotient(base, power)]
    sources = [[base for base, *_ in form.powers], [g for _, g in form.squares], [base for base, *_ in parts]]
    lift = _ExactLift(problem.point or origin, form)
    lifted = [[lift.polynomial(source) for source in group] for group in sources]
    if problem.point is None and lift.truncated:
        raise NotAnalytic("at='global' needs polynomials. Pass each zero of K that matters as at=.")
    stratum, images = _first_stratum(problem, lift, [poly for group in lifted for poly in group])
    powers, generators, others = (
        [stratum.numbers.reduce(lift.widen(poly).compose(*images)) for poly in group] for group in lifted
    )
    if form.squares and all(generator.is_zero() for generator in generators):
        raise SymgeoError("K is zero everywhere, so it has no standard form. Check its terms.")
    factors = [PatchFactor(p, n, signs=FUNCTION_BIT * (n % 2)) for p, (_, n) in zip(powers, form.powers, strict=True)]
    factors += [PatchFactor(p, 0, rational(n), bit) for p, (_, n, bit) in zip(others, parts, strict=True)]
    negated = FUNCTION_BIT * (presenter.unit_sign(form.scale) != 1) + PRIOR_BIT * (presenter.unit_sign(prior_unit) != 1)
    patch = Patch(stratum, tuple(factors), tuple(generators), (), negated, 2 + len(radicands), 2 + len(signed))
    steady = steady_conditions([form.scale, prior_unit, *weights], problem.point) if problem.point else []
    linear_part = sp.Matrix([[image.coeff(w).xreplace(origin) for w in origin] for image in form.images])
    return Germ(
        patch.simplified(),
        tuple(powers),
        tuple(generators),
        tuple(lift.remainders.values()),
        (*lift.conditions, *steady, *(sp.Ge(base, 0, evaluate=False) for base in real)),
        linear_part.det(),
        tuple(presenter.signs.assumptions),
    )


def _first_stratum(problem: Problem, lift: _ExactLift, polys: list[fmpq_mpoly]) -> tuple[Stratum, list[fmpq_mpoly]]:
    """Return the stratum, and what each variable of the lift is in its ring."""
    dimension, remainders = lift.dimension, list(lift.remainders)
    used = sorted({index for poly in polys for index in variables_of(poly) if index >= dimension} - set(remainders))
    constants = [lift.unknowns[index - dimension].constant for index in used]
    for constant in constants:
        if not is_algebraic(constant):
            raise ForeignConstant(
                f"K is singular here, and the constant {constant} is more than a positive weight in it. Charts need "
                "rational or algebraic coefficients there: give it a value, or call learning_coefficient."
            )
    root, elements = common_field(constants)
    size = dimension + len(remainders) + 1
    variables = ring(size).gens()
    images = [*variables[:dimension], *[0 * variables[0]] * len(lift.unknowns)]
    for index, variable in zip(remainders, variables[dimension:], strict=False):
        images[index] = variable
    for index, element in zip(used, elements, strict=True):
        images[index] = evaluate(element, variables[-1])
    near = () if problem.point is None else (*range(dimension, size - 1), *range(dimension))
    depends = tuple(lift.unknowns[index - dimension].arguments for index in remainders)
    return Stratum(dimension, near, depends, numbers=NumberField(root)), images


def _prior_parts(presenter: Presenter) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr, int]]]:
    """Return the factor that does not vanish, and the base, exponent and sign bit of each of the others."""
    if (prior := presenter.cancelled(presenter.problem.prior)) == 0:
        raise SymgeoError("The prior is zero. Give a density, such as 1.")
    unit, parts = sp.S.One, []
    for part in sp.Mul.make_args(prior):
        base, power = part.as_base_exp()
        if presenter.unit_sign(part):
            unit *= part
        elif not power.is_Rational:
            raise NotAnalytic(f"Cannot use {part} in the prior. Give rational powers of analytic functions, or of Abs.")
        elif isinstance(base, sp.Abs):
            parts.append((base.args[0], power, 0))
        else:
            parts.append((base, power, PRIOR_BIT if power.is_odd else 0))
    return unit, parts


def _inequalities(problem: Problem, presenter: Presenter) -> list[sp.Expr]:
    """Return the expressions that must be positive, and that may vanish at the point."""
    found = []
    for condition in problem.inequalities:
        signs = {side: presenter.unit_sign(side) for side in positive_sides(condition)}
        if -1 in signs.values():
            raise SymgeoError(f"{condition} does not hold at {describe_point(problem.point or {})}. Pass another at=.")
        found += [side for side, sign in signs.items() if not sign]
    return found
