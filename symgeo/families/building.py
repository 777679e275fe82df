"""Turn a draft into a family: infer what is missing, and check that the result is a density."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.cases import trimmed
from symgeo.families.censoring import check_uncensored
from symgeo.families.cores import Core, core_of, pulled_back
from symgeo.families.declarations import Draft
from symgeo.families.elliptical import Elliptical, elliptical_components
from symgeo.families.family import Family, assemble
from symgeo.families.find_domain import search_domain
from symgeo.families.find_support import Candidate, find_support, is_plainly_law, limits_for
from symgeo.families.mass import KERNEL_ADVICE, check_sign, derived_mass, normalised, with_mass_one
from symgeo.families.narrowing import narrowed, pruned
from symgeo.families.probing import describe_values
from symgeo.families.screening import MASS_TOLERANCE, Screen, may_cancel, screened_mass
from symgeo.integration.support import Support
from symgeo.reading.arrays import flattened
from symgeo.reading.expressions import sorted_symbols
from symgeo.reading.tokens import Unreadable, split_entry
from symgeo.runtime.deadline import OutOfTime, suppress_refusal
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.tidy import size

# Of a formula whose support is to be inferred. A mixture of a hundred normals is within both.
_MAX_SIZE, _MAX_DEPTH = 5_000, 40
_MAX_PROBED = 16  # symbols, with which a regression is still probed whole if its core fails
_RESPONSES = ("y", "Y", "z")
_UNKNOWN_BOUNDARY = (
    "The formula is a density for only some values of its symbols, and their boundary was not found. Give domain= and "
    "constraints= within which it is one."
)


def build(draft: Draft, *, normalise: bool = False) -> Family:
    if draft.density.has(sp.Sum, sp.Product):
        with suppress(Unreadable):
            draft = replace(draft, density=flattened(draft.density, every_sum=True))
    if draft.density.has(sp.Integral, sp.Sum, sp.Product):
        raise SymgeoError(
            "The density holds an integral, or a sum that is too long to write out. If that is its normalising "
            "constant, give the kernel alone, with normalise=True."
        )
    _check_eulers_number(draft, normalise)
    if normalise:
        check_uncensored(draft, any_flag=False)
    else:
        _check_not_counted(draft)
        _check_not_regression(draft)
    try:
        return _by_best_route(draft, normalise)
    except OutOfTime:
        raise
    except SymgeoError as error:
        check_uncensored(draft, any_flag=True)
        if KERNEL_ADVICE in str(error) and (advice := _likelier_advice(draft)):
            raise SymgeoError(str(error).replace(KERNEL_ADVICE, advice + KERNEL_ADVICE)) from None
        raise


def _check_eulers_number(draft: Draft, normalise: bool) -> None:
    """Ask what a lone e means, unless the mass is 1 for Euler's number alone. In a mean it is 1 whatever e is."""
    if draft.lone_e is None:
        return
    name, rival = draft.lone_e
    if normalise or not is_plainly_law(draft) or is_plainly_law(replace(draft, density=rival)):
        raise SymgeoError(
            f"{name} could be a parameter or Euler's number. List it in params= with the others, or write exp(1)."
        )


def _check_not_counted(draft: Draft) -> None:
    """A law with a factorial of x is hard to integrate, and its integral may be close to 1."""
    factorials = sp.Tuple(*draft.density.atoms(sp.factorial, sp.binomial))
    is_open = draft.supports == (None,) and draft.discrete == (False,) and not _is_too_large(draft.density)
    if is_open and factorials.has(*draft.variables) and is_plainly_law(replace(draft, discrete=(True,))):
        raise SymgeoError("The density sums to 1 over integers. Pass discrete=True.")


