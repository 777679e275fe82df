"""Turn a presentation of K, with its prior and constraints, into the first patch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.constants import common_field, is_algebraic
from symgeo.algebra.implicit import jacobian_at
from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import rational, ring, to_polynomial, to_rational, variables_of
from symgeo.algebra.taylor import Lift
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.singular.charts.assumed_signs import AssumedSigns
from symgeo.singular.charts.proof.field import NumberField
from symgeo.singular.charts.proof.patch import FIRST_INEQUALITY, FUNCTION_BIT, PRIOR_BIT, Patch, PatchFactor
from symgeo.singular.charts.proof.stratum import Stratum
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

    def __init__(self, point: dict[sp.Symbol, sp.Expr], order: int) -> None:
        self.remainders: dict[int, Remainder] = {}
        self.conditions: list[Any] = []
        self._expanding: list[tuple[sp.Expr, sp.Expr]] = []
        super().__init__(list(point), list(point.values()), order + 1)

    def expand_function(self, template: sp.Expr, argument: sp.Expr, term: sp.Expr) -> fmpq_mpoly:
        centre = argument.xreplace(dict(zip(self.symbols, self.point, strict=True)))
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
        result = self.add([result, self._convert(coefficients[-1])])
        for coefficient in reversed(coefficients[:-1]):
            result = self.add([self.multiply([result, offset]), self._convert(coefficient)])
        return result

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return poly


def make_germ(problem: Problem, form: Presentation) -> Germ:
    presenter = Presenter(problem, AssumedSigns(problem.assumptions))
    prior_unit, prior_parts = _prior_parts(problem.prior, presenter)
    inequalities = _inequalities(problem, presenter)
    bases = [base for base, _ in form.powers]
    sources = [bases, [g for _, g in form.squares], [base for base, _, _ in prior_parts], inequalities]
    lift = _ExactLift(problem.point or dict.fromkeys(problem.variables, sp.S.Zero), form.order)
    lifted = [[lift.polynomial(source) for source in group] for group in sources]
    if problem.point is None and lift.truncated:
        raise SymgeoError("at='global' needs polynomials. Pass each zero of K that matters as at=.")
    stratum, images = _first_stratum(problem, form, lift, [poly for group in lifted for poly in group])
    powers, generators, priors, bounds = (
        [stratum.numbers.reduce(lift.widen(poly).compose(*images)) for poly in group] for group in lifted
    )
    if form.squares and all(generator.is_zero() for generator in generators):
        raise SymgeoError("K is zero everywhere, so it has no standard form. Check its terms.")
    factors = [PatchFactor(p, n, signs=FUNCTION_BIT * (n % 2)) for p, (_, n) in zip(powers, form.powers, strict=True)]
    factors += [PatchFactor(p, 0, rational(n), bit) for p, (_, n, bit) in zip(priors, prior_parts, strict=True)]
    factors += [PatchFactor(poly, signs=1 << bit) for bit, poly in enumerate(bounds, FIRST_INEQUALITY)]
    negated = FUNCTION_BIT * (presenter.unit_sign(form.scale) != 1) + PRIOR_BIT * (presenter.unit_sign(prior_unit) != 1)
    patch = Patch(stratum, tuple(factors), tuple(generators), (), negated, FIRST_INEQUALITY + len(bounds))
    units = [form.scale, prior_unit, *(weight for weight, _ in form.squares)]
    moves = [to_polynomial(image, problem.variables) for image in form.images]
    return Germ(
        patch.simplified(),
        tuple(powers),
        tuple(generators),
        tuple(lift.remainders.values()),
        (*lift.conditions, *_stay_near_their_values(units, problem)),
        to_rational(jacobian_at(moves).det()) if moves else sp.S.One,
        tuple(presenter.signs.assumptions),
    )


def _first_stratum(
    problem: Problem, form: Presentation, lift: _ExactLift, polys: list[fmpq_mpoly]
) -> tuple[Stratum, list[fmpq_mpoly]]:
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
    for index, image in enumerate(form.images):
        images[index] = to_polynomial(image, problem.variables).compose(*variables[:dimension])
    for index, variable in zip(remainders, variables[dimension:], strict=False):
        images[index] = variable
    for index, element in zip(used, elements, strict=True):
        images[index] = evaluate(element, variables[-1])
    near = () if problem.point is None else (*range(dimension, size - 1), *range(dimension))
    depends = tuple(lift.unknowns[index - dimension].arguments for index in remainders)
    return Stratum(dimension, near, depends, numbers=NumberField(root)), images


def _prior_parts(prior: sp.Expr, presenter: Presenter) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr, int]]]:
    """Return the factor that does not vanish, and the base, exponent and sign bit of each of the others."""
    if prior == 0:
        raise SymgeoError("The prior is zero. Give a density, such as 1.")
    unit, parts = sp.S.One, []
    for part in sp.Mul.make_args(prior):
        base, power = part.as_base_exp()
        if presenter.unit_sign(part):
            unit *= part
            continue
        if not power.is_Rational:
            raise NotAnalytic(f"Cannot use {part} in the prior. Give rational powers of analytic functions, or of Abs.")
        if isinstance(base, sp.Abs):
            parts.append((base.args[0], power, 0))
        elif power.is_Integer:
            parts.append((base, power, PRIOR_BIT * (int(power) % 2)))
        elif any(bit for _, _, bit in parts):
            raise SymgeoError(f"The prior has several factors that may be negative. Write {base} as Abs({base}).")
        else:
            parts.append((base, power, PRIOR_BIT))
    return unit, parts


def _inequalities(problem: Problem, presenter: Presenter) -> list[sp.Expr]:
    """Return the expressions that must be positive, and that may vanish at the point."""
    found = []
    for condition in problem.inequalities:
        if not hasattr(condition, "gts"):
            raise SymgeoError(f"Cannot use the constraint {condition}. Give inequalities, all of which must hold.")
        sign = presenter.unit_sign(condition.gts - condition.lts)
        if sign == -1:
            raise SymgeoError(f"{condition} does not hold at {describe_point(problem.point or {})}. Pass another at=.")
        if not sign:
            found += positive_sides(condition)
    return found


def _stay_near_their_values(units: list[sp.Expr], problem: Problem) -> list[Any]:
    """Keep each factor of the units within a half of its value at the point."""
    if problem.point is None:
        return []
    parts = dict.fromkeys(p for unit in units for p in sp.Mul.make_args(unit) if p.free_symbols & set(problem.point))
    ratios = (part / part.xreplace(problem.point) for part in parts)
    return [sp.Le(sp.Abs(ratio - 1, evaluate=False), sp.S.Half, evaluate=False) for ratio in ratios]
