"""Propose changes of variable that may turn a density into a known kernel, and carry integrands through them."""

from collections.abc import Iterator

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeo.integration.substitutions import InverseBranch, U
from symgeo.integration.terms import completed_square, linear_parts, polynomial_coefficients
from symgeo.simplify.calculus import KINKS, differentiate, exponent_of, without_hyperbolics
from symgeo.simplify.canonical import cancel, factor_powers
from symgeo.simplify.domain import Domain

_POSITIVE = sp.Dummy("u", positive=True)
ANGLE = sp.Dummy("angle", real=True)


def proposals(density: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> Iterator[sp.Expr]:
    """Yield functions g(x) to take as the new variable, the likeliest first."""
    if x == ANGLE:
        yield from (x, sp.tan(x / 2))
        return
    if lo.is_infinite and hi.is_infinite and (centre := _gaussian_centre(density, x, region)) is not None:
        yield x - centre
    yield from _from_structure(density, x, region)
    yield from _without_radicals(density, x, region)
    if not lo.is_infinite:
        yield x - lo if hi.is_infinite else (x - lo) / (hi - lo)
    elif not hi.is_infinite:
        yield hi - x
    yield x
    if hi.is_infinite and region.sign(lo) == 1:
        yield lo / x
    for total in sp.ordered(density.atoms(sp.Add)):
        yield from (power.exp for power in sp.ordered(total.atoms(sp.exp)) if power.has(x))
    if not (lo.is_infinite or hi.is_infinite) and density.has(sp.exp):
        yield (x - lo) / (hi - x)
    if density.has(TrigonometricFunction):
        yield from (sp.tan(angle / 2) for angle in _angles(density, x))
    # Factoring shows bases that the density as typed hides, such as the 1 + exp(2*x) inside cosh(x).
    for base, exponent in factor_powers(without_hyperbolics(density, x), region)[1].items():
        yield from _standardised(base, x, region)
        yield from _from_structure(sp.exp(exponent) if base is sp.E else base, x, region)


def _standardised(base: sp.Expr, x: sp.Symbol, region: Domain) -> Iterator[sp.Expr]:
    """Yield the affine map that takes the location and the scale out of a polynomial, squared for a quadratic."""
    if not base.is_Add or not base.is_polynomial(x) or (poly := sp.Poly(base, x)).degree() < 2:
        return
    centre = cancel(-poly.all_coeffs()[1] / (poly.degree() * poly.LC()), region)
    height = cancel(base.xreplace({x: centre}) / poly.LC(), region)
    if region.sign(height) == 1 and poly.degree() == 2:
        yield (x - centre) ** 2 / height
    elif region.sign(height) == 1:
        yield (x - centre) / height.as_coeff_Mul()[1] ** sp.Rational(1, poly.degree())


def _without_radicals(density: sp.Expr, x: sp.Symbol, region: Domain) -> Iterator[sp.Expr]:
    """Yield Euler's substitution, which makes the square root of a positive quadratic rational."""
    for root in sp.ordered(density.atoms(sp.Pow)):
        is_radical = root.exp.is_Rational and root.exp.q == 2 and root.base.is_Add and root.base.is_polynomial(x)
        if is_radical and (square := completed_square(root.base, x, region)) is not None:
            _, centre, spread = square
            yield sp.exp(2 * sp.asinh((x - centre) / cancel(sp.sqrt(spread), region)))


def straightening(integrand: sp.Expr, x: sp.Symbol, region: Domain) -> Iterator[sp.Expr]:
    """Yield x, the angles that are not lines, and the substitutions that make a square root rational."""
    yield x
    yield from (angle for angle in dict.fromkeys(_angles(integrand, x)) if differentiate(angle, x).has(x))
    if any(function.has(x) for function in integrand.atoms(sp.Function)):
        return
    yield from _without_radicals(integrand, x, region)
    for root in sp.ordered(integrand.atoms(sp.Pow)):
        if root.exp.is_Rational and root.exp.q == 2 and root.base.is_polynomial(x):
            coefficients = polynomial_coefficients(root.base, x, region) or []
            if len(coefficients) == 2:
                yield sp.sqrt(root.base)
            elif len(coefficients) == 3 and region.strict_sign(coefficients[2]) == -1:
                centre = cancel(-coefficients[1] / (2 * coefficients[2]), region)
                radius = cancel(sp.sqrt(centre**2 - coefficients[0] / coefficients[2]), region)
                yield sp.sqrt((radius + x - centre) / (radius - x + centre), evaluate=False)


def _gaussian_centre(density: sp.Expr, x: sp.Symbol, region: Domain) -> sp.Expr | None:
    slope = differentiate(exponent_of(density), x)
    bend = differentiate(slope, x)
    if bend == 0 or bend.has(x) or slope.has(*KINKS) or cancel(bend, region) == 0:
        return None
    return cancel(-slope.xreplace({x: sp.S.Zero}) / bend, region)


def _from_structure(expr: sp.Expr, x: sp.Symbol, region: Domain) -> Iterator[sp.Expr]:
    if not expr.has(x) or expr == x:
        return
    if isinstance(expr, sp.exp):
        decays = [term for term in sp.Add.make_args(expr.exp) if term.has(x)]
        for term in decays:
            base, exponent = term.as_independent(x, as_Add=False)[1].as_base_exp()
            if exponent == 2:
                yield base
            yield -term
        yield expr
    elif expr.is_Add:
        constant, varying = expr.as_independent(x, as_Add=True)
        if constant == 0 and len(expr.args) == 2:
            constant, varying = expr.args
        if constant != 0:
            ratio = varying / constant
            yield -ratio if region.sign(ratio.as_independent(x, as_Add=False)[0]) == -1 else ratio
    elif isinstance(expr, sp.log):
        yield from (expr, -expr)
    # Exponentials decide the kernel when there are any, so they go first.
    for argument in sorted(expr.args, key=lambda argument: not isinstance(argument, sp.exp)):
        yield from _from_structure(argument, x, region)
    if expr.is_Pow and expr.base.is_Add and expr.base.has(x):
        yield expr.base


def transformed(integrand: sp.Expr, branch: InverseBranch, region: Domain) -> tuple[sp.Expr, sp.Symbol]:
    """Return the integrand times the Jacobian on one branch, and its new variable."""
    u = _POSITIVE if region.sign(branch.lo) in (0, 1) else U
    formulas = {stage: formula.xreplace({U: u}) for stage, formula in branch.formulas}
    jacobian = branch.direction * differentiate(branch.inverse.xreplace({U: u}), u)
    return _with_simple_angles(without_hyperbolics(integrand.xreplace(formulas) * jacobian, u), u, region), u


def _with_simple_angles(expr: sp.Expr, u: sp.Symbol, region: Domain) -> sp.Expr:
    if not expr.has(TrigonometricFunction):
        return expr

    def expanded(node: sp.Expr) -> sp.Expr:
        value = node.func(sp.expand(cancel(node.args[0], region)))
        return sp.expand_trig(value if node.func in (sp.sin, sp.cos) else value.rewrite("sincos"))

    return expr.replace(lambda node: isinstance(node, TrigonometricFunction) and node.has(u), expanded)


def _angles(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    return [node.args[0] for node in sp.ordered(expr.atoms(TrigonometricFunction)) if node.has(x)]


def centred(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, length: sp.Expr, region: Domain
) -> tuple[sp.Expr, sp.Expr] | None:
    """Move a periodic integrand and density from whole periods of x to ``ANGLE`` in (-pi, pi), with the phase at 0."""
    for angle in _angles(density, x) or _angles(integrand, x):
        line = linear_parts(angle, x, region)
        turns = None if line is None else cancel(line[0] * length / (2 * sp.pi), region)
        if line is None or turns is None or not turns.is_Integer:
            continue
        place = {x: (ANGLE - line[1]) / line[0]}
        moved = [_with_simple_angles(e.xreplace(place), ANGLE, region) for e in (integrand, density)]
        if not moved[0].xreplace({sp.sin(ANGLE): U, sp.cos(ANGLE): _POSITIVE}).has(ANGLE):
            return moved[0] * length / (2 * sp.pi), moved[1]
    return None
