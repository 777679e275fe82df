"""Choose, among equal forms of a result, the one that a textbook would print."""

from itertools import combinations

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symgeo.simplify.calculus import without_hyperbolics
from symgeo.simplify.canonical import Canonical, Powers, cancel, product
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Fraction, Polynomial, TooManyTerms, factors

_MAX_REGROUPED_TERMS = 80
_MAX_PRINTED_TERMS = 600


def tidy(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Return a short form of an expression, equal to it on the domain."""
    if expr.is_Atom:
        return expr
    for size_of in (a for a in expr.atoms(sp.Abs) if a.args[0].is_Symbol and not expr.has(sp.Integral, sp.Sum)):
        # An even function of t is a function of |t| alone, in which it may factor.
        t, magnitude = size_of.args[0], sp.Dummy(positive=True)
        right, left = (normal_form(expr.xreplace({t: side * magnitude}), domain) for side in (1, -1))
        if right == left:
            return tidy(right, domain).xreplace({magnitude: size_of})
    try:
        forms = _forms(expr, domain)
        if expr.has(HyperbolicFunction) and (expr.has(sp.exp) or len(expr.atoms(HyperbolicFunction)) > 1):
            forms += _forms(without_hyperbolics(expr), domain)
    except TooManyTerms:
        return expr
    except ZeroDivisionError:
        return sp.nan
    if expr.has(sp.log, sp.loggamma):
        forms = [form.replace(lambda e: e.is_Add and e.has(sp.log), _with_joined_logs) for form in forms]
        forms = [form.replace(sp.log, lambda inside: sp.log(_with_short_sums(inside, domain))) for form in forms]
    best = min(forms, key=_reading_cost, default=expr)
    return expr if 2 * size(expr) < size(best) and size(best) > 100 else best


def normal_form(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Cancel what cancels, which is cheaper than `tidy`. An expression too large to expand stays as it is."""
    if expr.has(sp.nan, sp.zoo):
        return sp.nan
    try:
        return cancel(expr, domain)
    except TooManyTerms:
        return expr
    except ZeroDivisionError:
        return sp.nan


def size(expr: sp.Basic) -> int:
    if expr.is_Atom:
        return 0 if expr is sp.S.NegativeOne else 1
    return 1 + sum(map(size, expr.args))


def _reading_cost(expr: sp.Expr) -> float:
    """Logarithms read best as terms of their own."""
    buried = any(base.is_Add and base.has(sp.log) for base in expr.args) if expr.is_Mul else False
    return size(expr) * (1.3 if buried else 1)


def _forms(expr: sp.Expr, domain: Domain) -> list[sp.Expr]:
    form = Canonical([expr], domain)
    if any(generator in (sp.oo, -sp.oo, sp.zoo, sp.nan) for generator in form.field.generators):
        return []
    fraction = form.fraction(expr)
    if sum(len(part) for part, _ in factors(fraction)[1]) > _MAX_PRINTED_TERMS:
        return []
    forms = [_factored(form, fraction)]
    if len(fraction.top) <= _MAX_REGROUPED_TERMS:
        forms += [*_collected(form, fraction), *_distributed(forms[0])]
        if (rational := form.rationalised(fraction)) != fraction and len(rational.top) <= _MAX_REGROUPED_TERMS:
            forms += [_factored(form, rational), *_collected(form, rational)]
    return forms


def _distributed(expr: sp.Expr) -> list[sp.Expr]:
    """Multiply out a short sum, whose terms may then cancel against the other factors."""
    sums = [f for f in sp.Mul.make_args(expr) if f.is_Add and len(f.args) == 2 and not f.is_polynomial()]
    return [sp.Add(*(expr / chosen * term for term in chosen.args)) for chosen in sums if not chosen.is_number]


def _factored(form: Canonical, fraction: Fraction, depth: int = 2) -> sp.Expr:
    number, powers = form.factored(fraction)
    if number < 0 and (turned := next((b for b, e in powers.items() if e == 1 and _may_turn(b, form)), None)):
        number, powers = -number, {-b if b == turned else b: e for b, e in powers.items()}
    shortened: Powers = {}
    for base, exponent in _paired(powers).items():
        if base.is_Add and depth and 2 < len(base.args) <= _MAX_REGROUPED_TERMS:
            base = _regrouped(base, form.domain, depth - 1)
        elif base.is_Add and exponent.is_even and _reads_backwards(base):
            base = -base
        shortened[base] = exponent if exponent.is_Atom else tidy(exponent, form.domain)
    for base in (b for b, e in shortened.items() if e == 1 and b.is_Add and b.is_number and number.q > 1):
        if any(term.as_coeff_Mul()[0] == number.q and not term.is_Rational for term in base.args):
            return product(number * number.q, {b / number.q if b == base else b: e for b, e in shortened.items()})
    return product(number, shortened)


def _may_turn(base: sp.Expr, form: Canonical) -> bool:
    """Tell whether a sum has terms of both signs, and may as well absorb a minus."""
    signs = {term.could_extract_minus_sign() for term in sp.Add.make_args(base)}
    return len(signs) == 2 and (base.is_number or form.domain.sign(base) is None)


def _reads_backwards(base: sp.Expr) -> bool:
    """Prefer (1 - EulerGamma)**2, whose base is the positive one."""
    return bool(base.is_number and base.is_negative)


def _paired(powers: Powers) -> Powers:
    """Join 1 - r and 1 + r into 1 - r**2, and x**k and s**-k into (x/s)**k."""
    powers = dict(powers)
    for a, b in combinations(list(powers), 2):
        if a not in powers or b not in powers or sp.E in (a, b):
            continue
        if powers[a] == powers[b] and a.is_Add and b.is_Add and len(a.args) == len(b.args) <= 3:
            joined = sp.expand_mul(a * b, deep=False)
            if len(joined.args) > len(a.args):
                continue
        elif powers[a].free_symbols and powers[a] + powers[b] == 0:
            a, b = (b, a) if powers[a].could_extract_minus_sign() else (a, b)
            joined = a / b
        else:
            continue
        exponent, _ = powers.pop(a), powers.pop(b)
        powers[joined] = powers.get(joined, sp.S.Zero) + exponent
    return powers


def _regrouped(base: sp.Expr, domain: Domain, depth: int) -> sp.Expr:
    """Shorten an irreducible sum by factoring the terms that have some generator apart from those that lack it."""
    form = Canonical([base], domain)
    fraction = form.fraction(base)
    if not fraction.bottom.is_one() or len(form.powers) > 8:
        return base
    subsets: list[tuple[int, ...]] = [(i,) for i in range(len(form.powers))]
    if len(fraction.top) <= 8:
        subsets += list(combinations(range(len(form.powers)), 2))
    splits = [form.field.split(fraction.top, chosen, by_presence=True) for chosen in subsets]
    best = min((parts for parts in splits if len(parts) == 2), key=lambda parts: _cost(form, parts), default=None)
    if best is None or _cost(form, best) >= _cost(form, [fraction.top]):
        return base
    return min(base, sp.Add(*(_factored(form, form.field.whole(part), depth) for part in best)), key=size)


def _cost(form: Canonical, polynomials: list[Polynomial]) -> int:
    """Count the symbols written, with each polynomial factored if that is shorter."""

    def length(polynomial: Polynomial) -> int:
        return sum(1 + sum(map(bool, exponents)) for exponents in polynomial.monoms())

    return sum(min(length(p), sum(length(part) for part, _ in factors(form.field.whole(p))[1])) for p in polynomials)


def _collected(form: Canonical, fraction: Fraction) -> list[sp.Expr]:
    """Return the sum over products of special functions, each with its own factored coefficient."""
    special = [
        i
        for i, (base, unit) in enumerate(form.powers)
        if base is sp.E or not (base.is_Atom or (base.is_Add and unit.free_symbols))
    ]
    groups = form.field.split(fraction.top, special)
    if not 1 < len(groups) <= 20:
        return []
    bottom = form.field.whole(fraction.bottom)
    terms = [_with_whole_part(form, form.field.whole(group) / bottom) for group in groups]
    return [sp.Add(*terms)]


def _with_whole_part(form: Canonical, fraction: Fraction) -> sp.Expr:
    """Take a constant out of a fraction, if that is no longer."""
    quotient, remainder = divmod(fraction.top, fraction.bottom)
    whole = _factored(form, fraction)
    if len(fraction.bottom) > 1 or not quotient.is_constant() or quotient.is_zero() or remainder.is_zero():
        return whole
    return min(form.expression(quotient) + _factored(form, Fraction(remainder, fraction.bottom)), whole, key=size)


def _with_short_sums(expr: sp.Expr, domain: Domain) -> sp.Expr:
    return expr.xreplace({s: _regrouped(s, domain, 1) for s in expr.atoms(sp.Add) if 2 < len(s.args) <= 8})


def _with_joined_logs(total: sp.Expr) -> sp.Expr:
    """Join the logarithms in a sum whose coefficients agree up to sign, or up to a small whole number for a number."""
    others = []
    arguments: dict[sp.Expr, sp.Expr] = {}
    for term in sorted(total.args, key=lambda term: (term.is_number, abs(term.as_coeff_Mul()[0]))):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        if len(logs) != 1:
            others.append(term)
            continue
        weight, inside = term / logs[0], logs[0].args[0]
        powers = (1, -1, 2, -2, 3, -3) if inside.is_Rational else (1, -1)
        side = -1 if weight.could_extract_minus_sign() else 1
        matches = ((w, n) for w in arguments for n in powers if weight == n * w)
        shared, power = next(matches, (side * weight, side))
        arguments[shared] = arguments.get(shared, sp.S.One) * inside**power
    for weight, inside in arguments.items():
        others.append(-weight * sp.log(1 / inside) if sp.numer(inside) == 1 else weight * sp.log(inside))
    return sp.Add(*others)