def _check_not_regression(draft: Draft) -> None:
    """A regression that was typed without x= is a law of y. The full search for a support of x would take long."""
    named = {*draft.covariates, *(draft.params or ())}
    y = next((s for s in draft.limits.symbols if s.name in _RESPONSES and s not in named), None)
    if y is None or draft.supports != (None,) or _is_too_large(draft.density):
        return
    (x,), flags = draft.variables, dict.fromkeys([*draft.discrete, True])
    if any(is_plainly_law(replace(draft, discrete=(flag,))) for flag in flags):
        return
    limits = Domain(tuple((symbol, Range()) for symbol in (x, *draft.limits.symbols) if symbol != y))
    for flag in flags:
        if is_plainly_law(replace(draft, variables=(y,), discrete=(flag,), limits=limits, declared=frozenset())):
            raise SymgeoError(
                f"The formula is a law of {y}, and not of {x}. Pass x='{y}'{' and discrete=True' * flag}, and name the "
                f"inputs of the regression, such as {x}, in covariates=. If {y} is a parameter, list it in params=."
            )


def _likelier_advice(draft: Draft) -> str:
    """Name the other usual causes of a wrong mass, for which dividing by it would give the wrong model."""
    advice = ""
    orders = [call.order for call in draft.density.atoms(sp.besseli)]
    counted = sp.Tuple(*draft.density.atoms(sp.factorial, sp.binomial, sp.gamma), *orders)
    if counts := [x for x, flag in zip(draft.variables, draft.discrete, strict=True) if not flag and counted.has(x)]:
        advice += f" If {counts[0]} is a count, pass discrete=True."
    if not draft.density.has(*draft.variables):
        advice += f" The formula has no {draft.variables[0]}. If another symbol is observed, name it in x=."
    others = draft.density.free_symbols - {*draft.variables, *draft.covariates, *(draft.params or ())}
    if (names := [s.name for s in others if s.name == "y"]) or (len(others) > 2 and draft.supports == (None,)):
        response = names[0] if names else "another symbol"
        advice += f" If {response} is observed, name it in x=, and name the inputs of a regression in covariates=."
    for block in draft.layout.blocks:
        if block.kind == "array" and len(block.shape) == 1 and not any(x.name in block.names for x in draft.variables):
            return advice + f" If {block.name} holds probabilities, pass domain={{{block.name!r}: 'simplex'}}."
    return advice


def _by_best_route(draft: Draft, normalise: bool) -> Family:
    """Go by way of the density's radius or its core, if it has one."""
    components = elliptical_components(draft)
    if len(components) == 1 or (components and not normalise):
        return _from_radii(draft, components, normalise)
    core = core_of(draft, normalise)
    if core is None:
        return _inferred(draft, normalise)
    try:
        return _from_core(draft, core, normalise)
    except OutOfTime:
        raise
    except SymgeoError as error:
        if draft.covariates and len(draft.limits.ranges) > _MAX_PROBED:
            meanings = "; ".join(f"{link} is {str(formula)[:80]}" for link, formula in core.links.items())
            raise SymgeoError(f"{error} Here {meanings}.") from None
    return _inferred(draft, normalise)


def _from_core(draft: Draft, core: Core, normalise: bool) -> Family:
    small = _inferred(core.draft, normalise)
    if small.is_loose and draft.covariates:
        raise SymgeoError(_UNKNOWN_BOUNDARY)
    density, supports, domain = pulled_back(draft, core, small)
    family = _family(replace(draft, density=density), supports, domain)
    return family.with_core(small, core.links)


def _from_radii(draft: Draft, components: list[Elliptical], normalise: bool) -> Family:
    """An elliptical density is one if the law of its radius is, and so is a mixture of them."""
    domain, density, is_proved = draft.limits, draft.density, True
    for component in components:
        radial = component.radial_draft(replace(draft, limits=domain))
        small = _inferred(radial, normalise)
        names = {symbol: sp.Symbol(symbol.name, real=True) for symbol in small.symbols}
        found = small.domain.renamed(names)
        domain = domain.extended({s: span for s, span in found.ranges if s in domain.symbols}).constrained(
            found.positive
        )
        if normalise:
            density *= (small.density / small.from_user(radial.density)).xreplace(names).xreplace(component.volume)
        is_proved &= small.is_proved
    lines = (Support(-sp.oo, sp.oo),) * len(draft.variables)
    return replace(_family(replace(draft, density=density), lines, domain), is_proved=is_proved)


def _inferred(draft: Draft, normalise: bool) -> Family:
    """A covariate is any real number, unless the formula is then no density."""
    if not draft.declared.issuperset(draft.covariates):
        with suppress_refusal():
            return _inferred(replace(draft, declared=draft.declared.union(draft.covariates)), normalise)
    if (
        set(draft.supports) == {None}
        and len(draft.variables) > 1
        and all(split_entry(x.name)[1] for x in draft.variables)
    ):
        return _with_common_support(draft, normalise)
    if None in draft.supports and _is_too_large(draft.density):
        raise SymgeoError("The density is too large to search for its support. Give support=.")
    candidate = find_support(draft, any_mass=normalise)
    return _without_candidate(draft, normalise) if candidate is None else _first_valid(draft, candidate, normalise)


def _with_common_support(draft: Draft, normalise: bool) -> Family:
    """The entries of an observed vector are too many to search one by one, and usually range over the same set."""
    usual = [(-sp.oo, sp.oo), (sp.S.Zero, sp.oo), (sp.S.Zero, sp.S.One)]
    errors = []
    for lo, hi in usual[:1] if normalise else usual:
        try:
            return _inferred(replace(draft, supports=tuple(Support(lo, hi, d) for d in draft.discrete)), normalise)
        except OutOfTime:
            raise
        except SymgeoError as error:
            errors.append(error)
    raise SymgeoError(
        'No usual support serves all entries of the observation. Give support=, such as "simplex" for proportions. '
        f"On the whole space: {str(errors[0]).removesuffix(KERNEL_ADVICE * any(draft.discrete))}"
    )


def _is_too_large(density: sp.Expr) -> bool:
    return size(density) > _MAX_SIZE or _depth(density) > _MAX_DEPTH


def _depth(expr: sp.Basic) -> int:
    return 1 + max(map(_depth, expr.args), default=0)


def _first_valid(draft: Draft, candidate: Candidate, normalise: bool) -> Family:
    """Return the family on the domain that the probes of its sign find, or else those of its mass too."""
    errors: dict[Domain, SymgeoError] = {}
    for weighs in (False,) if normalise else (False, True):
        search = search_domain(draft, candidate, normalise, weighs=weighs)
        if weighs and _has_analytic_mass(draft, candidate) and (search.is_loose or all(draft.discrete)):
            break  # it is not 1 everywhere, so where it seems to be, a tail that was cut off is just too thin to show
        for points in (None, search.valid_points()) if search.is_loose else (None,):
            if points is not None and draft.covariates:
                raise SymgeoError(_UNKNOWN_BOUNDARY)  # a point is not checked in every row of the data
            try:
                if points or search.domain not in errors:
                    return _checked(draft, candidate.supports, search.domain, normalise, points)
            except OutOfTime:
                raise
            except SymgeoError as error:
                errors.setdefault(search.domain, error)
    raise next(iter(errors.values()))


def _has_analytic_mass(draft: Draft, candidate: Candidate) -> bool:
    is_bounded = not any(end.is_infinite for support in candidate.supports for end in support.ends)
    return is_bounded and not draft.density.has(sp.Piecewise, sp.Abs, sp.sign, sp.Min, sp.Max, sp.Heaviside)


def as_declared(draft: Draft) -> Family:
    """Return the family of a draft that is complete and known to be normalised, with no inference and no checks."""
    return replace(_family(draft, _given_supports(draft), draft.limits), is_proved=True)


def _given_supports(draft: Draft) -> tuple[Support, ...]:
    return tuple(support for support in draft.supports if support is not None)


def _without_candidate(draft: Draft, normalise: bool) -> Family:
    """Run the checks on the likeliest candidate, so that the error says which one fails."""
    if None not in draft.supports:
        supports = _given_supports(draft)
        limits = limits_for(draft, supports)
        loose = [s for s, span in limits.ranges if s not in draft.declared and span == Range()]
        guess = limits.extended(dict.fromkeys(loose, Range(sp.S.Zero, sp.oo)))
        return _checked(draft, supports, pruned(guess), normalise)
    if (
        not normalise
        and not any(draft.discrete)
        and _has_mass_one(replace(draft, discrete=(True,) * len(draft.discrete)))
    ):
        raise SymgeoError(
            "The density has mass 1 on no usual interval, but sums to 1 over integers. Pass discrete=True."
        )
    if not normalise and draft.discrete == (False,) and may_cancel(draft.density):
        _check_not_signed(draft)
    kernel: Candidate | None = None if normalise else find_support(draft, any_mass=True)
    if kernel is not None:
        return _first_valid(draft, kernel, normalise)
    wanted = "a finite mass" if normalise else "mass 1"
    raise SymgeoError(
        f"No usual support, such as the real line, (0, oo) or (0, 1), gives the formula {wanted} without making it "
        f"negative. Give support=, and domain= for the parameters.{KERNEL_ADVICE * (not normalise)}"
    )


def _check_not_signed(draft: Draft) -> None:
    """An expansion about a law keeps its mass, and is no kernel on the part of the line where it is positive."""
    line = (Support(-sp.oo, sp.oo),)
    if (point := limits_for(draft, line).sample(0)) is not None:
        problem = next(Screen(draft.density, draft.space(line), [point]).faults(sign_only=True))
        if problem is not None and screened_mass(draft.density, draft.space(line), point) == 1:
            raise SymgeoError(
                f"The formula has mass 1 on the whole line, but {problem} when {describe_values(point)}, and no values "
                "were found that make it a density. Check the formula, and domain=."
            )


def _has_mass_one(draft: Draft) -> bool:
    with suppress_refusal():
        return find_support(draft, any_mass=False) is not None
    return False


def _family(draft: Draft, supports: tuple[Support, ...], domain: Domain) -> Family:
    params = draft.params
    if params is None:
        params = sorted_symbols([s for s, span in domain.ranges if not span.integer and s not in draft.covariates])
    if counts := [str(s) for s, span in domain.ranges if span.integer and s in params]:
        raise SymgeoError(
            f"{', '.join(counts)} takes only integer values, so it has no derivative. Leave it out of params=."
        )
    return assemble(
        draft.density,
        draft.variables,
        params,
        supports,
        domain,
        draft.users,
        covariates=draft.covariates,
        layout=draft.layout,
    )


def _has_mass_one_beyond(family: Family, condition: sp.Expr) -> bool:
    """The conditions of a mass let each of its terms converge, but terms that diverge may cancel."""
    points = family.domain.constrained([-condition]).samples(2) if may_cancel(family.density) else []
    masses = (screened_mass(family.density, family.space, point) for point in points)
    return bool(points) and all(mass is not None and abs(mass - 1) < MASS_TOLERANCE for mass in masses)


def _checked(
    draft: Draft, supports: tuple[Support, ...], domain: Domain, normalise: bool, valid: list[Point] | None = None
) -> Family:
    """Return the family if it is a density all over the domain, or for a loose domain at the ``valid`` points."""
    family = trimmed(replace(_family(draft, supports, domain), is_loose=valid is not None))
    mass = derived_mass(family)
    if mass.conditions:
        declared = frozenset(symbol.name for symbol in draft.declared)
        needed = [e for e in mass.conditions if normalise or not _has_mass_one_beyond(family, e)]
        family = family.rebuilt(domain=narrowed(family.domain, needed, declared))
        mass = derived_mass(family)
    if valid is not None:
        valid = [{family.from_user(symbol): value for symbol, value in point.items()} for point in valid]
    check_sign(family, valid)
    family = (normalised if normalise else with_mass_one)(family, mass.value, valid)
    return replace(family, is_proved=False) if mass.conditions or family.is_loose else family
